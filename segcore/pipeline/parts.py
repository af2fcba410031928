"""Write a stretch of a result as files that never change, so that the second pass can resume."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Self

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore.formats.manifest import FIELDS, LABELS, VIDEO
from segcore.params import Output
from segcore.pipeline.region_totals import RegionTotals
from segcore.video.reader import Frame, VideoReader
from segcore.video.writer import Encoder, paint_table

COUNTS = "counts.npz"


def part_file(folder: Path, part: str, file: str) -> Path:
    """Where a part keeps its stretch of one of the result's files."""
    return folder / f"{part}.{file}"


class PartWriter:
    """Encodes and counts consecutive frames. `files` are complete once the block has ended."""

    def __init__(
        self,
        folder: Path,
        name: str,
        reader: VideoReader,
        outputs: Sequence[Output],
        colours: Bytes,
    ) -> None:
        """`colours` is (max id + 1, 3) RGB by id."""
        self.files: list[str] = []
        self._folder, self._name = folder, name
        self._shape = reader.size[::-1]
        self._tally = RegionTotals(len(colours))
        self._frames: list[tuple[int, int, float, float]] = []
        self._labels = self._video = None
        self._fields: Encoder | None = None
        self._rate = reader.frame_rate
        with ExitStack() as stack:
            form = reader.size, reader.frame_rate
            if "labels" in outputs:
                self._labels = stack.enter_context(Encoder(self._path(LABELS), "labels", *form))
            if "video" in outputs:
                self._video = stack.enter_context(Encoder(self._path(VIDEO), "h264", *form))
                self._table = paint_table(colours)
            self._encoders = stack.pop_all()

    def write(self, frame: Frame, labels: Ints) -> None:
        """Add (H, W) ids at the reader's size. Transparent pixels become 0."""
        if labels.shape != self._shape:
            raise ValueError(f"need labels of {self._shape}; got {labels.shape}")
        if (opaque := frame.opaque()) is not None:
            labels = labels * opaque
        labels = np.ascontiguousarray(labels, np.int32)
        self._tally.add(frame.index, labels)  # Also guards the look-ups below.
        if self._labels:
            self._labels.write(labels, frame.time, frame.duration)
        if self._video:
            self._video.paint(labels, self._table, frame.time, frame.duration)
        end = frame.time + frame.duration
        self._frames.append((frame.index, frame.source_index, float(frame.time), float(end)))

    def write_fields(self, frame: Frame, png: Bytes) -> None:
        """Add a picture of the method's inner state, which has a size of its own."""
        rgb = np.asarray(cv2.imdecode(png, cv2.IMREAD_COLOR_RGB), np.uint8)
        if self._fields is None:
            encoder = Encoder(self._path(FIELDS), "h264", (rgb.shape[1], len(rgb)), self._rate)
            self._fields = self._encoders.enter_context(encoder)
        self._fields.write(rgb, frame.time, frame.duration)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._encoders.__exit__(kind, error, traceback)
        if kind is None:
            frames = np.array(self._frames, np.float64).reshape(-1, 4)
            np.savez(self._path(COUNTS), frames=frames, regions=self._tally.rows())

    def _path(self, file: str) -> Path:
        path = part_file(self._folder, self._name, file)
        self.files.append(path.name)
        return path
