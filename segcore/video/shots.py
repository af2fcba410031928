"""Finding where shots start: at hard cuts, and within dissolves, wipes and dips to black or white.

The work has two halves. `measure` reads any stretch of a video on its own. It finds the hard cuts
there, and keeps a small record of each frame. `settle` finds the transitions in those records.
"""

from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Mask
from segcore.video.edits.cuts import LOOK_AHEAD, LOOK_BEHIND, Thumbnail, is_cut
from segcore.video.edits.dips import flashes
from segcore.video.edits.novelty import change
from segcore.video.edits.record import Recorder
from segcore.video.edits.transitions import REACH, transitions
from segcore.video.reader import Frame, VideoReader

__all__ = [
    "LOOK_AHEAD",
    "REACH",
    "THUMBNAIL",
    "Measured",
    "Shots",
    "find_shots",
    "frames_with_cuts",
    "mark_cuts",
    "measure",
    "settle",
]

T = TypeVar("T")

THUMBNAIL = (128, 96)
"""The size at which frames are judged, whatever their shape."""

_STRETCH = 4 * REACH  # Frames that `frames_with_cuts` settles at a time.


@dataclass(frozen=True)
class Measured:
    frame: Frame
    cut: bool
    """Whether a hard cut comes before it. `settle` keeps every one."""
    record: NDArray[Any]


@dataclass(frozen=True)
class Shots:
    starts: list[int]
    """The frames that start a shot, in order."""
    flashes: Mask
    """For each record, whether a flash lights its frame or a dropout blanks it."""
    patched: Mask
    """For each record, whether its frame is damaged in the file."""


def measure(
    reader: VideoReader,
    first: int,
    stop: int,
    add: Collection[int] = (),
    remove: Collection[int] = (),
) -> Generator[Measured]:
    """The frames from `first` up to `stop`. What is said of one does not depend on those two.

    There is a cut before each frame in `add`, and none before those in `remove`.
    """
    recorder = Recorder()
    with closing(reader.frames(max(0, first - LOOK_BEHIND), stop + LOOK_AHEAD)) as frames:
        for frame, thumb, found in _marked(frames, lambda frame: frame.rgb(THUMBNAIL)):
            if frame.index >= stop:
                return
            if frame.index >= first - 1:
                record = recorder.record(thumb)
            if frame.index >= first:
                cut = frame.index > 0 and (
                    frame.index in add or (found and frame.index not in remove)
                )
                record["cut"], record["found"], record["patched"] = cut, found, frame.patched
                yield Measured(frame, cut, record)


def settle(
    records: Iterable[NDArray[Any]],
    add: Collection[int] = (),
    remove: Collection[int] = (),
    first: int = 0,
) -> Shots:
    """The shots among consecutive arrays of records, which begin at frame `first`.

    What is said of a frame depends only on the records within REACH of it. A transition starts no
    shot of its own if a frame of it is in `add` or `remove`.
    """
    rows = np.concatenate(list(records))
    starts = {0} if first == 0 else set()
    starts.update((first + np.flatnonzero(rows["cut"])).tolist())
    for span, start in transitions(rows, first):
        if not any(frame - first in span for frame in (*add, *remove)):
            starts.add(first + start)
    return Shots(sorted(starts), flashes(rows), rows["patched"].copy())


def find_shots(pictures: Iterable[Bytes]) -> list[int]:
    """The numbers of the (H, W, 3) RGB pictures that start a shot, from 0."""
    recorder, records = Recorder(), []
    for _, thumb, cut in _marked(pictures, lambda picture: picture):
        records.append(recorder.record(thumb))
        records[-1]["cut"] = records[-1]["found"] = cut
    return settle([np.array(records)]).starts if records else []


def frames_with_cuts(reader: VideoReader, first: int = 0) -> Generator[tuple[Frame, bool]]:
    """The reader's frames from `first`, each with whether it starts a new shot.

    The answers do not depend on `first`. Frames are decoded twice, since a transition is known only
    once it has ended.
    """
    count, begin = len(reader.plan()), max(0, first - REACH)
    records: deque[NDArray[Any]] = deque(maxlen=_STRETCH + 2 * REACH)
    with closing(measure(reader, begin, count)) as ahead, closing(reader.frames(first)) as frames:
        for start, stop in pairwise([*range(first, count, _STRETCH), count]):
            end = min(stop + REACH, count)
            records.extend(measured.record for measured in islice(ahead, end - begin))
            starts, begin = settle([np.array(records)], first=end - len(records)).starts, end
            for frame in islice(frames, stop - start):
                yield frame, frame.index > 0 and frame.index in starts


def mark_cuts(items: Iterable[T], picture: Callable[[T], Bytes]) -> Iterator[tuple[T, bool]]:
    """Each item with whether a hard cut comes before its (H, W, 3) RGB picture.

    An answer comes at most LOOK_AHEAD items late, which is too soon to know of transitions.
    """
    return ((item, cut) for item, _, cut in _marked(items, picture))


def _marked(items: Iterable[T], picture: Callable[[T], Bytes]) -> Iterator[tuple[T, Bytes, bool]]:
    waiting: deque[T] = deque()
    looks: list[Thumbnail] = []

    def answer() -> tuple[T, Bytes, bool]:
        del looks[: -len(waiting) - LOOK_BEHIND]
        at = len(looks) - len(waiting)
        return waiting.popleft(), looks[at].thumb, is_cut(looks, at)

    for item in items:
        thumb = _thumbnail(picture(item))
        looks.append(Thumbnail(thumb, change(looks[-1].thumb, thumb) if looks else 0.0))
        waiting.append(item)
        if len(waiting) > LOOK_AHEAD:
            yield answer()
    while waiting:
        yield answer()


def _thumbnail(rgb: Bytes) -> Bytes:
    if rgb.shape[1::-1] == THUMBNAIL:
        return rgb.copy()
    # Averaging every pixel of a large frame would cost more than all the rest.
    sampled = cv2.resize(rgb, (3 * THUMBNAIL[0], 3 * THUMBNAIL[1]), interpolation=cv2.INTER_LINEAR)
    return cast(Bytes, cv2.resize(sampled, THUMBNAIL, interpolation=cv2.INTER_AREA))
