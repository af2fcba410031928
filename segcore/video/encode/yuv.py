"""RGB pictures and painted labels in H.264's own layout: limited-range BT.709, 4:2:0."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Ints
from segcore._util.kernels import kernel

# Rows give Y, Cb and Cr from R, G and B, in units of 1 / 65536.
_FROM_RGB = np.array([[11966, 40254, 4064], [-6596, -22188, 28784], [28784, -26145, -2639]])
_OFFSETS = np.array([16, 128, 128])
_AROUND = np.ones((3, 3), np.uint8)


def paint_table(colours: Bytes) -> Bytes:
    """(N, 3) RGB colours by id, as the (N, 3) YCbCr table that `painted_yuv` takes."""
    return np.asarray(np.rint(colours @ _FROM_RGB.T / 65536 + _OFFSETS), np.uint8)


def painted_yuv(labels: Ints, table: Bytes, guide: Bytes | None = None) -> Bytes:
    """(H, W) ids in their colours, as (3H / 2, W) planes. Odd sides repeat their last pixel.

    A pixel beside an outline takes the brightness of the (H, W, 3) RGB `guide`, kept between those
    of the regions that meet there. Outlines then move by fractions of a pixel and do not crawl.
    """
    labels = _even(np.ascontiguousarray(labels, np.int32))
    if labels.view(np.uint32).max() >= len(table):
        raise ValueError(f"ids must lie in [0, {len(table)}); got {labels.min()} to {labels.max()}")
    frame, luma, chroma = _planes(*labels.shape)
    _paint(labels.view(np.uint32), np.ascontiguousarray(table), luma, chroma)
    if guide is not None:
        rgb = _even(np.ascontiguousarray(guide))
        if rgb.shape != (*luma.shape, 3):
            raise ValueError(f"need a guide of shape {(*luma.shape, 3)}; got {rgb.shape}")
        seen = np.empty_like(luma)
        _luma(rgb.reshape(len(rgb), -1), seen)
        np.minimum(np.maximum(seen, cv2.erode(luma, _AROUND)), cv2.dilate(luma, _AROUND), out=luma)
    return frame


def rgb_yuv(rgb: Bytes) -> Bytes:
    """An (H, W, 3) picture as (3H / 2, W) planes. Odd sides repeat their last pixel."""
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise ValueError(f"need (H, W, 3) uint8; got {rgb.shape} {rgb.dtype}")
    rgb = _even(np.ascontiguousarray(rgb))
    frame, luma, chroma = _planes(*rgb.shape[:2])
    _luma(rgb.reshape(len(rgb), -1), luma)
    _chroma(rgb.reshape(len(rgb), -1), chroma)
    return frame


def _even(picture: NDArray[Any]) -> NDArray[Any]:
    padding = [(0, side % 2 if axis < 2 else 0) for axis, side in enumerate(picture.shape)]
    return np.pad(picture, padding, mode="edge") if np.any(padding) else picture


def _planes(height: int, width: int) -> tuple[Bytes, Bytes, Bytes]:
    """One buffer, and its views as (H, W) luma and (2, H / 2, W / 2) chroma."""
    frame = np.empty((height * 3 // 2, width), np.uint8)
    return frame, frame[:height], frame[height:].reshape(2, height // 2, width // 2)


@kernel
def _paint(labels: NDArray[Any], table: Bytes, luma: Bytes, chroma: Bytes) -> None:
    for y in range(chroma.shape[1]):
        top, bottom = labels[2 * y], labels[2 * y + 1]
        upper, lower = luma[2 * y], luma[2 * y + 1]
        for x in range(chroma.shape[2]):
            a, b, c, d = top[2 * x], top[2 * x + 1], bottom[2 * x], bottom[2 * x + 1]
            if (a ^ b) | (a ^ c) | (a ^ d) == 0:
                upper[2 * x] = upper[2 * x + 1] = lower[2 * x] = lower[2 * x + 1] = table[a, 0]
                chroma[0, y, x], chroma[1, y, x] = table[a, 1], table[a, 2]
                continue
            upper[2 * x], upper[2 * x + 1] = table[a, 0], table[b, 0]
            lower[2 * x], lower[2 * x + 1] = table[c, 0], table[d, 0]
            for k in (1, 2):
                total = np.int32(table[a, k]) + table[b, k] + table[c, k] + table[d, k]
                chroma[k - 1, y, x] = (total + 2) >> 2


@kernel
def _luma(rows: Bytes, luma: Bytes) -> None:
    # Flat rows and 32-bit sums let these loops vectorise: libswscale takes several times as long.
    whole = np.int32
    for y in range(luma.shape[0]):
        row, out = rows[y], luma[y]
        for x in range(luma.shape[1]):
            r, g, b = whole(row[3 * x]), whole(row[3 * x + 1]), whole(row[3 * x + 2])
            total = _FROM_RGB[0, 0] * r + _FROM_RGB[0, 1] * g + _FROM_RGB[0, 2] * b
            out[x] = whole(total + (16 << 16) + (1 << 15)) >> 16


@kernel
def _chroma(rows: Bytes, chroma: Bytes) -> None:
    whole = np.int32
    for y in range(chroma.shape[1]):
        top, bottom, blue, red = rows[2 * y], rows[2 * y + 1], chroma[0, y], chroma[1, y]
        for x in range(chroma.shape[2]):
            i = 6 * x
            r = whole(top[i]) + top[i + 3] + bottom[i] + bottom[i + 3]
            g = whole(top[i + 1]) + top[i + 4] + bottom[i + 1] + bottom[i + 4]
            b = whole(top[i + 2]) + top[i + 5] + bottom[i + 2] + bottom[i + 5]
            centre = (128 << 18) + (1 << 17)
            cb = _FROM_RGB[1, 0] * r + _FROM_RGB[1, 1] * g + _FROM_RGB[1, 2] * b
            cr = _FROM_RGB[2, 0] * r + _FROM_RGB[2, 1] * g + _FROM_RGB[2, 2] * b
            blue[x], red[x] = whole(cb + centre) >> 18, whole(cr + centre) >> 18
