"""What the cartoon's lines and shading are drawn from: all the work that no control changes."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.sizes import Size
from segcore.results.styles.curves import Curves
from segcore.results.styles.fills import Fills
from segcore.results.styles.filters import (
    edge_directions,
    flattened,
    small_features,
    steepened,
    structure_tensor,
)
from segcore.results.styles.ink import Lines, coverage
from segcore.results.styles.palettes import vivid_picture
from segcore.results.styles.rasters import (
    blurred,
    filter_size,
    gradients,
    halved,
    magnitude,
    ramp,
    resized,
    sampled,
    scale_of,
    scaled,
    size_of,
)
from segcore.results.styles.ridges import crest_heights, trace_ridges
from segcore.results.styles.steadying import Linker, Warp
from segcore.results.styles.texture import texture_of

_PIXELS = 1600 * 900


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
    there, and how near it is to a strong outline. The last runs from 0 to 1."""
    tones: list[Floats]
    """The picture with its texture flattened: planes of Y, Cr and Cb, at a working size.
    Empty if only lines are wanted."""
    texture: Floats
    """At a small size, from 0 to 2."""
    link: Warp | None


class Sketcher:
    """Measures the frames of one shot, in order."""

    def __init__(self, with_tones: bool = True) -> None:
        self._with_tones = with_tones
        self._linker = Linker()
        self._planes: list[Floats] = []
        self._texture: Floats

    def sketch(self, frame: int, index: Ints, palette: Bytes, rgb: Bytes) -> Sketch:
        """From (H, W) places in an (N, 3) palette, and the (H, W, 3) source."""
        fills = Fills.of(index)
        contrast = fills.contrast(palette, rgb)
        size = filter_size(size_of(rgb), _PIXELS)
        half, unit = halved(size), max(1.0, scale_of(size) ** 0.25)
        link = self._take_in(resized(rgb, size), unit)
        light, red, blue = self._planes
        hue_slopes = (magnitude(*gradients(red)) + magnitude(*gradients(blue))) / 2
        # Two things of one lightness have no valley between them, so their outline is given one.
        outlined = _near_outlines(fills, contrast, half)
        valleys, detail = (
            resized(hue_slopes * outlined * np.float32(0.4), size),
            np.empty(light.shape, np.uint8),
        )
        _add_valleys(
            light.ravel(),
            blurred(light, 1.4 * unit).ravel(),
            valleys.reshape(-1),
            detail.reshape(-1),
        )
        products = structure_tensor(light)
        tensor = blurred(products, 0.9 * unit)
        if link and frame % 2:  # Texture changes slowly, so every other frame's will do.
            texture = link.carried(self._texture)
        else:
            texture = texture_of(detail, [red, blue], tensor, index)
        self._texture = texture

        tangents = edge_directions(tensor)
        ridges = trace_ridges(valleys, tangents, resized(0.45 + 1.1 * texture, half))
        strength = np.log(np.maximum(crest_heights(valleys, ridges, 1.5 * unit), 0.3))
        around = [sampled(f, _scaled(ridges, size, size_of(f)).points) for f in (texture, outlined)]
        evidence = ridges.averages(np.column_stack([strength, *around]), 2 * unit)
        ridges = _scaled(ridges.smoothed(1.2 * unit, 0.8 * unit), size, size_of(rgb))

        tones = []
        if self._with_tones:
            slopes = np.sqrt(cv2.extractChannel(products, 2)) + 2 * hue_slopes
            tones = _tones(self._planes, slopes, texture, unit)
        return Sketch(fills, contrast, ridges, evidence, tones, texture, link)

    def _take_in(self, rgb: Bytes, unit: float) -> Warp | None:
        """Bring the planes of Y, Cr and Cb up to date, each averaged with its past."""
        graded = vivid_picture(rgb)
        grey = cv2.cvtColor(graded, cv2.COLOR_RGB2GRAY)
        _, *hues = cv2.split(
            cv2.cvtColor(resized(graded, halved(size_of(rgb))), cv2.COLOR_RGB2YCrCb)
        )
        planes = [blurred(grey.astype(np.float32), 0.8 * unit)]
        planes += [plane.astype(np.float32) for plane in hues]
        if link := self._linker.link(rgb):
            planes = list(map(link.averaged, planes, self._planes))
        self._planes = planes
        return link


def _tones(planes: list[Floats], slopes: Floats, texture: Floats, unit: float) -> list[Floats]:
    """Flatten Y, Cr and Cb between edges, put back what stands out, and sharpen the edges.

    `slopes` has half the size, and so has the flattening: what that loses is put back as well.
    """
    light, *hues = planes
    size, half = size_of(light), size_of(slopes)
    barriers = slopes / resized(11 * (1 + 3.5 * np.maximum(texture - 1.2, 0)), half)
    flat, *hues = flattened([resized(light, half), *hues], barriers, 5 * unit)
    flat, least = resized(flat, size), resized(8 + 22 * texture**2, size)
    _put_back(light.ravel(), small_features(light, unit).ravel(), least.ravel(), flat.reshape(-1))
    return [blurred(steepened(flat, 7, 2.4), 0.6 * unit), *hues]


@kernel
def _add_valleys(light: Floats, wide: Floats, valleys: Floats, detail: Bytes) -> None:
    """How much darker each pixel is than its surroundings. `detail` is as `texture_of` takes it."""
    for i in range(len(light)):
        depth = wide[i] - light[i]
        valleys[i] += np.float32(255) * depth / (wide[i] + np.float32(128))
        detail[i] = np.int32(min(np.float32(32) * abs(depth) + np.float32(0.4), np.float32(255)))


@kernel
def _put_back(light: Floats, features: Floats, least: Floats, flat: Floats) -> None:
    for i in range(len(light)):
        accent = min(max(np.float32(1.2) * features[i], np.float32(-35)), np.float32(20))
        detail = light[i] - flat[i] + accent
        flat[i] += detail - min(max(detail, -least[i]), least[i])


def _scaled(curves: Curves, size: Size, to: Size) -> Curves:
    return curves if size == to else replace(curves, points=scaled(curves.points, size, to))


def _near_outlines(fills: Fills, contrast: Floats, size: Size) -> Floats:
    """1 within a few pixels of a strong border between regions."""
    borders = _scaled(fills.borders, size_of(fills.index), size)
    widths = np.where(contrast > 8, np.float32(3), np.float32(0))
    bands = coverage([Lines(borders, widths, ramp(contrast, 8, 18))], size[::-1])
    return blurred(np.asarray(bands / np.float32(255), np.float32), 0.7)
