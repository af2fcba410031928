"""Draw a frame's regions in one of the styles."""

import numpy as np

from segcore._util.arrays import Bytes, Doubles, Ints
from segcore.formats.frame_regions import FrameRegions
from segcore.formats.stored import StoredResult
from segcore.results.styles.borders import Borders, trace_borders
from segcore.results.styles.ink import draw_lines, fill, fill_to_curves
from segcore.results.styles.options import Look
from segcore.results.styles.palettes import (
    FixedColours,
    SteadyColours,
    distinct_colours,
    parse_colour,
    to_lab,
    vivid,
)

_INK = "#1a1420"
# Shading gets no line, and a line soon reaches a full pixel: fainter ones look like dirt.
_WIDTH_BY_CONTRAST = [10.5, 14.0, 24.0, 50.0], [0.0, 1.0, 1.7, 3.0]


class Painter:
    """Paints frames of one result, in order."""

    def __init__(self, result: StoredResult, look: Look, regions: int | None) -> None:
        self.needs_source = look.style in ("mean", "outlines", "cartoon")
        self._result, self._look, self._regions = result, look, regions
        self._chosen = FixedColours.chosen(look.colours)
        self._steady = SteadyColours()
        self._key: tuple[int, FixedColours] | None = None
        # Lines and curves keep their proportions to the picture. They are given for 854×480.
        self._scale = max(0.6, (result.manifest.width * result.manifest.height / 409_920) ** 0.5)

    def paint(self, frame: int, labels: Ints, rgb: Bytes | None) -> Bytes:
        """An (H, W, 3) picture from a frame's labels and, if `needs_source`, its source."""
        present = FrameRegions(labels)
        palette = self._palette(frame, present, rgb)
        chosen = self._chosen.paint(present.ids, palette)
        palette[present.ids == 0] = 0
        picture = fill(present.index, palette)
        if rgb is not None and self._look.style == "cartoon":
            self._cartoon(picture, present, palette, rgb)
        elif rgb is not None and self._look.style == "outlines":
            filled = chosen | (present.ids == 0)
            picture = (
                np.where(filled[present.index, None], picture, rgb) if filled.any() else rgb.copy()
            )
            self._outline(picture, present)
        return picture

    def _palette(self, frame: int, present: FrameRegions, rgb: Bytes | None) -> Bytes:
        if self._look.style == "keyframe":
            return self._key_colours(frame, present.ids)
        if rgb is None or self._look.style in ("ids", "outlines"):
            return distinct_colours(present.ids)
        means = self._steady.update(present, rgb, self._result.manifest.frames.time[frame])
        return vivid(means) if self._look.style == "cartoon" else means

    def _key_colours(self, frame: int, ids: Ints) -> Bytes:
        """Colours from the shot's key frame. A region that is not in it has its lifetime's mean."""
        result, key = self._result, self._look.key_frame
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

    def _outline(self, picture: Bytes, present: FrameRegions) -> None:
        borders = trace_borders(present.index).smoothed(2 * self._scale, 0.6)
        width = np.full(len(borders.points), 1.1 * self._scale * self._look.line_width, np.float32)
        if self._look.line_colour is None:  # A faint casing shows white lines on a bright picture.
            draw_lines(picture, borders, width + 1.6 * self._scale, parse_colour(_INK), 0.3)
        draw_lines(picture, borders, width, parse_colour(self._look.line_colour or "#ffffff"), 1.0)

    def _cartoon(self, picture: Bytes, present: FrameRegions, palette: Bytes, rgb: Bytes) -> None:
        slack = 1.4 * self._scale
        borders = trace_borders(present.index).smoothed(4.5 * self._scale, slack)
        fill_to_curves(picture, present.index, palette, borders, 1.5 * slack + 0.7)
        widths = np.interp(_contrast(borders, palette, rgb, self._scale), *_WIDTH_BY_CONTRAST)
        widths *= self._scale * self._look.line_width
        ink = parse_colour(self._look.line_colour or _INK)
        draw_lines(picture, borders, widths.astype(np.float32), ink, 0.95)


def _contrast(borders: Borders, palette: Bytes, rgb: Bytes, scale: float) -> Doubles:
    """How strong an edge each point of the borders lies on, roughly in CIELAB units.

    The contrast between the two fills is steady over time and the same all along a border. The
    step in the source says where that border is a real contour, and not a band in soft shading.
    """
    lab = to_lab(palette)
    between = np.linalg.norm(lab[borders.sides[:, 0]] - lab[borders.sides[:, 1]], axis=1)

    height, width = rgb.shape[:2]
    across = borders.normals() * np.float32(3 * scale)
    sides = (borders.points + across).astype(np.int32), (borders.points - across).astype(np.int32)
    left, right = (
        rgb.reshape(-1, 3).take(y.clip(0, height - 1) * width + x.clip(0, width - 1), axis=0)
        for x, y in (side.T for side in sides)
    )
    # Averaged with its sign, texture and noise cancel along the border and a true step remains.
    step = borders.averages(left.astype(np.float32) - right, 9 * scale)
    size = np.sqrt(np.einsum("ij,ij->i", step, step) / 3) / 2.55
    return np.asarray(np.sqrt(np.repeat(between, np.diff(borders.starts)) * size), np.float64)
