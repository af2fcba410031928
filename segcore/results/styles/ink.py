"""Anti-aliased fills and lines."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore.results.styles.borders import OUTSIDE, Borders
from segcore.results.styles.curves import Curves


def fill(index: Ints, palette: Bytes) -> Bytes:
    """Paint (H, W) places in an (N, 3) palette as an (H, W, 3) picture."""
    if index.min() < 0 or index.max() >= len(palette):
        raise ValueError(f"the index points outside a palette of {len(palette)}")
    picture = np.empty((*index.shape, 3), np.uint8)
    _fill(index.ravel(), palette, picture.reshape(-1))
    return picture


def fill_to_curves(
    picture: Bytes, index: Ints, palette: Bytes, borders: Borders, band: float
) -> None:
    """Move the edges of a picture from `fill` on to smoothed borders at most `band` pixels off."""
    nearest = np.full(index.shape, band**2, np.float32)
    step = max(2, round(1.5 * band))
    _refill(
        borders.points, borders.starts, borders.sides, step, band, index, palette, nearest, picture
    )


@dataclass(frozen=True)
class Lines:
    """Curves with a width in pixels and an opacity, each (N,), at every point."""

    curves: Curves
    widths: Floats
    opacities: Floats


def coverage(lines: Iterable[Lines], shape: tuple[int, ...]) -> Bytes:
    """(H, W) how much ink each pixel has, from 0 to 255.

    A line thinner than a pixel is drawn fainter instead, so it can fade out without breaking up.
    """
    cover = np.zeros(shape[:2], np.uint8)
    for each in lines:
        step = max(2, round(float(each.widths.max(initial=0)) / 2))
        _stroke(each.curves.points, each.curves.starts, step, each.widths, each.opacities, cover)
    return cover


def lay_ink(picture: Bytes, cover: Bytes, ink: Bytes, tinted: bool = False) -> None:
    """Blend a (3,) colour into an (H, W, 3) picture, by its (H, W) `coverage`.

    If `tinted`, faint ink deepens the colour under it instead of greying it, and none lightens it.
    """
    _blend(cover.ravel(), ink.astype(np.float32), tinted, picture.reshape(-1))


@kernel
def _fill(index: Ints, palette: Bytes, picture: Bytes) -> None:
    for pixel in range(len(index)):
        for channel in range(3):
            picture[3 * pixel + channel] = palette[index[pixel], channel]


@kernel
def _span(a: float, b: float, reach: float, size: int) -> tuple[int, int]:
    """The pixels along one axis whose centres can lie within `reach` of a segment."""
    return max(int(min(a, b) - reach + 0.5), 0), min(int(max(a, b) + reach + 0.5), size)


@kernel
def _project(x: float, y: float, dx: float, dy: float) -> tuple[float, float]:
    """How far along the segment from 0 to (dx, dy) a point is, and its squared distance."""
    t = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
    return t, (x - t * dx) ** 2 + (y - t * dy) ** 2


@kernel
def _refill(
    points: Floats,
    starts: Longs,
    sides: Ints,
    step: int,
    band: float,
    index: Ints,
    palette: Bytes,
    nearest: Floats,
    picture: Bytes,
) -> None:
    for border in range(len(sides)):
        left, right, last = sides[border, 0], sides[border, 1], starts[border + 1] - 1
        if OUTSIDE in (left, right):
            continue
        for a in range(starts[border], last, step):
            b = min(a + step, last)
            ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
            top, bottom = _span(ay, by, band, index.shape[0])
            west, east = _span(ax, bx, band, index.shape[1])
            for y in range(top, bottom):
                for x in range(west, east):
                    _, squared = _project(x + 0.5 - ax, y + 0.5 - ay, bx - ax, by - ay)
                    if squared >= nearest[y, x] or (index[y, x] != left and index[y, x] != right):
                        continue
                    nearest[y, x] = squared
                    share = min(0.5 + np.sqrt(squared), 1.0)
                    if (x + 0.5 - ax) * (by - ay) < (y + 0.5 - ay) * (bx - ax):
                        share = 1 - share
                    for c in range(3):
                        mixed = share * palette[left, c] + (1 - share) * palette[right, c]
                        picture[y, x, c] = int(mixed + 0.5)


@kernel
def _stroke(
    points: Floats, starts: Longs, step: int, widths: Floats, opacities: Floats, cover: Bytes
) -> None:
    for curve in range(len(starts) - 1):
        last = starts[curve + 1] - 1
        for a in range(starts[curve], last, step):
            b = min(a + step, last)
            widest = max(widths[a], widths[b])
            if widest < 0.02:
                continue
            reach = max(widest, 1.0) / 2 + 0.5
            ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
            top, bottom = _span(ay, by, reach, cover.shape[0])
            west, east = _span(ax, bx, reach, cover.shape[1])
            for y in range(top, bottom):
                for x in range(west, east):
                    t, squared = _project(x + 0.5 - ax, y + 0.5 - ay, bx - ax, by - ay)
                    width = widths[a] + t * (widths[b] - widths[a])
                    inside = min(max(max(width, 1.0) / 2 + 0.5 - np.sqrt(squared), 0.0), 1.0)
                    opacity = (opacities[a] + t * (opacities[b] - opacities[a])) * min(width, 1.0)
                    cover[y, x] = max(cover[y, x], int(255 * inside * opacity))


@kernel
def _blend(cover: Bytes, ink: Floats, tinted: bool, picture: Bytes) -> None:
    for pixel in range(len(cover)):
        if cover[pixel]:
            share = cover[pixel] / 255
            for c in range(3):
                under = picture[3 * pixel + c]
                colour = float(ink[c])
                if tinted:
                    colour = min(colour + (1 - share) * (under * (under / 320) - colour), under)
                picture[3 * pixel + c] = int(under + (colour - under) * share + 0.5)
