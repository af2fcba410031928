"""Pictures go in, and supervoxels with their features come out."""

from collections.abc import Callable, Generator, Iterable, Iterator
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

    While a core is `spare`, labelling runs on a thread of its own, and the caller's reads and
    measures the next frames. A third thread would cost more in waiting for the GIL than it saves.
    """
    keep_freed_memory()
    latest = None

    def label(item: tuple[_Frame, bool, Any]) -> tuple[_Frame, Observation[Any], bool]:
        nonlocal latest
        frame, ends_shot, cues = item
        last, track = latest, method.advance(latest, cues)
        latest = None if ends_shot else track
        return frame, method.observe(last, track, cues), ends_shot

    measured = ((frame, after is None, method.measure(rgb, after)) for frame, rgb, after in frames)
    return mapped(label, measured, spare)
