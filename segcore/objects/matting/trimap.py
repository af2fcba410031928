"""Pixels that are surely foreground, surely background, or unknown."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs, Mask
from segcore._util.kernels import kernel

BACKGROUND, UNKNOWN, FOREGROUND = 0, 128, 255
INNER, OUTER = 10, 20
"""How far the unknown band reaches into a mask and out of it, at 854×480."""

_FAR = 32767

Slices = tuple[slice, slice]
"""Rows and columns of a frame."""


def edge_scale(shape: tuple[int, ...]) -> float:
    """A factor on distances that are given for 854×480, since hair and blur grow with the frame."""
    return float(max(1.0, (shape[0] * shape[1] / (854 * 480)) ** 0.5))


def window_round(pixels: Bytes, margin: int) -> Slices:
    """The rectangle that holds all that is not 0, and a margin."""
    left, top, width, height = cv2.boundingRect(pixels)
    return (
        slice(max(top - margin, 0), top + height + margin),
        slice(max(left - margin, 0), left + width + margin),
    )


def outline(alpha: Bytes) -> Bytes:
    """Not 0 where an (H, W) matte changes."""
    return np.asarray(cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))


def depth_in(mask: Mask) -> Floats:
    """(H, W) distances to the mask's outline: positive inside, negative outside."""
    inside, outside = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) for side in (mask, ~mask)
    )
    depth = (inside - outside).clip(-_FAR, _FAR)  # Without an outline, they are the largest float.
    return np.asarray(depth + np.where(mask, np.float32(-0.5), np.float32(0.5)))


def trimap_of(depth: Floats, scale: float) -> Bytes:
    """Unknown near the outline, but for the middle of thin parts and gaps, and the border."""
    trimap = np.full(depth.shape, UNKNOWN, np.uint8)
    for side, band, around in ((FOREGROUND, INNER, 13), (BACKGROUND, -OUTER, 16)):
        steps = cv2.multiply(depth, 255 / (band * scale), dtype=cv2.CV_8U)
        deepest = cv2.dilate(steps, np.ones((2 * round(around * scale) + 1,) * 2, np.uint8))
        trimap[(steps == deepest) & (steps > 0)] = side
        # What runs out of the picture could not be sampled anywhere else.
        for border in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
            trimap[border][steps[border] > 80] = side
    return trimap


def nearest(trimap: Bytes, unknown: Longs, side: int) -> Ints:
    """(H, W) flat indices of the nearest pixel of one side, through unknown pixels; else -1.

    `unknown` holds the flat indices of those, rising.
    """
    found = np.empty(trimap.shape, np.int32)
    _nearest(trimap, unknown, side, found)
    return found


@kernel
def _nearest(trimap: Bytes, unknown: Longs, side: int, found: Ints) -> None:
    """Sweeps down, up and down, each pixel taking the best of what its neighbours have found."""
    height, width = trimap.shape
    # Steps to the nearest pixel so far, with a border all round, so that no look needs a check.
    steps = np.full((height + 2, width + 2, 2), _FAR, np.int16)
    for y in range(height):
        for x in range(width):
            found[y, x] = y * width + x if trimap[y, x] == side else -1
            if trimap[y, x] == side:
                steps[y + 1, x + 1, 0] = steps[y + 1, x + 1, 1] = 0
    rows = unknown // width
    columns = unknown - rows * width
    for way in (1, -1, 1):
        for turn in range(len(unknown)):
            n = turn if way > 0 else len(unknown) - 1 - turn
            y, x = rows[n] + 1, columns[n] + 1
            down, right = np.int64(steps[y, x, 0]), np.int64(steps[y, x, 1])
            least = down * down + right * right
            for dy, dx in ((0, -way), (-way, -1), (-way, 0), (-way, 1)):
                v, u = steps[y + dy, x + dx, 0] + dy, steps[y + dy, x + dx, 1] + dx
                if v * v + u * u < least and v - dy != _FAR:
                    down, right, least = v, u, v * v + u * u
            steps[y, x, 0], steps[y, x, 1] = down, right
    for n in range(len(unknown)):
        down, right = steps[rows[n] + 1, columns[n] + 1, 0], steps[rows[n] + 1, columns[n] + 1, 1]
        if down != _FAR:
            found[rows[n], columns[n]] = unknown[n] + down * width + right
