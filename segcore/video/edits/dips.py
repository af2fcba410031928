"""Frames that lose their picture for a while: dips to black or white, and flashes."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Floats, Mask
from segcore.video.edits.cells import LEAST_LIVE, Cells
from segcore.video.edits.cuts import LOOK_AHEAD

_FADE = 48  # Frames within which a fade is looked for, on either side of a blank.
_FLASH = 24.0  # Grey levels by which a flash lifts the mean of a frame, or a dropout lowers it.


def dips(cells: Cells) -> tuple[list[tuple[range, int]], Mask]:
    """Each dip's frames with the first of its blankest; and which frames are blank or in a dip.

    A dip fades out, or else leads to another scene. A flash comes at once and leaves the same one.
    """
    contrast, level = _robust_contrast(cells)
    count = len(contrast)
    window = np.ones((2 * _FADE + 1, 1), np.uint8)
    most = cv2.dilate(contrast[:, None], window)[:, 0]
    extreme = (level < 40) | (level > 215)
    blank = (most > 4) & (contrast < np.where(extreme, 0.25, 0.08) * most)
    blank &= cells.live.mean(axis=1) > LEAST_LIVE
    found: list[tuple[range, int]] = []
    for begin, end in np.flatnonzero(np.diff(blank, prepend=False, append=False)).reshape(-1, 2):
        if found and begin < found[-1][0].stop:
            continue
        if begin == 0 or (end == count and end - begin < _FADE):
            continue  # A video that fades in or out is still one shot.
        end = min(end, begin + _FADE)
        low = contrast[begin:end]
        bottom = begin + int(np.argmax(low <= low.min() + 0.02 * most[begin]))
        before = bottom - _climb(level[bottom::-1])
        after = end - 1 + _climb(level[end - 1 :])
        live = cells.live[bottom]
        if low.min() > 0.3 * contrast[before] or abs(level[bottom] - level[before]) < 10:
            continue  # A pan to the sky or a wall loses contrast without fading.
        faded = bottom - before > 2 and low.min() < 0.1 * contrast[before]
        fades = faded and _dims(cells, before, bottom)
        if fades or (
            low.min() < 0.3 * contrast[after]
            and cells.palettes_differ(before, after, live)
            and cells.is_new(before, after, live)
        ):
            found.append((range(before + 1, after + 1), int(bottom)))
    blank &= contrast < 0.08 * most
    for span, _ in found:
        blank[span.start : span.stop - 1] = True
    return found, blank


def flashes(records: NDArray[Any]) -> Mask:
    """The frames of each short run that is much brighter or darker than those on both sides."""
    level = records["colours"].mean(axis=(1, 2, 3), dtype=np.float32)[:, None]
    window = np.ones((2 * (LOOK_AHEAD // 2) + 1, 1), np.uint8)
    marked = np.zeros(len(level), bool)
    for operation in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
        marked |= cv2.morphologyEx(level, operation, window)[:, 0] > _FLASH
    # A short shot is no flash.
    marked[np.convolve(records["cut"], np.ones(LOOK_AHEAD))[: len(level)] > 0] = False
    return marked


def _robust_contrast(cells: Cells) -> tuple[Floats, Floats]:
    """The spread of the live cells' brightness, which a caption hardly sways, and its median."""
    ordered = np.sort(np.where(cells.live, cells.colours.mean(axis=1), np.inf), axis=1)
    places = np.outer(np.maximum(cells.live.sum(axis=1) - 1, 0), [0.25, 0.5, 0.75]).astype(int)
    low, median, high = np.nan_to_num(np.take_along_axis(ordered, places, 1), posinf=0).T
    return high - low, median


def _climb(level: Floats) -> int:
    """Steps from a blank frame, which comes first, until the picture has come back."""
    distance = np.abs(level[: _FADE + 1] - level[0])
    return int(np.argmax(distance >= 0.8 * distance.max()))


def _dims(cells: Cells, before: int, bottom: int) -> bool:
    """Whether the picture goes evenly and all over, unlike one that something comes to cover."""
    pictures = cells.colours[[before, (before + bottom) // 2, bottom]].mean(axis=1)
    full, half, _ = pictures[:, cells.live[bottom]] - pictures[2, cells.live[bottom]]
    share = np.abs(half).mean() / (np.abs(full).mean() + 1e-3)
    return bool(0.15 < share < 0.9 and np.std(half) < 1.5 * share * np.std(full) + 1)
