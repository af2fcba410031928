"""The second pass: fine labels become regions, are smoothed, and are brought to full size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from typing import Generic, TypeVar

import numpy as np

from segcore.arrays import Bytes, Ints
from segcore.method import Tracked
from segcore.params import Params
from segcore.regions.backward import sweep_back
from segcore.regions.edges import enlarge, pyramid
from segcore.regions.pieces import without_specks
from segcore.regions.slices import Slice, likeness, palette
from segcore.regions.smoothing import smooth
from segcore.timing import stage

SWEEP = 12

_Frame = TypeVar("_Frame")


@dataclass(frozen=True)
class Judged(Generic[_Frame]):
    """A frame whose fine labels have been given their regions."""

    frame: _Frame
    shot: int
    levels: list[Bytes]
    slice: Slice

    @classmethod
    def of(
        cls, frame: _Frame, shot: int, rgb: Bytes, tracked: Tracked, regions: Ints
    ) -> "Judged[_Frame]":
        """`rgb` is at full size, and `regions` has the id for each of the frame's labels."""
        fine = tracked.runs.painted(tracked.runs.values)
        levels = pyramid(rgb, (fine.shape[1], fine.shape[0]))
        labels = tracked.runs.painted(regions[tracked.runs.values])
        return cls(
            frame, shot, levels, Slice(levels[0], labels, fine, tracked.motions, tracked.arrivals)
        )


Neighbours = tuple[Slice | None, Judged[_Frame], Slice | None]


def swept_back(frames: Iterable[Judged[_Frame]], first: int) -> Iterator[Judged[_Frame]]:
    """Run the backward pass over frames numbered from `first`, a multiple of `SWEEP`.

    Each stretch of `SWEEP` frames is revised from half as many again beyond its end.
    """
    for _, shot in groupby(enumerate(frames, first), lambda item: item[1].shot):
        waiting: list[tuple[int, Judged[_Frame]]] = []
        while waiting := waiting + list(islice(shot, SWEEP * 3 // 2 - len(waiting))):
            with stage("backward"):
                slices = sweep_back([judged.slice for _, judged in waiting])
            for revised in slices[: SWEEP - waiting[0][0] % SWEEP]:
                yield replace(waiting.pop(0)[1], slice=revised)


def with_neighbours(frames: Iterable[Judged[_Frame]]) -> Iterator[Neighbours[_Frame]]:
    """Each frame between the slices before and after it in its shot."""
    before = now = None
    for after in chain(frames, [None]):
        if now is not None:
            same_shot = after is not None and after.shot == now.shot
            yield before, now, after.slice if after and same_shot else None
            before = now.slice if same_shot else None
        now = after


def finish(neighbours: Neighbours[_Frame], params: Params) -> tuple[_Frame, Ints]:
    """A frame with its final (H, W) ids."""
    before, now, after = neighbours
    labels, wanted = now.slice.regions, params.finishing
    with stage("smooth"):
        largest = max(int(one.regions.max()) for one in (before, now.slice, after) if one)
        colours = palette(now.slice, largest + 1)
        # A motion layer has no colour of its own.
        affinity = likeness(wanted.affinity if params.method == "regions" else np.inf)
        if wanted.smooth:
            weights = colours, wanted.smooth_tolerance, affinity
            labels = smooth(before, now.slice, after, *weights, wanted.least_smoothed * labels.size)
    with stage("edges"):
        labels = enlarge(labels, now.levels, colours, wanted.edge_tolerance, affinity)
        return now.frame, without_specks(labels, wanted.least_piece * labels.size)
