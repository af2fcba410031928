"""Pictures go in, and supervoxels with their features come out."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, pairwise
from typing import Any, TypeVar

from segcore._util.arrays import Bytes
from segcore._util.memory import keep_freed_memory
from segcore._util.threads import mapped
from segcore.grouping.interface import AnyMethod, Observation

_Frame = TypeVar("_Frame")


def with_following(
    frames: Iterable[tuple[_Frame, Bytes, bool]],
) -> Iterator[tuple[_Frame, Bytes, Bytes | None]]:
    """Give each picture, marked with whether it starts a shot, the next picture of its shot."""
    for this, following in pairwise(chain(frames, [None])):
        assert this is not None
        yield this[0], this[1], None if following is None or following[2] else following[1]


def track_frames(
    frames: Iterable[tuple[_Frame, Bytes, Bytes | None]],
    method: AnyMethod,
    spare: Callable[[], bool],
) -> Generator[tuple[_Frame, Observation[Any], bool], None, None]:
    """Track pictures at the working size. Yields each frame, and whether it ends a shot.

    While a core is `spare`, measuring and labelling each run ahead on a thread of their own.
    `frames` is always read on the caller's.
    """

    def measure(item: tuple[_Frame, Bytes, Bytes | None]) -> tuple[_Frame, bool, Any]:
        frame, rgb, following = item
        return frame, following is None, method.measure(rgb, following)

    keep_freed_memory()
    latest = None

    def advance(item: tuple[_Frame, bool, Any]) -> tuple[_Frame, bool, Any, Any, Any]:
        nonlocal latest
        last, track = latest, method.advance(latest, item[2])
        latest = None if item[1] else track
        return *item, last, track

    with (
        closing(mapped(measure, frames, spare)) as measured,
        closing(mapped(advance, measured, spare)) as advanced,
    ):
        for frame, ends_shot, cues, last, track in advanced:
            yield frame, method.observe(last, track, cues), ends_shot
