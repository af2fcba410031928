"""A label map as runs of one id along its rows, which are far fewer than its pixels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from segcore._util.arrays import Ints, Longs

SPECK = 0.0005
"""A connected piece under this share of the frame is a speck, and not a region."""


class PieceCounts(NamedTuple):
    regions: float
    specks: float
    per_id: float
    """Regions for each id that has any."""


def runs(*maps: Ints) -> tuple[Longs, Longs]:
    """Flat starts and lengths of the runs within a row over which no (H, W) map changes."""
    begins = np.zeros(maps[0].shape, bool)
    begins[:, 0] = True
    for values in maps:
        begins[:, 1:] |= values[:, 1:] != values[:, :-1]
    starts = np.flatnonzero(begins)
    return starts, np.diff(starts, append=begins.size)


def count_pieces(labels: Ints) -> PieceCounts:
    """Count the 8-connected pieces of (H, W) labels."""
    width, flat = labels.shape[1], labels.ravel()
    starts, lengths = runs(labels)
    # Of two runs that touch, one holds a pixel above or below the other's start, or just before.
    beside = starts[:, None] + (-width - 1, -width, width - 1, width)
    inside = (beside >= 0) & (beside < flat.size)
    inside[starts % width == 0, ::2] = False
    touching = inside & (flat.take(beside, mode="clip") == flat[starts, None])
    links = np.nonzero(touching)[0], np.searchsorted(starts, beside[touching], "right") - 1
    graph = sparse.coo_array((np.ones(len(links[0])), links), shape=(len(starts), len(starts)))
    count, piece = connected_components(graph, directed=False)
    large = np.bincount(piece, lengths) >= SPECK * flat.size
    regions = int(large.sum())
    owners = np.unique(flat[starts[large[piece]]])
    return PieceCounts(regions, count - regions, regions / max(len(owners), 1))
