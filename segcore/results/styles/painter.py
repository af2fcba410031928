"""Draw a frame's regions in one of the styles."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore.formats.frame_regions import FrameRegions
from segcore.formats.stored import StoredResult
from segcore.results.styles.borders import trace_borders
from segcore.results.styles.cartoon import INK, ink_lines, shaded
from segcore.results.styles.ink import Lines, coverage, fill, lay_ink
from segcore.results.styles.options import Drawing, Ink
from segcore.results.styles.painterly import painted
from segcore.results.styles.palettes import FixedColours, distinct_colours, parse_colour, vivid
from segcore.results.styles.rasters import scale_of, size_of
from segcore.results.styles.studies import Study

BY_ID = ("ids", "keyframe")
"""The styles that need only a frame's labels."""


class Painter:
    """Paints frames of one result, in order."""

    def __init__(
        self, result: StoredResult, style: str, drawing: Drawing, regions: int | None
    ) -> None:
        self._result, self._style, self._drawing, self._regions = result, style, drawing, regions
        self._chosen = FixedColours.chosen(drawing.colours)
        self._key: tuple[int, FixedColours] | None = None
        self._before: Bytes | None = None

    def paint_labels(self, frame: int, labels: Ints) -> Bytes:
        """An (H, W, 3) picture in one of the styles `BY_ID`."""
        return self._by_id(frame, FrameRegions(labels))

    def paint(self, study: Study) -> Bytes:
        """An (H, W, 3) picture."""
        regions, drawing = study.regions, self._drawing
        if self._style in BY_ID:
            return self._by_id(study.frame, regions)
        if self._style == "mean":
            return fill(regions.index, self._with_chosen(regions.ids, study.means))
        if study.sketch:
            picture = self._cartoon(study)
        elif study.layout:
            palette = self._with_chosen(regions.ids, study.means)
            source = _shifted(study.rgb, fill(regions.index, study.means), fill(regions.index, palette)) if drawing.colours else study.rgb
            picture = painted(study.layout, source, regions.index, palette, drawing.brush_size)
        else:
            return self._over_source(study)
        is_plain = study.sketch and not (drawing.lines or drawing.shading)
        if study.link and self._before is not None and not is_plain:
            picture = study.link.faded_in(picture, self._before)
        if regions.ids[0] == 0:
            picture[regions.index == 0] = 0
        self._before = picture
        return picture

    def _with_chosen(self, ids: Ints, palette: Bytes) -> Bytes:
        palette = palette.copy()
        self._chosen.paint(ids, palette)
        palette[ids == 0] = 0
        return palette

    def _by_id(self, frame: int, regions: FrameRegions) -> Bytes:
        ids = regions.ids
        palette = distinct_colours(ids) if self._style == "ids" else self._key_colours(frame, ids)
        return fill(regions.index, self._with_chosen(ids, palette))

    def _key_colours(self, frame: int, ids: Ints) -> Bytes:
        """Colours from the shot's key frame. A region that is not in it has its lifetime's mean."""
        result, key = self._result, self._drawing.key_frame
        shot = result.manifest.shot_at(frame)
        if key is None or not shot.first_frame <= key <= shot.last_frame:
            key = shot.first_frame
        if self._key is None or self._key[0] != key:
            present = FrameRegions(result.labels(key, self._regions))
            means = present.mean_colours(result.source.frame(key).rgb())
            self._key = key, FixedColours(present.ids, np.rint(means).astype(np.uint8))
        columns = result.level(self._regions).columns
        palette = np.zeros((len(ids), 3), np.uint8)
        FixedColours(columns.id, columns.colour).paint(ids, palette)
        self._key[1].paint(ids, palette)
        return palette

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
            chosen = self._with_chosen(study.regions.ids, palette)
            picture = _shifted(picture, flat, sketch.fills.picture(chosen))
        cover = coverage(ink_lines(sketch, drawing), picture.shape)
        tinted = drawing.lines > 0 and drawing.line_colour is None
        lay_ink(picture, cover, parse_colour(drawing.line_colour or INK), tinted)
        return picture


class LinePainter:
    """Draws the cartoon's lines alone, for frames in order."""

    def __init__(self, ink: Ink) -> None:
        self._ink = ink
        self._before: Bytes | None = None

    def paint(self, study: Study) -> Bytes:
        """(H, W, 4) RGBA with straight alpha."""
        assert study.sketch is not None, "the frame was not studied for the cartoon"
        cover = coverage(ink_lines(study.sketch, self._ink), study.rgb.shape)
        if study.link and self._before is not None and self._ink.lines:
            cover = study.link.faded_in(cover, self._before, pace=1.8)
        self._before = cover
        colour = parse_colour(self._ink.line_colour or INK)
        return np.asarray(cv2.merge([*(np.full_like(cover, c) for c in colour), cover]), np.uint8)


def _shifted(picture: Bytes, fills: Bytes, chosen: Bytes) -> Bytes:
    """Move each region's colours by as much as its fill has moved, which keeps its shading."""
    change = cv2.subtract(chosen, fills, dtype=cv2.CV_16S)
    return np.asarray(cv2.add(picture, change, dtype=cv2.CV_8U), np.uint8)


def _outline(picture: Bytes, index: Ints, ink: Ink) -> None:
    scale = scale_of(size_of(index))
    borders = trace_borders(index).smoothed(2 * scale, 0.6)

    def draw(width: float, colour: str, opacity: float) -> None:
        lines = Lines(borders, width * scale * borders.inner(), opacity * borders.inner())
        lay_ink(picture, coverage([lines], index.shape), parse_colour(colour))

    if ink.line_colour is None:  # A faint casing shows white lines on a bright picture.
        draw(1.1 * ink.line_width + 1.6, INK, 0.3)
    draw(1.1 * ink.line_width, ink.line_colour or "#ffffff", 1.0)
