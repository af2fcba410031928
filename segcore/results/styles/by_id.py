"""The styles that need only a frame's labels."""

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore.formats.frame_regions import FrameRegions
from segcore.formats.stored import StoredResult
from segcore.results.styles.ink import fill
from segcore.results.styles.options import Drawing
from segcore.results.styles.palettes import FixedColours, distinct_colours

BY_ID = ("ids", "keyframe")


class IdPainter:
    """Fills each region with a colour that its id decides."""

    def __init__(
        self, result: StoredResult, style: str, drawing: Drawing, regions: int | None
    ) -> None:
        self._result, self._style, self._drawing, self._regions = result, style, drawing, regions
        self._chosen = FixedColours.chosen(drawing.colours)
        self._key: tuple[int, FixedColours] | None = None

    def paint(self, frame: int, labels: Ints) -> Bytes:
        """An (H, W, 3) picture."""
        present = FrameRegions(labels)
        ids = present.ids
        palette = distinct_colours(ids) if self._style == "ids" else self._key_colours(frame, ids)
        return fill(present.index, self._chosen.laid_over(ids, palette))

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
