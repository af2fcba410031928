"""Refinement, frame by frame: regions are smoothed and brought to full size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise
from typing import Generic, TypeVar

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.timing import stage
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.params import Params
from segcore.refine.backward import sweep_back
from segcore.refine.edges import enlarge, pyramid
from segcore.refine.slices import Numbered, Slice
from segcore.refine.smoothing import smooth
from segcore.refine.specks import Past, without_specks

SWEEP = 12
_SETTLING = 2  # Frames in which smoothing takes its largest steps after it begins.
_NOISE, _USUAL_SPREAD = 3, 13  # Of RGB within regions: its floor, and where `affinity` holds.
_FEW = 100  # Regions.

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
        labels = replace(tracked.runs, values=regions.astype(np.int32)[tracked.runs.values])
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
    return (_SETTLING, 1) if params.finishing.smoothing else (0, 0)


def refined(
    frames: Iterable[GroupedFrame[_Frame]], params: Params
) -> Iterator[tuple[_Frame, Ints]]:
    """Give each of consecutive frames its final (H, W) ids."""
    wanted, before = params.finishing, None
    shown: Ints | None = None
    for now, following in pairwise(chain(frames, [None])):
        assert now is not None
        after = following.slice if following and following.shot == now.shot else None
        with stage("smooth"):
            given = Numbered.of(now.slice)
            labels, affinity = given.labels, _affinity(given, params)
            if wanted.smoothing:
                labels = smooth(given, (before, now.slice, after), wanted, affinity)
            before = replace(now.slice, regions=given.as_runs(labels)) if after else None
        with stage("edges"):
            for pair in pairwise(now.levels):
                labels = enlarge(labels, *pair, given.palette, wanted.edge_tolerance, affinity)
            past = None if shown is None else Past(shown, now.slice)
            least = wanted.least_piece * labels.size
            final = without_specks(labels, given.ids, given.palette, past, least, affinity)
        shown = final if after else None
        yield now.frame, final


def _affinity(given: Numbered, params: Params) -> float:
    """Mean colours count for less where regions are textured or few. They would draw pixels in by
    their texture, and cut regions into pieces. A motion layer has no colour of its own."""
    scale = (given.spread + _NOISE) / (_USUAL_SPREAD + _NOISE)
    scale *= min(max(_FEW / params.regions, 1), 10) ** 0.3
    return params.finishing.affinity * scale if params.method == "regions" else np.inf
