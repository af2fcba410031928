"""Pixels that are surely foreground, surely background, or unknown."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs, Mask
from segcore._util.kernels import kernel

BACKGROUND, UNKNOWN, FOREGROUND = 0, 128, 255
INNER, OUTER = 10, 20
"""How far the unknown band reaches into a mask and out of it, at 854×480."""

Window = tuple[slice, slice]
"""Rows and columns of a frame."""


def edge_scale(shape: tuple[int, ...]) -> float:
    """A factor on distances that are given for 854×480, since hair and blur grow with the frame."""
    return float(max(1.0, (shape[0] * shape[1] / (854 * 480)) ** 0.5))


def window_round(pixels: Bytes, margin: int) -> Window:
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
    return np.asarray(inside - outside + np.where(mask, np.float32(-0.5), np.float32(0.5)))


def trimap_of(depth: Floats, scale: float) -> Bytes:
    """Unknown near the outline, but for the middle of thin parts and of narrow gaps."""
    trimap = np.full(depth.shape, UNKNOWN, np.uint8)
    for side, band, around in ((FOREGROUND, INNER, 13), (BACKGROUND, -OUTER, 16)):
        steps = cv2.multiply(depth, 255 / (band * scale), dtype=cv2.CV_8U)
        deepest = cv2.dilate(steps, np.ones((2 * round(around * scale) + 1,) * 2, np.uint8))
        trimap[(steps == deepest) & (steps > 0)] = side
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
    for row in range(height):
        for column in range(width):
            found[row, column] = row * width + column if trimap[row, column] == side else -1
    rows = np.empty(trimap.shape, np.int16)  # Of what was found, to save a division for each look.
    for sweep in range(3):
        step = -1 if sweep == 1 else 1
        for turn in range(len(unknown)):
            y, x = divmod(unknown[turn if step > 0 else -1 - turn], width)
            least = 1 << 40
            for look in range(5):  # Itself, and the four neighbours that this sweep has passed.
                v, u = y + step * ((4 - look) // 3 - 1), x + step * ((4 - look) % 3 - 1)
                if 0 <= v < height and 0 <= u < width and found[v, u] >= 0:
                    place = found[v, u]
                    its_row = v if trimap[v, u] == side else rows[v, u]
                    distance = (its_row - y) ** 2 + (place - its_row * width - x) ** 2
                    if distance < least:
                        found[y, x], rows[y, x], least = place, its_row, distance
