"""What each layer looks like and where it is, as costs for every node of a window."""

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore.grouping.layers.window import PALETTE, Window, binned, faded

RAREST = 0.02
"""A layer is taken to hold every shade at least this often, relative to the whole frame."""

_COLOUR_FRAMES, _PLACE_FRAMES = 8.0, 2.0  # Over which the histograms fade.
_CELL, _REACH = 0.03, 0.035  # Of the grid of places and of its blur, in units of the frame's size.


def colour_costs(window: Window, layers: Ints, count: int, votes: Floats) -> Floats:
    """(N, count) how much rarer each node's shade is in a layer than in the frame, as a log.

    Each node counts towards its own layer's histogram by its (N,) `votes`.
    """
    bins = (window.frames * count + layers) * PALETTE + window.palette_index
    counts = binned(bins, votes, window.length * count * PALETTE)
    counts = window.blurred(faded(counts.reshape(-1, count, PALETTE), 0, _COLOUR_FRAMES))
    ratio = shares(counts) / (shares(counts.sum(1, keepdims=True)) + 1e-6)
    return -np.log(ratio + RAREST)[window.frames, :, window.palette_index]


def place_costs(window: Window, layers: Ints, count: int) -> Floats:
    """(N, count) the negative log of each layer's share of a node's surroundings."""
    cells = ((window.places - window.places.min(0)) / _CELL).astype(np.int32)
    columns, rows = cells.max(0) + 1
    bins = ((window.frames * count + layers) * rows + cells[:, 1]) * columns + cells[:, 0]
    grid = binned(bins, window.areas, window.length * count * rows * columns)
    grid = grid.reshape(window.length, count, rows, columns)
    for axis, scale in ((0, _PLACE_FRAMES), (2, _REACH / _CELL), (3, _REACH / _CELL)):
        grid = faded(grid, axis, scale)
    costs = -np.log(grid / grid.sum(1, keepdims=True) + 1e-4)
    return costs[window.frames, :, cells[:, 1], cells[:, 0]]  # type: ignore[no-any-return]


def shares(counts: Floats) -> Floats:
    """Normalise histograms along their last axis."""
    return counts / (counts.sum(-1, keepdims=True) + 1e-20)  # type: ignore[no-any-return]
