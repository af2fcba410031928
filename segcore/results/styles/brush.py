"""Lay curved, bristled strokes on a canvas."""

from functools import cache

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Mask
from segcore._util.kernels import kernel
from segcore._util.lanes import LANES, RAMP, Lanes, bits, filled, load, store, take, where, whole

_ALONG, _ACROSS, _BRUSHES = 48, 32, 16


def lay_strokes(
    canvas: Bytes, strokes: Floats, colours: Floats, index: Ints, joined: Mask
) -> Floats:
    """Paint on an (H, W, 3) canvas, and return the (H, W) thickness of the paint.

    A stroke's row is x, y, the unit vector of its direction, half its length, half its width, its
    curvature, its opacity, and a number from 0 to 1 that chooses the brush. It covers a pixel only
    if joined[a, b] for the regions, in the (H, W) index, of its centre and of that pixel.
    """
    if index.shape != canvas.shape[:2] or index.max() >= len(joined):
        raise ValueError(f"index {index.shape} does not fit canvas {canvas.shape} and `joined`")
    paint = np.zeros((4, index.size + LANES), np.float32)
    planes = paint[:, : index.size].reshape(4, *index.shape)
    for plane, channel in zip(planes, cv2.split(canvas), strict=False):
        plane[:] = channel
    places = np.concatenate([index.ravel(), np.zeros(LANES, np.int32)])
    brushes, (height, width) = _brushes().ravel(), index.shape
    _lay(strokes, colours, brushes, height, width, places, joined.astype(np.float32), paint)
    canvas[:] = cv2.merge([cv2.convertScaleAbs(plane) for plane in planes[:3]])
    return np.asarray(planes[3], np.float32)


@cache
def _brushes() -> Floats:
    """(brush, along, across) the spots of each kind of stroke, each as one number to look up.

    Its whole part is how much paint the spot has, up to 255, and the rest is half its thickness.
    """
    random = np.random.default_rng(0)
    u, v = np.meshgrid(np.linspace(-1, 1, _ALONG), np.linspace(-1, 1, _ACROSS), indexing="ij")
    brushes = []
    for _ in range(_BRUSHES):
        bristles, reach = (
            np.interp(v, np.linspace(-1, 1, 11), random.uniform(-1, 1, 11)) for _ in range(2)
        )
        outline = (1 - np.abs(u) ** 4) ** 0.5 * (0.9 - 0.1 * u)
        dry = ((0.85 + 0.15 * reach - u) * 3.5).clip(0, 1)  # The brush runs dry in streaks.
        cover = ((outline - np.abs(v)) * 7).clip(0, 1) * dry
        brushes.append(np.rint(255 * cover) + (0.7 - 0.3 * u + 0.35 * bristles) / 2)
    return np.array(brushes, np.float32)


@kernel
def _lay(
    strokes: Floats,
    colours: Floats,
    brushes: Floats,
    height: int,
    width: int,
    index: Ints,
    joined: Floats,
    paint: Floats,
) -> None:
    """`brushes`, `index` and the four planes of `paint` are flat, with room for the last lanes."""
    half, lanes, plane = np.float32(0.5), load(RAMP, 0), paint.shape[1]
    for number in range(len(strokes)):
        x, y, dx, dy, length, breadth, bend, opacity, choice = strokes[number]
        brush = min(int(choice * _BRUSHES), _BRUSHES - 1) * _ALONG * _ACROSS
        own = index[min(max(int(y), 0), height - 1) * width + min(max(int(x), 0), width - 1)]
        red, green, blue = colours[number]
        per_u, per_v = np.float32(_ALONG / 2) / length, np.float32(_ACROSS / 2) / breadth
        sag = half * bend * length * length
        low, high = min(sag, 0) - breadth, max(sag, 0) + breadth
        reach = abs(dy) * length + abs(dx) * max(-low, high)
        relief = np.float32(2 * min(breadth, 5))
        over_x, over_y = 1 / (dx + np.float32(1e-6)), 1 / (dy + np.float32(1e-6))
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, height)):
            down = np.float32(row) + half - y
            a, b = (-length - down * dy) * over_x, (length - down * dy) * over_x
            c, d = (down * dx - low) * over_y, (down * dx - high) * over_y
            west = max(min(a, b), min(c, d), -x) + x
            east = min(max(a, b), max(c, d), width - x) + x
            end = min(int(max(east + 1, 0)), width)
            for column in range(int(min(west, width)), end, LANES):
                right = lanes + (np.float32(column) + half - x)
                u = right * dx + down * dy
                v = down * dx - right * dy - half * bend * u * u
                i, j = u * per_u + _ALONG / 2, v * per_v + _ACROSS / 2
                inside = (i > 0) & (i < _ALONG) & (j > 0) & (j < _ACROSS) & (lanes < end - column)
                spot = take(brushes, brush, where(inside, whole(i) * _ACROSS + whole(j), 0))
                cover, at = whole(spot), row * width + column
                share = where(inside, cover * (opacity * np.float32(1 / 255)), 0)
                regions = load(index, at)
                if bits(inside & (regions != own)):
                    share *= take(joined, own * len(joined), regions)
                _mix(paint, at, filled(red), share)
                _mix(paint, at + plane, filled(green), share)
                _mix(paint, at + 2 * plane, filled(blue), share)
                _mix(paint, at + 3 * plane, (spot - cover) * relief, share)


@kernel
def _mix(paint: Floats, at: int, laid: Lanes, share: Lanes) -> None:
    under = load(paint, at)
    store(paint, at, under + share * (laid - under))
