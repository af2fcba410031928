"""A frame's regions at the working size, as refinement revises them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.pieces import Runs

_SAMPLED = 5  # One pixel in so many each way is enough for a frame's spread.


@dataclass(frozen=True)
class Slice:
    rgb: Bytes
    regions: Runs
    """Ids."""
    supervoxels: Ints
    """(H, W) indices into the motions."""
    motions: Floats
    arrivals: Floats


@dataclass(frozen=True)
class Numbered:
    """A frame's regions, numbered from 0 so that no table grows with their ids."""

    ids: Ints
    """(N,) sorted."""
    labels: Ints
    """(H, W) indices into them."""
    palette: Bytes
    """(N + 1, 3) mean colours. The last row stands for any region that the frame lacks."""
    areas: Ints
    spread: float
    """How far a pixel's channels are from its region's, on average."""

    @classmethod
    def of(cls, now: Slice) -> Self:
        ids = np.unique(now.regions.values)
        labels = now.regions.painted(_ranks(ids, now.regions.values))
        colours, areas = palette(labels, now.rgb, len(ids))
        some = np.s_[::_SAMPLED, ::_SAMPLED]
        spread = np.abs(now.rgb[some].astype(np.int16) - colours.take(labels[some], 0)).mean()
        return cls(ids, labels, colours, areas, float(spread))

    def of_other(self, regions: Runs) -> Ints:
        """Another frame's regions by these numbers."""
        return regions.painted(_ranks(self.ids, regions.values))

    def as_runs(self, labels: Ints) -> Runs:
        """The ids of (H, W) labels."""
        runs = Runs.of(labels)
        return replace(runs, values=self.ids[runs.values])


def palette(labels: Ints, rgb: Bytes, count: int) -> tuple[Bytes, Ints]:
    """The mean colour and the area of each of `count` labels, and of a spare one. 0 if absent."""
    if labels.shape != rgb.shape[:2] or labels.view(np.uint32).max() >= count:
        raise ValueError(f"need a label below {count} for each pixel")
    sums = np.zeros((count + 1, 4), np.int32)
    _add_up(labels, rgb, sums)
    return (sums[:, :3] // np.maximum(sums[:, 3:], 1)).astype(np.uint8), sums[:, 3].copy()


@kernel
def _ranks(ids: Ints, values: Ints) -> Ints:
    ranks = np.zeros(len(values), np.int32)
    left = len(ids)
    while left > 1:  # A binary search for all at once, which needs no branch.
        half = left // 2
        for i in range(len(values)):
            ranks[i] += half * (ids[np.uint32(ranks[i] + half)] <= values[i])
        left -= half
    for i in range(len(values)):
        ranks[i] = ranks[i] if ids[np.uint32(ranks[i])] == values[i] else len(ids)
    return ranks


@kernel
def _add_up(labels: Ints, rgb: Bytes, sums: Ints) -> None:
    for y in range(labels.shape[0]):
        start = r = g = b = 0
        for x in range(labels.shape[1]):
            r, g, b = r + rgb[y, x, 0], g + rgb[y, x, 1], b + rgb[y, x, 2]
            if x + 1 == labels.shape[1] or labels[y, x + 1] != labels[y, x]:
                for c, value in enumerate((r, g, b, x + 1 - start)):
                    sums[np.uint32(labels[y, x]), c] += value
                start, r, g, b = x + 1, 0, 0, 0
