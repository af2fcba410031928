"""Encoding and counting a stretch of a result."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.sizes import Size
from segcore.formats.manifest import FIELDS, LABELS, VIDEO
from segcore.params import Output
from segcore.pipeline.region_totals import RegionTotals
from segcore.video.writer import Encoder, paint_table

_RATE = 25  # Parts get their times when they are joined.


def part_file(stem: Path, video: str) -> Path:
    return stem.with_name(f"{stem.name}.{video}")


class PartWriter:
    """Writes its stretch of each of the result's videos, as `part_file` names it."""

    def __init__(
        self,
        stem: Path,
        size: Size,
        outputs: Sequence[Output],
        colours: Bytes,
        totals: RegionTotals,
    ) -> None:
        """`colours` is (max id + 1, 3) RGB by id. The regions are counted into `totals`."""
        self._totals = totals
        self._stem, self._shape = stem, size[::-1]
        self._labels = self._video = None
        self._fields: Encoder | None = None
        with ExitStack() as stack:
            if "labels" in outputs:
                self._labels = stack.enter_context(
                    Encoder(part_file(stem, LABELS), "labels", size, _RATE)
                )
            if "video" in outputs:
                self._video = stack.enter_context(
                    Encoder(part_file(stem, VIDEO), "h264", size, _RATE)
                )
                self._table = paint_table(colours)
            self._encoders = stack.pop_all()

    def write(self, frame: int, labels: Ints, rgb: Bytes | None = None) -> None:
        """Add a frame's (H, W) ids. Its picture, `rgb`, smooths the outlines in regions.mp4."""
        if labels.shape != self._shape:
            raise ValueError(f"need labels of {self._shape}; got {labels.shape}")
        labels = np.ascontiguousarray(labels, np.int32)
        self._totals.add(frame, labels)  # Also guards the look-ups below.
        if self._labels:
            self._labels.write(labels)
        if self._video:
            self._video.paint(labels, self._table, guide=rgb)

    def write_fields(self, png: Bytes) -> None:
        """Add a picture of the method's inner state, which has a size of its own."""
        rgb = np.asarray(cv2.imdecode(png, cv2.IMREAD_COLOR_RGB), np.uint8)
        if self._fields is None:
            encoder = Encoder(
                part_file(self._stem, FIELDS), "h264", (rgb.shape[1], len(rgb)), _RATE
            )
            self._fields = self._encoders.enter_context(encoder)
        self._fields.write(rgb)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._encoders.__exit__(*exception)
