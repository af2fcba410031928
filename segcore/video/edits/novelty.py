"""How little of one thumbnail is found in another, whatever the light, and where to look for it."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import cast

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Mask

SMALL = (64, 48)
"""The size at which pictures are compared."""

FLAT = 1.0
"""A picture with less detail than this, in grey levels, is blank."""

Box = tuple[slice, slice]
"""Rows and columns."""

WHOLE: Box = (slice(None), slice(None))

_BLOCK = 16
_REACH = 10  # Pixels that a block may move.
_NEW_BLANK = 12.0  # The change in grey levels that sets a blank picture apart from another.
_UNCHANGED = 3  # Grey levels by which coding noise may change a pixel of a thumbnail.
_LEAST_AREA = 0.18  # The share of the frame that a picture within bars takes at least.


def change(before: Bytes, after: Bytes) -> float:
    """Mean absolute difference."""
    return cv2.norm(before, after, cv2.NORM_L1) / before.size


def grey(thumb: Bytes) -> Bytes:
    """The plain mean of the channels: under blue light, luma would leave little to see."""
    return thumb if thumb.ndim == 2 else cast(Bytes, cv2.transform(thumb, np.full((1, 3), 1 / 3)))


def detail(thumb: Bytes) -> tuple[Floats, float]:
    """Fine structure at an even contrast, which light hardly changes, and its raw amount."""
    level = grey(thumb).astype(np.float32)
    fine = cv2.GaussianBlur(level, (3, 3), 0.6) - cv2.blur(level, (7, 7))
    amount = float(cv2.meanStdDev(fine)[1][0, 0])
    contrast = cv2.blur(np.abs(fine), (7, 7)) + np.float32(0.3 * amount + 0.1)
    return np.asarray(fine / contrast, np.float32), amount


def moving_part(before: Bytes, after: Bytes, beside: Sequence[tuple[Bytes, Bytes]]) -> Box:
    """The picture within any bars, frame or banner that two thumbnails share.

    That is a rectangle which changes throughout while all around it stays, also in the steps
    `beside` this one. A figure that jumps does not fill its rectangle. A sign that appears in a
    scene does, but does not move itself, or leaves the scene moving around it.
    """
    changed = _changed(before, after)
    rows = _longest_run(changed.mean(axis=1))
    columns = _longest_run(changed[rows].mean(axis=0))
    inside = changed[rows, columns]
    if not _LEAST_AREA <= inside.size / changed.size < 0.95 or inside.mean() < 0.75:
        return WHOLE
    outside = np.ones_like(changed)
    outside[
        max(rows.start - 1, 0) : rows.stop + 1, max(columns.start - 1, 0) : columns.stop + 1
    ] = 0
    if outside.any() and inside.size / changed.size < 0.6:
        steps = [_changed(*step) for step in beside] or [np.zeros_like(changed)]
        if np.median([step[outside].mean() for step in steps]) > 0.03:
            return WHOLE
        level = grey(before)
        flat = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, np.ones((3, 3))) <= _UNCHANGED
        moves = np.median([step[rows, columns].mean() for step in steps]) > 0.1
        if flat[outside].mean() < 0.6 and not moves:
            return WHOLE
    # The outermost line mixes bar and picture.
    return slice(rows.start + 1, rows.stop - 1), slice(columns.start + 1, columns.stop - 1)


def cropped(thumb: Bytes, box: Box) -> Bytes:
    """That part, no larger than SMALL."""
    part = thumb[box]
    size = min(SMALL[0], part.shape[1]), min(SMALL[1], part.shape[0])
    return cast(Bytes, cv2.resize(part, size, interpolation=cv2.INTER_AREA))


def novelty(before: Bytes, after: Bytes) -> float:
    """From 0, the same scene, to 1. Unrelated scenes give 0.5 to 0.7."""
    (old, old_amount), (new, new_amount) = detail(before), detail(after)
    if min(old_amount, new_amount) < FLAT:
        return float(change(before, after) > _NEW_BLANK)
    changed = _changed(before, after)
    if changed.mean() < 0.7 and _same_colours(before, after, changed):
        return 0.0
    return 1 - max(_block_match(old, new), _shifted_match(old, new))


def _changed(before: Bytes, after: Bytes) -> Mask:
    difference = cv2.absdiff(before, after)
    if difference.ndim == 3:
        first, second, third = cv2.split(difference)
        difference = cv2.max(cv2.max(first, second), third)
    return np.asarray(difference > _UNCHANGED)


def _longest_run(shares: Floats) -> slice:
    """Of lines in which at least half as much changes as in any. One line does not end a run."""
    busy = np.convolve(shares >= 0.5 * shares.max(), [1, 1, 1], "same") >= 2
    edges = np.flatnonzero(np.diff(busy, prepend=False, append=False)).reshape(-1, 2)
    start, stop = max(edges.tolist(), key=lambda run: run[1] - run[0], default=(0, len(shares)))
    return slice(start, stop)


def _same_colours(before: Bytes, after: Bytes, changed: Mask) -> bool:
    """Whether what changed has only traded places, as when a drawn figure takes a new pose."""
    channels = list(range(before.shape[2] if before.ndim == 3 else 1))
    bins, ranges = [8] * len(channels), [0, 256] * len(channels)
    old, new = (
        cv2.calcHist([thumb], channels, changed.view(np.uint8), bins, ranges)
        for thumb in (before, after)
    )
    return bool(np.minimum(old, new).sum() >= 0.75 * changed.sum())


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
    return found / max(total, 1e-6)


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
