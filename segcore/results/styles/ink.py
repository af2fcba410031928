"""Anti-aliased fills and lines."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs, Real
from segcore._util.kernels import kernel
from segcore._util.lanes import (
    LANES,
    RAMP,
    Lanes,
    load,
    maximum,
    minimum,
    square_root,
    store,
    where,
    whole,
)
from segcore.results.styles.borders import OUTSIDE, Borders
from segcore.results.styles.curves import Curves
from segcore.results.styles.rasters import packed, unpacked


def fill(index: Ints, palette: Bytes) -> Bytes:
    """Paint (H, W) places in an (N, 3) palette as an (H, W, 3) picture."""
    return unpacked(_filled(index, palette), index.shape)


def fill_to_curves(index: Ints, palette: Bytes, borders: Borders, band: float) -> Bytes:
    """Like `fill`, with the edges moved on to smoothed borders at most `band` pixels off."""
    words, (height, width) = _filled(index, palette), index.shape
    places = np.concatenate([index.ravel(), np.zeros(LANES, np.int32)])
    nearest = np.full(len(words), band**2, np.float32)
    curves = borders.points, borders.starts, borders.sides, max(2, round(1.5 * band))
    _refill(*curves, band, height, width, places, palette.astype(np.float32), nearest, words)
    return unpacked(words, index.shape)


def _filled(index: Ints, palette: Bytes) -> Ints:
    """A word for each pixel, and room for the last row's lanes."""
    if index.min() < 0 or index.max() >= len(palette):
        raise ValueError(f"the index points outside a palette of {len(palette)}")
    words = np.empty(index.size + LANES, np.int32)
    words[index.size :] = 0
    _fill(index.ravel(), packed(palette), words)
    return words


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
    height, width = shape[:2]
    cover = np.zeros(height * width + LANES, np.float32)
    for each in lines:
        step = max(2, round(float(each.widths.max(initial=0)) / 2))
        curves = each.curves.points, each.curves.starts, step
        _stroke(*curves, each.widths, each.opacities, height, width, cover)
    return np.asarray(
        cv2.convertScaleAbs(cover[:-LANES].reshape(height, width), alpha=255), np.uint8
    )


def lay_ink(picture: Bytes, cover: Bytes, ink: Bytes, tinted: bool = False) -> None:
    """Blend a (3,) colour into an (H, W, 3) picture, by its (H, W) `coverage`.

    If `tinted`, faint ink deepens the colour under it instead of greying it, and none lightens it.
    """
    _blend(cover.ravel(), ink.astype(np.float32), tinted, picture.reshape(-1))


@kernel
def _fill(index: Ints, palette: Ints, words: Ints) -> None:
    for pixel in range(len(index)):
        words[pixel] = palette[np.uint32(index[pixel])]


@kernel
def _span(a: float, b: float, reach: float, size: int) -> tuple[int, int]:
    """The pixels along one axis whose centres can lie within `reach` of a segment."""
    return max(int(min(a, b) - reach + 0.5), 0), min(int(max(a, b) + reach + 0.5), size)


@kernel
def _project(x: Lanes, y: float, dx: float, dy: float) -> tuple[Lanes, Lanes]:
    """How far along the segment from 0 to (dx, dy) points are, and their squared distances."""
    t = minimum(maximum((x * dx + y * dy) * (1 / (dx * dx + dy * dy + 1e-9)), 0), 1)
    across, down = x - t * dx, y - t * dy
    return t, across * across + down * down


@kernel
def _refill(
    points: Floats,
    starts: Longs,
    sides: Ints,
    step: int,
    band: float,
    height: int,
    width: int,
    index: Ints,
    palette: Floats,
    nearest: Floats,
    words: Ints,
) -> None:
    """The last arrays but the palette are flat, with room for the last row's lanes."""
    lanes = load(RAMP, 0)
    for border in range(len(sides)):
        left, right, last = sides[border, 0], sides[border, 1], starts[border + 1] - 1
        if OUTSIDE in (left, right):
            continue
        red, green, blue = palette[right, 0], palette[right, 1], palette[right, 2]
        redder, greener = palette[left, 0] - red, palette[left, 1] - green
        bluer = palette[left, 2] - blue
        for a in range(starts[border], last, step):
            b = min(a + step, last)
            ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
            top, bottom = _span(ay, by, band, height)
            west, east = _span(ax, bx, band, width)
            for x in range(west, east, LANES):
                across = lanes + (x + 0.5 - ax)
                for y in range(top, bottom):
                    at, down = y * width + x, y + 0.5 - ay
                    _, squared = _project(across, down, bx - ax, by - ay)
                    own, best = load(index, at), load(nearest, at)
                    taken = (squared < best) & ((own == left) | (own == right)) & (lanes < east - x)
                    share = minimum(0.5 + square_root(squared), 1)
                    share = where(across * (by - ay) < down * (bx - ax), 1 - share, share)
                    word = whole(share * redder + (red + 0.5))
                    word += 256 * whole(share * greener + (green + 0.5))
                    word += 65536 * whole(share * bluer + (blue + 0.5))
                    store(nearest, at, where(taken, squared, best))
                    store(words, at, where(taken, word, load(words, at)))


@kernel
def _stroke(
    points: Floats,
    starts: Longs,
    step: int,
    widths: Floats,
    opacities: Floats,
    height: int,
    width: int,
    cover: Floats,
) -> None:
    """`cover` is flat, with room for the last row's lanes."""
    lanes = load(RAMP, 0)
    for curve in range(len(starts) - 1):
        last = starts[curve + 1] - 1
        for a in range(starts[curve], last, step):
            b = min(a + step, last)
            widest = max(widths[a], widths[b])
            if widest < 0.02:
                continue
            reach = max(widest, 1.0) / 2 + 0.5
            ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
            thick, thicker = widths[a], widths[b] - widths[a]
            dark, darker = opacities[a], opacities[b] - opacities[a]
            top, bottom = _span(ay, by, reach, height)
            west, east = _span(ax, bx, reach, width)
            for x in range(west, east, LANES):
                across = lanes + (x + 0.5 - ax)
                for y in range(top, bottom):
                    t, squared = _project(across, y + 0.5 - ay, bx - ax, by - ay)
                    here = thick + t * thicker
                    inside = minimum(maximum(here, 1) * 0.5 + 0.5 - square_root(squared), 1)
                    ink = where(
                        lanes < east - x, inside * (dark + t * darker) * minimum(here, 1), 0
                    )
                    store(cover, y * width + x, maximum(ink, load(cover, y * width + x)))


@kernel
def _blend(cover: Bytes, ink: Floats, tinted: bool, picture: Bytes) -> None:
    red, green, blue = ink[0], ink[1], ink[2]
    for pixel in range(len(cover)):
        share = np.float32(cover[pixel]) * np.float32(1 / 255)
        picture[3 * pixel] = _inked(np.float32(picture[3 * pixel]), red, share, tinted)
        picture[3 * pixel + 1] = _inked(np.float32(picture[3 * pixel + 1]), green, share, tinted)
        picture[3 * pixel + 2] = _inked(np.float32(picture[3 * pixel + 2]), blue, share, tinted)


@kernel
def _inked(under: Real, ink: Real, share: Real, tinted: bool) -> np.int32:
    deeper = under * under * np.float32(1 / 320)
    colour = min(deeper + share * (ink - deeper), under) if tinted else ink
    return np.int32(under + (colour - under) * share + np.float32(0.5))
