"""The points that brush strokes hang on. They are born on grids, and drift with the flow.

Each cell of a grid gives birth at fixed frames, always at the same spot, and an anchor's life is
bounded. So any frame's anchors follow from the last few frames alone, and a picture that holds
still is painted the same throughout.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from segcore._util.arrays import Floats, Ints, Mask
from segcore._util.sizes import Size
from segcore.results.styles.motion import enlarged
from segcore.results.styles.rasters import resized, sampled, scaled, size_of
from segcore.results.styles.steadying import Warp

GRIDS = 6
FINEST = 3.0
"""The spacing of the finest grid at 854×480. Each further grid has twice that of the one before."""
_PERIOD = 18
_FADE = 5
LIFE = _PERIOD + _FADE + 2  # So that a stroke is mostly there before the last one fades.


@dataclass(frozen=True)
class Anchors:
    """The anchors of one frame, in the pixels of a picture with the area of 854×480."""

    points: Floats
    """(N, 2)"""
    cells: Ints
    """(N,) which cell gave birth to each. Coarser grids have lower numbers."""
    ends: Ints
    """(N,) the frame by which each has faded out."""
    starts: Ints
    """(N,) the frame in which each began to fade in."""

    def opacities(self, frame: int) -> Floats:
        shown = np.minimum(frame + 1 - self.starts, self.ends - frame) / np.float32(_FADE)
        return np.asarray(shown.clip(0, 1), np.float32)


@dataclass(frozen=True)
class Cells:
    """The cells of all grids, in the order in which their strokes are painted."""

    points: Floats
    grids: Ints
    phases: Ints
    chances: Floats
    """(N, 8) numbers from 0 to 1 that give each cell's stroke its own character."""


@lru_cache(maxsize=2)
def cells_of(size: Size) -> Cells:
    random = np.random.default_rng(0)
    points, grids = [], []
    for grid in reversed(range(GRIDS)):
        counts = np.ceil(np.divide(size, FINEST * 2**grid)).astype(int)
        corners = random.permutation(np.indices(tuple(counts)).reshape(2, -1).T)
        points.append((corners + random.uniform(0.1, 0.9, corners.shape)) * size / counts)
        grids.append(np.full(len(corners), grid, np.int32))
    count = sum(map(len, grids))
    phases = random.integers(0, _PERIOD, count, np.int32)
    chances = random.random((count, 8), np.float32)
    return Cells(np.vstack(points, dtype=np.float32), np.hstack(grids), phases, chances)


def first_anchors(size: Size, frame: int) -> Anchors:
    """An anchor for every cell, as if the picture had always been there."""
    return _born(cells_of(size), np.ones(len(cells_of(size).points), bool), frame, faded_in=True)


def next_anchors(anchors: Anchors, size: Size, before: int, frame: int, link: Warp) -> Anchors:
    """Carry the anchors of frame `before` on to `frame`, and add those born since."""
    cells = cells_of(size)
    back = enlarged(link.flow, size, size_of(link.flow))
    points = anchors.points
    for _ in range(2):  # The flow runs backwards, so it is read where the point ends up.
        points = anchors.points - sampled(back, scaled(points, size, size_of(back)))
    alive = (anchors.ends > frame) & _within(points, size, 20)

    spots = scaled(cells.points, size, size_of(back))
    entered = ~_within(cells.points + sampled(back, spots), size, 0)
    changed = sampled(resized(link.change, size_of(back)), spots) > 20
    uncovered = changed & ((cells.phases + frame) % 3 == 0)
    due = (frame - cells.phases) % _PERIOD < frame - before
    parts = [
        Anchors(
            points.compress(alive, axis=0),
            anchors.cells[alive],
            anchors.ends[alive],
            anchors.starts[alive],
        ),
        _born(cells, due, frame, faded_in=False),
        _born(cells, (entered | uncovered) & ~due, frame, faded_in=True),
    ]
    return Anchors(
        *(np.concatenate(column) for column in zip(*(vars(p).values() for p in parts), strict=True))
    )


def _born(cells: Cells, chosen: Mask, frame: int, faded_in: bool) -> Anchors:
    numbers = np.flatnonzero(chosen).astype(np.int32)
    starts = frame - (frame - cells.phases[numbers]) % _PERIOD
    return Anchors(cells.points[numbers], numbers, starts + LIFE, starts - _FADE * faded_in)


def _within(points: Floats, size: Size, margin: float) -> Mask:
    x, y = points.T
    return np.asarray(
        (np.minimum(x, y) >= -margin) & (x < size[0] + margin) & (y < size[1] + margin)
    )
