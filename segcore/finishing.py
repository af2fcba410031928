"""The second pass: fine labels become regions, are smoothed, and are brought to full size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Generic, TypeVar

from segcore.arrays import Bytes, Ints
from segcore.method import Tracked
from segcore.params import Params
from segcore.regions.edges import enlarge, pyramid
from segcore.regions.pieces import without_specks
from segcore.regions.smoothing import Slice, smooth
from segcore.timing import stage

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
    if wanted.smooth:
        with stage("smooth"):
            least = wanted.least_smoothed * labels.size
            labels = smooth(before, now.slice, after, wanted.smooth_tolerance, least)
    with stage("edges"):
        labels = enlarge(labels, now.levels, wanted.edge_tolerance)
        return now.frame, without_specks(labels, wanted.least_piece * labels.size)
