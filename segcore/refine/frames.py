"""The second pass: supervoxels become regions, are smoothed, and are brought to full size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise
from typing import Generic, TypeVar

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.pieces import without_specks
from segcore._util.timing import stage
from segcore.grouping.interface import SupervoxelFrame
from segcore.params import Params
from segcore.refine.backward import sweep_back
from segcore.refine.edges import enlarge, pyramid
from segcore.refine.slices import Slice, likeness, palette
from segcore.refine.smoothing import smooth

SWEEP = 12

_Frame = TypeVar("_Frame")


@dataclass(frozen=True)
class GroupedFrame(Generic[_Frame]):
    """A frame whose supervoxels have been given their regions."""

    frame: _Frame
    shot: int
    levels: list[Bytes]
    slice: Slice

    @classmethod
    def of(
        cls, frame: _Frame, shot: int, rgb: Bytes, tracked: SupervoxelFrame, regions: Ints
    ) -> "GroupedFrame[_Frame]":
        """`rgb` is at full size, and `regions` has the id for each of the frame's labels."""
        supervoxels = tracked.runs.painted(tracked.runs.values)
        levels = pyramid(rgb, (supervoxels.shape[1], supervoxels.shape[0]))
        labels = tracked.runs.painted(regions[tracked.runs.values])
        return cls(
            frame,
            shot,
            levels,
            Slice(levels[0], labels, supervoxels, tracked.motions, tracked.arrivals),
        )


def swept_back(
    frames: Iterable[GroupedFrame[_Frame]], first: int
) -> Iterator[GroupedFrame[_Frame]]:
    """Run the backward pass over frames numbered from `first`, a multiple of `SWEEP`.

    Each stretch of `SWEEP` frames is revised from half as many again beyond its end.
    """
    for _, shot in groupby(enumerate(frames, first), lambda item: item[1].shot):
        waiting: list[tuple[int, GroupedFrame[_Frame]]] = []
        while waiting := waiting + list(islice(shot, SWEEP * 3 // 2 - len(waiting))):
            with stage("backward"):
                slices = sweep_back([grouped.slice for _, grouped in waiting])
            for revised in slices[: SWEEP - waiting[0][0] % SWEEP]:
                yield replace(waiting.pop(0)[1], slice=revised)


def context(params: Params) -> tuple[int, int]:
    """How many frames before and after a stretch `refined` needs, to join up with the next."""
    return params.finishing.smoothing, params.finishing.smoothing


def refined(
    frames: Iterable[GroupedFrame[_Frame]], params: Params
) -> Iterator[tuple[_Frame, Ints]]:
    """Give each of consecutive frames its final (H, W) ids."""
    for grouped in smoothed(frames, params, params.finishing.smoothing):
        yield finish(grouped, params)


def smoothed(
    frames: Iterable[GroupedFrame[_Frame]], params: Params, rounds: int
) -> Iterable[GroupedFrame[_Frame]]:
    """Smooth round after round. Each round looks one frame further in both directions."""
    for _ in range(rounds):
        frames = _smoothed_once(frames, params)
    return frames


def _smoothed_once(
    frames: Iterable[GroupedFrame[_Frame]], params: Params
) -> Iterator[GroupedFrame[_Frame]]:
    wanted, affinity = params.finishing, _affinity(params)
    before = None
    for now, following in pairwise(chain(frames, [None])):
        assert now is not None
        after = following.slice if following and following.shot == now.shot else None
        least = wanted.least_smoothed * now.slice.regions.size
        with stage("smooth"):
            regions = smooth(before, now.slice, after, wanted.smooth_tolerance, affinity, least)
        before = now.slice if after else None
        yield replace(now, slice=replace(now.slice, regions=regions))


@stage("edges")
def finish(now: GroupedFrame[_Frame], params: Params) -> tuple[_Frame, Ints]:
    """A frame with its final (H, W) ids."""
    labels, wanted = now.slice.regions, params.finishing
    colours = palette(now.slice, int(labels.max()) + 1)
    labels = enlarge(labels, now.levels, colours, wanted.edge_tolerance, _affinity(params))
    return now.frame, without_specks(labels, wanted.least_piece * labels.size)


def _affinity(params: Params) -> Floats:
    """A motion layer has no colour of its own."""
    return likeness(params.finishing.affinity if params.method == "regions" else np.inf)
