"""What every export shares: its frames, read ahead on another thread, and its progress."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import repeat
from pathlib import Path
from typing import TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from segcore._util.arrays import Bytes, Ints
from segcore._util.threads import ahead, mapped
from segcore.formats.stored import StoredResult
from segcore.progress import Progress, ProgressCallback
from segcore.results.exports.spec import Export
from segcore.video.reader import Frame
from segcore.video.writer import Encoder, Kind

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class ResultFrame:
    """One frame of a result, at the exported level."""

    index: int
    labels: Ints
    source: Frame | None

    def rgb(self, size: tuple[int, int] | None = None) -> Bytes:
        """The source's picture, at the result's size or shrunk to (width, height)."""
        assert self.source is not None, "the frame was read without its source"
        return self.source.rgb(size)


class ExportJob:
    """One run of an export. Threads that it starts end when `resources` is closed."""

    def __init__(
        self, result: StoredResult, spec: Export, progress: ProgressCallback | None
    ) -> None:
        self.result, self.regions = result, spec.regions
        self.size = result.manifest.width, result.manifest.height
        self.span = result.span(spec.first_frame, spec.last_frame)
        self.resources = ExitStack()
        self.steps = len(self.span)
        """Frames to go through in all; an export with a pass of its own adds to them."""
        self._done = 0
        self._progress = progress
        self._started = time.monotonic()

    def decode(self, span: range, source: bool) -> Generator[ResultFrame, None, None]:
        """Frames in order, with or without their source."""
        labels = self.result.iter_labels(span.start, span.stop - 1, self.regions)
        with closing(labels), closing(self.result.source.frames(span)) as frames:
            yield from map(ResultFrame, span, labels, frames if source else repeat(None))

    def read(self, span: range, source: bool) -> Iterator[ResultFrame]:
        """Like `decode`, on a thread of its own."""
        return self.ahead(self.decode(span, source))

    def ahead(self, items: Iterable[_Item], depth: int = 3) -> Iterator[_Item]:
        """Run a stage on its own thread."""
        return self.resources.enter_context(closing(ahead(items, depth)))

    def advance(self) -> None:
        """Report one more step. Only the caller's thread may."""
        self._done += 1
        if self._progress is not None:
            fraction = self._done / self.steps
            eta = (time.monotonic() - self._started) * (1 / fraction - 1)
            frames = self._done * len(self.span) // self.steps
            self._progress(Progress("export", frames, len(self.span), fraction, eta))

    def counted(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Advance as each item is done with."""
        for item in items:
            yield item
            self.advance()

    def write_video(self, path: Path, kind: Kind, pictures: Iterable[Bytes], audio: bool) -> None:
        """Encode a picture for each frame of the range, with the source's timing, from time 0."""
        manifest = self.result.manifest
        times = [*manifest.frames.time[self.span.start : self.span.stop + 1], manifest.end_time]
        rate = Fraction(len(self.span) / (times[len(self.span)] - times[0])).limit_denominator(1001)
        sound = self.result.source.sound(self.span.start) if audio else None

        def encode(numbered: tuple[int, Bytes]) -> None:
            place, picture = numbered
            encoder.write(picture, times[place] - times[0], times[place + 1] - times[place])

        with (
            Encoder(path, kind, self.size, rate, sound) as encoder,
            closing(mapped(encode, enumerate(self.counted(pictures)), 3)) as encoded,
        ):
            deque(encoded, maxlen=0)

    def write_files(self, path: Path, suffix: str, contents: Iterable[bytes]) -> None:
        """Store a file for each frame, named by its number: in `path` if a folder, or as a zip."""
        names = (f"{frame:06d}{suffix}" for frame in self.span)
        files = zip(names, self.counted(contents), strict=True)
        if path.is_dir():
            for name, content in files:
                (path / name).write_bytes(content)
            return
        method = ZIP_STORED if suffix == ".png" else ZIP_DEFLATED
        with ZipFile(path, "w", method, compresslevel=2) as archive:
            for name, content in files:
                archive.writestr(name, content)
