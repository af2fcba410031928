"""Lay curved, bristled strokes on a canvas."""

from functools import cache

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Mask
from segcore._util.kernels import kernel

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
    paint = cv2.cvtColor(canvas, cv2.COLOR_RGB2RGBA).astype(np.float32)
    paint[..., 3] = 0
    _lay(strokes, colours, _brushes().ravel(), index, joined, paint.reshape(-1))
    canvas[:] = cv2.cvtColor(cv2.convertScaleAbs(paint), cv2.COLOR_RGBA2RGB)
    return np.asarray(cv2.extractChannel(paint, 3), np.float32)


@cache
def _brushes() -> Floats:
    """(brush, along, across, 2): how much paint each spot of a stroke has, and its thickness."""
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
        brushes.append(np.dstack([cover, 0.7 - 0.3 * u + 0.35 * bristles]))
    return np.array(brushes, np.float32)


@kernel
def _lay(
    strokes: Floats, colours: Floats, brushes: Floats, index: Ints, joined: Mask, paint: Floats
) -> None:
    """`brushes` and `paint` are flat. Unsigned indices spare the test for negative ones."""
    height, width = index.shape
    along, across = np.float32(_ALONG), np.float32(_ACROSS)
    half = np.float32(0.5)
    for number in range(len(strokes)):
        x, y, dx, dy, length, breadth, bend, opacity, choice = strokes[number]
        brush = min(int(choice * _BRUSHES), _BRUSHES - 1) * _ALONG
        own = np.uint32(index[min(max(int(y), 0), height - 1), min(max(int(x), 0), width - 1)])
        red, green, blue = colours[number]
        per_u, per_v = np.float32(_ALONG / 2) / length, np.float32(_ACROSS / 2) / breadth
        sag = half * bend * length * length
        low, high = min(sag, 0) - breadth, max(sag, 0) + breadth
        reach = abs(dy) * length + abs(dx) * max(-low, high)
        relief = np.float32(min(breadth, 5))
        over_x, over_y = 1 / (dx + np.float32(1e-6)), 1 / (dy + np.float32(1e-6))
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, height)):
            down = np.float32(row) + half - y
            a, b = (-length - down * dy) * over_x, (length - down * dy) * over_x
            c, d = (down * dx - low) * over_y, (down * dx - high) * over_y
            west = max(min(a, b), min(c, d), -x) + x
            east = min(max(a, b), max(c, d), width - x) + x
            for column in range(int(min(west, width)), min(int(max(east + 1, 0)), width)):
                right = np.float32(column) + half - x
                u = right * dx + down * dy
                v = down * dx - right * dy - half * bend * u * u
                i, j = u * per_u + np.float32(_ALONG / 2), v * per_v + np.float32(_ACROSS / 2)
                if not ((i >= 0) & (i < along) & (j >= 0) & (j < across)):
                    continue
                spot = np.uint32(2 * ((brush + int(i)) * _ACROSS + int(j)))
                region = np.uint32(index[np.uint32(row), np.uint32(column)])
                share = brushes[spot] * opacity * np.float32(joined[own, region])
                at = np.uint64(4 * (row * width + column))
                laid = red, green, blue, brushes[spot + np.uint32(1)] * relief
                for c in range(4):
                    paint[at + np.uint64(c)] += share * (laid[c] - paint[at + np.uint64(c)])
