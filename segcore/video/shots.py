"""Finding the cuts between shots."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import cv2
import numpy as np

from segcore.arrays import Bytes
from segcore.video.reader import Frame, VideoReader

T = TypeVar("T")

_THUMB = (64, 36)


def frames_with_cuts(reader: VideoReader, first: int = 0) -> Iterator[tuple[Frame, bool]]:
    """The reader's frames from `first`, each with whether it starts a new shot."""
    marked = mark_cuts(reader.frames(max(0, first - 2)), lambda frame: frame.rgb(_THUMB))
    return (pair for pair in marked if pair[0].index >= first)


def mark_cuts(items: Iterable[T], picture: Callable[[T], Bytes]) -> Iterator[tuple[T, bool]]:
    """Each item with whether its (H, W, 3) RGB picture starts a new shot."""
    previous, last_change = None, 0.0
    for item in items:
        thumb = cv2.resize(picture(item), _THUMB, interpolation=cv2.INTER_AREA)
        change = 0.0 if previous is None else float(np.mean(cv2.absdiff(thumb, previous)))
        yield item, change > 30 and change > 2 * last_change
        previous, last_change = thumb, change
