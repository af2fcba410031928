"""Draw a frame's regions in one of the styles."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore.results.styles.borders import trace_borders
from segcore.results.styles.cartoon import INK, ink_lines, shaded
from segcore.results.styles.ink import Lines, coverage, fill, lay_ink
from segcore.results.styles.options import Drawing, Ink
from segcore.results.styles.painterly import canvas_size, painted
from segcore.results.styles.palettes import FixedColours, parse_colour, vivid, vivid_picture
from segcore.results.styles.rasters import resized, scale_of, shifted, shrink_labels, size_of
from segcore.results.styles.studies import Study


class Painter:
    """Draws frames in order, in a style that is made from their studies."""

    def __init__(self, style: str, drawing: Drawing) -> None:
        self._style, self._drawing = style, drawing
        self._chosen = FixedColours.chosen(drawing.colours)
        self._before: Bytes | None = None

    def paint(self, study: Study) -> Bytes:
        """An (H, W, 3) picture; for `lines`, (H, W, 4) with straight alpha."""
        regions, drawing = study.regions, self._drawing
        if self._style == "lines":
            return self._lines(study)
        if self._style == "mean":
            return fill(regions.index, self._chosen.laid_over(regions.ids, study.means))
        if study.sketch:
            picture = self._cartoon(study)
        elif study.layout:
            picture = self._painterly(study)
        else:
            return self._over_source(study)
        is_plain = study.sketch and not (drawing.lines or drawing.shading)
        if study.link and self._before is not None and not is_plain:
            picture = study.link.faded_in(picture, self._before)
        self._before = picture
        if picture.shape != study.rgb.shape:
            picture = np.asarray(
                cv2.resize(picture, size_of(study.rgb), interpolation=cv2.INTER_CUBIC), np.uint8
            )
        if regions.ids[0] == 0:
            picture[regions.index == 0] = 0
        return picture

    def _painterly(self, study: Study) -> Bytes:
        """At the size of the canvas, which for a large frame is smaller."""
        assert study.layout is not None
        size = canvas_size(size_of(study.rgb))
        index, source = (
            shrink_labels(study.regions.index, size),
            vivid_picture(resized(study.rgb, size)),
        )
        natural = vivid(study.means)
        palette = self._chosen.laid_over(study.regions.ids, natural)
        if self._drawing.colours:
            source = shifted(source, fill(index, natural), fill(index, palette))
        return painted(study.layout, source, index, palette, self._drawing.brush_size)

    def _over_source(self, study: Study) -> Bytes:
        regions, picture = study.regions, study.rgb.copy()
        palette = np.zeros_like(study.means)
        filled = self._chosen.paint(regions.ids, palette) | (regions.ids == 0)
        if filled.any():
            picture = np.where(filled[regions.index, None], fill(regions.index, palette), picture)
        if self._style == "outlines":
            _outline(picture, regions.index, self._drawing)
        return picture

    def _cartoon(self, study: Study) -> Bytes:
        sketch, drawing, palette = study.sketch, self._drawing, vivid(study.means)
        assert sketch is not None
        flat = sketch.fills.picture(palette)
        picture = shaded(flat, sketch, drawing.shading)
        if drawing.colours:
            chosen = self._chosen.laid_over(study.regions.ids, palette)
            picture = shifted(picture, flat, sketch.fills.picture(chosen))
        cover = coverage(ink_lines(sketch, drawing), picture.shape)
        tinted = drawing.lines > 0 and drawing.line_colour is None
        lay_ink(picture, cover, parse_colour(drawing.line_colour or INK), tinted)
        return picture

    def _lines(self, study: Study) -> Bytes:
        assert study.sketch is not None, "the frame was not studied for the cartoon"
        cover = coverage(ink_lines(study.sketch, self._drawing), study.rgb.shape)
        if study.link and self._before is not None and self._drawing.lines:
            cover = study.link.faded_in(cover, self._before, pace=1.8)
        self._before = cover
        colour = parse_colour(self._drawing.line_colour or INK)
        return np.asarray(cv2.merge([*(np.full_like(cover, c) for c in colour), cover]), np.uint8)


def _outline(picture: Bytes, index: Ints, ink: Ink) -> None:
    scale = scale_of(size_of(index))
    borders = trace_borders(index).smoothed(2 * scale, 0.6)

    def draw(width: float, colour: str, opacity: float) -> None:
        lines = Lines(borders, width * scale * borders.inner(), opacity * borders.inner())
        lay_ink(picture, coverage([lines], index.shape), parse_colour(colour))

    if ink.line_colour is None:  # A faint casing shows white lines on a bright picture.
        draw(1.1 * ink.line_width + 1.6, INK, 0.3)
    draw(1.1 * ink.line_width, ink.line_colour or "#ffffff", 1.0)
