"""Use the objects' soft mattes on a drawn frame: limit the style, recolour, replace the rest."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes
from segcore.formats.stored import StoredResult
from segcore.results.mattes import Mattes
from segcore.results.styles.cartoon import INK
from segcore.results.styles.fills import Fills
from segcore.results.styles.ink import Lines, coverage, lay_ink
from segcore.results.styles.options import Drawing
from segcore.results.styles.palettes import from_lab, parse_colour, to_lab
from segcore.results.styles.pictures import read_background
from segcore.results.styles.rasters import (
    blurred,
    filter_size,
    resized,
    scale_of,
    shifted,
    size_of,
    square,
)


class Compositor:
    """Raises ResultError at once if an object is missing or the background cannot be read."""

    def __init__(self, result: StoredResult, style: str, drawing: Drawing) -> None:
        self._drawing, self._inked = drawing, style == "cartoon"
        limit = drawing.only or drawing.except_
        self._limit = Mattes.of_objects(result, limit) if limit else None
        self._recoloured = [
            (Mattes.of_objects(result, [name]), parse_colour(colour))
            for name, colour in drawing.recolour.items()
        ]
        self._front = (
            Mattes.of_objects(result, drawing.foreground) if drawing.replaces_background else None
        )
        size = result.manifest.width, result.manifest.height
        self._backdrop: Bytes | None = None
        if drawing.background_image:
            self._backdrop = read_background(drawing.background_image, size)
        elif drawing.background and drawing.background != "blur":
            self._backdrop = np.tile(parse_colour(drawing.background), (size[1], size[0], 1))

    def finish(self, frame: int, picture: Bytes, source: Bytes) -> Bytes:
        """From a frame in its style and its source, both (H, W, 3)."""
        if self._limit:
            front, back = (picture, source) if self._drawing.only else (source, picture)
            alpha = self._limit.coverage(frame)
            picture = _over(front, back, alpha)
            if self._inked and self._drawing.only:
                self._outline(picture, alpha)
        for mattes, colour in self._recoloured:
            picture = recoloured(picture, mattes.coverage(frame), colour)
        if self._front:
            alpha, clean = self._front.cut_out(frame)
            back = _blur_behind(picture, alpha) if self._backdrop is None else self._backdrop
            picture = _over(shifted(picture, source, clean), back, alpha)
            if self._inked and self._limit is None:
                self._outline(picture, alpha)
        return picture

    def _outline(self, picture: Bytes, alpha: Bytes) -> None:
        """A cartoon's line round a thing lies partly outside its matte, so it is drawn again."""
        borders = Fills.of((alpha > 127).astype(np.int32)).borders
        inner = borders.inner()
        width = 1.9 * max(scale_of(size_of(alpha)), 1) ** 0.7 * self._drawing.line_width
        cover = coverage([Lines(borders, width * inner, 0.95 * inner)], alpha.shape)
        lay_ink(picture, cover, parse_colour(self._drawing.line_colour or INK))


def recoloured(picture: Bytes, alpha: Bytes, colour: Bytes) -> Bytes:
    """Give a thing a (3,) colour at its mean lightness, with darker and lighter shades of it."""
    left, top, width, height = cv2.boundingRect(alpha)
    if not width:
        return picture
    box = np.s_[top : top + height, left : left + width]
    grey = cv2.cvtColor(picture[box], cv2.COLOR_RGB2GRAY)
    shades = _shades(colour, float(np.average(grey, weights=alpha[box])))
    dyed = cv2.LUT(cv2.merge([grey] * 3), shades[None])
    picture = picture.copy()
    picture[box] = _over(np.asarray(dyed, np.uint8), picture[box], alpha[box])
    return picture


def _shades(colour: Bytes, mean: float) -> Bytes:
    """(256, 3) the new colour for each grey level. Black and white stay, and `mean` is `colour`."""
    light, a, b = to_lab(colour[None])[0]
    greys, mean = np.arange(256), min(max(mean, 4), 251)
    # Folds keep about their contrast near the mean, even where a dark thing is made light.
    lower, upper = max(light, 1), max(100 - light, 1)
    darker = light - lower * np.tanh(
        (mean - greys) / 2.55 * min(max(light / mean * 2.55, 0.8), 2) / lower
    )
    lighter = light + upper * np.tanh((greys - mean) / 2.55 / upper)
    lights = np.where(greys < mean, darker, lighter)
    chroma = np.minimum(
        ((lights + 1) / (light + 1)) ** 0.7, ((101 - lights) / (101 - light)) ** 0.7
    )
    return from_lab(np.column_stack([lights, a * chroma, b * chroma]))


def _blur_behind(picture: Bytes, alpha: Bytes) -> Bytes:
    """A wide blur that leaves the thing's own colours out, so that it has no halo."""
    small = filter_size(size_of(picture), 320 * 180)
    thing = np.asarray(cv2.dilate(resized(alpha, small), square(3)), np.float32)
    weights = 1.001 - thing[..., None] / 255
    # Light adds up linearly in a lens, which keeps bright spots bright.
    light = resized(picture, small).astype(np.float32) ** 2
    sums = blurred(np.dstack([light * weights, weights]), 4)
    blur: Bytes = np.rint(np.sqrt(sums[..., :3] / sums[..., 3:])).astype(np.uint8)
    return resized(blur, size_of(picture))


def _over(front: Bytes, back: Bytes, alpha: Bytes) -> Bytes:
    share = alpha / np.float32(255)
    return np.asarray(cv2.blendLinear(front, back, share, 1 - share), np.uint8)
