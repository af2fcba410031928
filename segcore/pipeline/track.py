"""The first pass: frames go in; supervoxels, and assignments on them, come out."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from segcore._util.arrays import Bytes
from segcore._util.threads import mapped
from segcore.grouping.interface import AnyMethod, Assignment, SupervoxelFrame

_Frame = TypeVar("_Frame")


@dataclass(frozen=True)
class State:
    """All that the next frame needs. Both are None between shots."""

    track: Any = None
    tally: Any = None


@dataclass(frozen=True)
class Step(Generic[_Frame]):
    frame: _Frame
    rgb: Bytes
    """At the working size."""
    tracked: SupervoxelFrame
    assignment: Assignment | None
    ends_shot: bool
    state: State


def track_frames(
    frames: Iterable[tuple[_Frame, bool]],
    picture: Callable[[_Frame], Bytes],
    method: AnyMethod,
    state: State,
    depth: int,
) -> Generator[Step[_Frame], None, None]:
    """Track frames that come marked with whether they start a shot.

    `picture` gives a frame at the working size. Measuring and labelling each run up to `depth`
    frames ahead on a thread of their own, while `frames` is read on the caller's.
    """

    def pairs() -> Iterator[tuple[_Frame, Bytes, Bytes | None]]:
        pictures = ((frame, picture(frame), cut) for frame, cut in frames)
        for this, following in pairwise(chain(pictures, [None])):
            assert this is not None
            yield this[0], this[1], None if following is None or following[2] else following[1]

    def measure(pair: tuple[_Frame, Bytes, Bytes | None]) -> tuple[_Frame, Bytes, bool, Any]:
        frame, rgb, following = pair
        return frame, rgb, following is None, method.measure(rgb, following)

    # Once glibc has freed a block this large, it keeps freed memory for reuse. Otherwise each
    # frame's arrays are mapped anew, and the page faults take a twentieth of a run.
    np.empty(30_000_000, np.uint8)
    latest = state.track

    def advance(item: tuple[_Frame, Bytes, bool, Any]) -> tuple[_Frame, Bytes, bool, Any, Any]:
        nonlocal latest
        track = method.advance(latest, item[3])
        latest = None if item[2] else track
        return *item, track

    with (
        closing(mapped(measure, pairs(), depth)) as measured,
        closing(mapped(advance, measured, depth)) as advanced,
    ):
        for frame, rgb, ends_shot, cues, track in advanced:
            tally, tracked, assignment = method.assign(state.tally, state.track, track, cues)
            state = State() if ends_shot else State(track, tally)
            yield Step(frame, rgb, tracked, assignment, ends_shot, state)
