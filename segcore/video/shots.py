"""Finding the cuts between shots.

A frame starts a shot when its thumbnail is new: its blocks are found nowhere near their place in
the frame before, whatever the light. That must also be sudden, which fast motion and fades are
not, and lasting, which a flash or something that sweeps past the lens is not.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats
from segcore.video.reader import Frame, VideoReader

T = TypeVar("T")

LOOK_AHEAD = 4
"""Frames by which an answer is delayed, and so the longest flash."""
LOOK_BEHIND = 7

_THUMB = (64, 48)
_BLOCK = 16
_REACH = 10  # Thumbnail pixels that a block may move.
# In grey levels of the thumbnail, averaged over it:
_REPEAT = 0.6  # A smaller change is a repeated frame, as coding noise leaves it.
_MIN_CHANGE = 4.0
_FLAT = 1.0  # Less detail than this is a blank picture.
_NEW_BLANK = 12.0  # The change that sets a blank picture apart from another picture.
# Novelty runs from 0, the same scene, to 1; unrelated scenes give 0.5 to 0.7.
_MIN_NOVELTY = 0.35
_SAME_SCENE = 0.42  # Below this, frames on either side of a flash show one scene.
_MARGIN = 0.2  # By which a cut's novelty passes that of the steps around it.


@dataclass(frozen=True)
class _Look:
    thumb: Bytes
    change: float
    """Mean absolute difference from the frame before."""


REACH = 96
"""Frames either side whose records can change what `settle` says of a frame."""

RECORD = np.dtype([("cut", bool), ("patched", bool)])


@dataclass(frozen=True)
class Measured:
    frame: Frame
    cut: bool
    record: NDArray[Any]


@dataclass(frozen=True)
class Shots:
    starts: list[int]
    flashes: NDArray[np.bool_]
    patched: NDArray[np.bool_]


def measure(
    reader: VideoReader, first: int, stop: int, add: Sequence[int] = (), remove: Sequence[int] = ()
) -> Generator[Measured]:
    with closing(reader.frames(max(0, first - LOOK_BEHIND), stop + LOOK_AHEAD)) as frames:
        for frame, cut in mark_cuts(frames, lambda frame: frame.rgb(_THUMB)):
            if first <= frame.index < stop:
                cut = (cut and frame.index not in remove) or (0 < frame.index in add)
                yield Measured(frame, cut, np.array((cut, frame.patched), RECORD))


def settle(
    records: Iterable[NDArray[Any]],
    add: Sequence[int] = (),
    remove: Sequence[int] = (),
    first: int = 0,
) -> Shots:
    rows = np.concatenate(list(records))
    starts = [0] * (not first) + (first + np.flatnonzero(rows["cut"])).tolist()
    return Shots(starts, np.zeros(len(rows), bool), rows["patched"])


def frames_with_cuts(reader: VideoReader, first: int = 0) -> Generator[tuple[Frame, bool]]:
    """The reader's frames from `first`, each with whether it starts a new shot.

    The answers do not depend on `first`.
    """
    with closing(reader.frames(max(0, first - LOOK_BEHIND))) as frames:
        for frame, cut in mark_cuts(frames, lambda frame: frame.rgb(_THUMB)):
            if frame.index >= first:
                yield frame, cut


def mark_cuts(items: Iterable[T], picture: Callable[[T], Bytes]) -> Iterator[tuple[T, bool]]:
    """Each item with whether its (H, W, 3) RGB picture starts a new shot. The first does not."""
    waiting: deque[T] = deque()
    looks: list[_Look] = []

    def answer() -> tuple[T, bool]:
        del looks[: -len(waiting) - LOOK_BEHIND]
        cut = _is_cut(looks, len(looks) - len(waiting))
        return waiting.popleft(), cut

    for item in items:
        thumb = _thumbnail(picture(item))
        looks.append(_Look(thumb, _change(looks[-1].thumb, thumb) if looks else 0.0))
        waiting.append(item)
        if len(waiting) > LOOK_AHEAD:
            yield answer()
    while waiting:
        yield answer()


def _thumbnail(rgb: Bytes) -> Bytes:
    if rgb.shape[1::-1] == _THUMB:
        return rgb.copy()
    # Averaging every pixel of a large frame would cost more than all the rest.
    sampled = cv2.resize(rgb, (4 * _THUMB[0], 4 * _THUMB[1]), interpolation=cv2.INTER_LINEAR)
    return cast(Bytes, cv2.resize(sampled, _THUMB, interpolation=cv2.INTER_AREA))


def _is_cut(looks: Sequence[_Look], at: int) -> bool:
    if at == 0 or looks[at].change < _MIN_CHANGE:
        return False
    # The two nearest steps on each side at which anything happened. Of each two the calmer counts,
    # so that a cut is found beside a flash or another cut.
    sides = [
        [step for step in steps if looks[step].change > _REPEAT * max(1, looks[at].change / 20)][:2]
        for steps in (range(at - 1, 0, -1), range(at + 1, len(looks)))
    ]

    if looks[at - 1].thumb.std() < _FLAT:  # The step into a blank says nothing of the motion.
        sides[0] = []
    if at in (1, len(looks) - 1):  # At either end of the video, one side speaks for both.
        sides = [sides[0] + sides[1]] * 2

    def usual(measure: Callable[[int], float]) -> list[float]:
        return [min(map(measure, side), default=0.0) for side in sides]

    def between(before: int, after: int) -> float:
        return _novelty(looks[before].thumb, looks[after].thumb)

    if looks[at].change < 1.2 * max(usual(lambda step: looks[step].change)):
        return False
    novelty = between(at - 1, at)
    if novelty < _MIN_NOVELTY:
        return False
    if novelty < np.mean(usual(lambda step: between(step - 1, step))) + _MARGIN:
        return False
    across = product(range(max(0, at - LOOK_AHEAD - 1), at), range(at, len(looks)))
    return not any(
        between(before, after) < min(0.7 * novelty, _SAME_SCENE)
        for before, after in across
        if 1 < after - before <= LOOK_AHEAD + 1
    )


def _change(before: Bytes, after: Bytes) -> float:
    return cv2.norm(before, after, cv2.NORM_L1) / before.size


def _novelty(before: Bytes, after: Bytes) -> float:
    """How little of one thumbnail is found in the other, from 0 to 1."""
    before, after = _without_bars(before, after)
    (old, old_amount), (new, new_amount) = _detail(before), _detail(after)
    if min(old_amount, new_amount) < _FLAT:
        return float(_change(before, after) > _NEW_BLANK)
    if _hues_differ(before, after):
        return 1.0
    return 1 - max(_block_match(old, new), _shifted_match(old, new))


def _block_match(old: Floats, new: Floats) -> float:
    """Mean correlation of each block with its best match nearby."""
    padded = cv2.copyMakeBorder(old, _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REFLECT)
    rows, columns = (
        np.linspace(0, side, max(1, round(side / _BLOCK)) + 1).astype(int) for side in new.shape
    )
    found = total = 0.0
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(columns)):
        block = new[top:bottom, left:right]
        around = padded[top : bottom + 2 * _REACH, left : right + 2 * _REACH]
        weight = cv2.norm(block)
        found += weight * float(cv2.matchTemplate(around, block, cv2.TM_CCORR_NORMED).max())
        total += weight
    return found / total


def _shifted_match(old: Floats, new: Floats) -> float:
    """Correlation after the best single shift, as a scroll or jolt makes, of up to half a side."""
    reach_y, reach_x = (side // 2 for side in new.shape)
    padded = np.pad(old, ((reach_y, reach_y), (reach_x, reach_x)))
    peak = cv2.minMaxLoc(cv2.matchTemplate(padded, new, cv2.TM_CCORR))[3]
    (old_x, new_x), (old_y, new_y) = (
        (slice(max(shift, 0), side + min(shift, 0)), slice(max(-shift, 0), side - max(shift, 0)))
        for shift, side in ((peak[0] - reach_x, new.shape[1]), (peak[1] - reach_y, new.shape[0]))
    )
    return float(cv2.matchTemplate(old[old_y, old_x], new[new_y, new_x], cv2.TM_CCORR_NORMED)[0, 0])


def _without_bars(before: Bytes, after: Bytes) -> tuple[Bytes, Bytes]:
    """Crop a letterbox that both share, whose edges would match across any cut."""
    lit = np.maximum(before, after).max(axis=2) > 20
    left, top, width, height = cv2.boundingRect(lit.view(np.uint8))
    if min(width, height) < _BLOCK // 2:
        return before, after
    # The outermost line mixes bar and picture.
    inside = np.s_[top + 1 : top + height - 1, left + 1 : left + width - 1]
    return before[inside], after[inside]


def _detail(thumb: Bytes) -> tuple[Floats, float]:
    """Fine structure at an even contrast, which light hardly changes, and its raw amount."""
    grey = cv2.cvtColor(thumb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine = cv2.GaussianBlur(grey, (3, 3), 0.6) - cv2.blur(grey, (7, 7))
    amount = float(fine.std())
    contrast = cv2.blur(np.abs(fine), (7, 7)) + np.float32(0.3 * amount + 0.1)
    return np.asarray(fine / contrast, np.float32), amount


def _hues_differ(before: Bytes, after: Bytes) -> bool:
    """Whether strong colours became other strong colours, which no fade or white flash does."""
    old, new = (cv2.blur(thumb, (15, 15)).astype(np.float32) for thumb in (before, after))
    old, new = (rgb - rgb.mean(axis=2, keepdims=True) for rgb in (old, new))
    strengths = [float(np.sqrt(np.mean(chroma**2))) for chroma in (old, new)]
    return min(strengths) > 12 and float(np.mean(old * new)) < 0.2 * strengths[0] * strengths[1]
