"""What the cartoon's lines and shading are drawn from: all the work that no control changes."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore.results.styles.curves import Curves
from segcore.results.styles.fills import Fills
from segcore.results.styles.filters import (
    edge_directions,
    flattened,
    small_features,
    smoothed_along,
    structure_tensor,
)
from segcore.results.styles.ink import Lines, coverage
from segcore.results.styles.palettes import vivid_picture
from segcore.results.styles.rasters import (
    blurred,
    gradients,
    halved,
    ramp,
    resized,
    sampled,
    scale_of,
    shrink_labels,
    size_of,
    working_size,
)
from segcore.results.styles.ridges import crest_heights, trace_ridges
from segcore.results.styles.steadying import Link, Linker

_PIXELS = 1280 * 720


@dataclass(frozen=True)
class Sketch:
    """One frame, measured."""

    fills: Fills
    contrast: Floats
    """Of each point of the fills' borders."""
    ridges: Curves
    """Every line that might be inked, in the frame's pixels."""
    evidence: Floats
    """(N, 3) for each of their points: the logarithm of its contrast, how textured the picture is
    there, and how near it is to a strong outline. The last two run from 0 to 1."""
    tones: list[Floats]
    """The picture with its texture flattened: planes of Y, Cr and Cb, at a working size."""
    texture: Floats
    """At a small size, from 0 to 1."""
    link: Link | None


class Sketcher:
    """Measures the frames of one shot, in order."""

    def __init__(self) -> None:
        self._linker = Linker()
        self._planes: list[Floats] = []

    def sketch(self, index: Ints, palette: Bytes, rgb: Bytes) -> Sketch:
        """From (H, W) places in an (N, 3) palette, and the (H, W, 3) source."""
        fills = Fills.of(index)
        contrast = fills.contrast(palette, rgb)
        size = working_size(size_of(rgb), _PIXELS)
        half, unit = halved(size), max(1.0, scale_of(size) ** 0.5)
        link = self._take_in(resized(rgb, size), unit)
        light, red, blue = self._planes
        texture = _texture(self._linker.grey, index, unit)
        outlined = _near_outlines(fills, contrast, half)
        hue_slopes = sum(cv2.magnitude(*gradients(plane)) for plane in (red, blue)) / 2

        across, down = gradients(light)
        tangents, steps = edge_directions(structure_tensor(across, down, 1.8 * unit), size)
        fine = smoothed_along(light, steps, 1.6 * unit)
        wide = blurred(fine, 1.45 * unit)
        valleys = cv2.divide(wide - fine, wide + 128, scale=255)
        valleys += resized(hue_slopes * outlined * np.float32(0.4), size)

        barriers = (cv2.magnitude(across, down) + resized(2 * hue_slopes, size)) / 34
        flat = blurred(flattened([fine], barriers, 10 * unit)[0], 0.7 * unit)
        detail = fine - flat + 0.8 * small_features(fine, unit)
        core = resized(8 * (1 + 4 * texture), size)
        flat += detail - cv2.min(cv2.max(detail, -core), core)
        barriers = 2 * resized(barriers, half)
        tones = [flat, *flattened([red, blue], barriers, 5 * unit)]

        ridges = trace_ridges(valleys, tangents, resized(0.45 + 1.1 * texture, size))
        strength = np.log(np.maximum(crest_heights(valleys, ridges, 1.5 * unit), 0.3))
        around = [sampled(f, _scaled(ridges, size, size_of(f)).points) for f in (texture, outlined)]
        evidence = ridges.averages(np.column_stack([strength, *around]), 3 * unit)
        ridges = _scaled(ridges.smoothed(2.2 * unit, 0.8 * unit), size, size_of(rgb))
        return Sketch(fills, contrast, ridges, evidence, tones, texture, link)

    def _take_in(self, rgb: Bytes, unit: float) -> Link | None:
        """Bring the planes of Y, Cr and Cb up to date, each averaged with its past."""
        grey, *hues = cv2.split(cv2.cvtColor(vivid_picture(rgb), cv2.COLOR_RGB2YCrCb))
        planes = [blurred(grey.astype(np.float32), 0.65 * unit)]
        planes += [resized(plane, halved(size_of(rgb))).astype(np.float32) for plane in hues]
        if link := self._linker.link(rgb):
            planes = list(map(link.averaged, planes, self._planes))
        self._planes = planes
        return link


def _scaled(curves: Curves, size: tuple[int, int], to: tuple[int, int]) -> Curves:
    return replace(curves, points=curves.points * np.divide(to, size, dtype=np.float32))


def _texture(grey: Bytes, index: Ints, unit: float) -> Floats:
    """1 where fine detail is everywhere, as in foliage or fabric, and 0 where it is sparse.

    Each pixel counts only up to a low limit, so that a few strong lines do not make a texture.
    """
    size, fine = halved(halved(size_of(grey))), blurred(grey.astype(np.float32), 0.7 * unit)
    busy = resized(cv2.min(cv2.absdiff(fine, blurred(fine, 1.4 * unit)), 2.0), size)
    regions = shrink_labels(index, size)
    means = np.bincount(regions.ravel(), busy.ravel()) / np.maximum(np.bincount(regions.ravel()), 1)
    side = (2 * round(4 * unit) + 1,) * 2
    nearby = np.minimum(means.astype(np.float32)[regions], 1.1 * cv2.blur(busy, side))
    return ramp(blurred(nearby, 0.7), 0.75, 1.5)


def _near_outlines(fills: Fills, contrast: Floats, size: tuple[int, int]) -> Floats:
    """1 within a few pixels of a strong border between regions."""
    borders = _scaled(fills.borders, size_of(fills.index), size)
    bands = Lines(
        borders, np.where(contrast > 8, np.float32(3), np.float32(0)), ramp(contrast, 8, 18)
    )
    return blurred(coverage([bands], size[::-1]) / np.float32(255), 0.7)
