"""The three kinds of exported file. Each is written in parts, which are joined as they are."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Protocol
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from isal import isal_zlib
from pydantic_core import to_json

from segcore._util.arrays import Bytes
from segcore._util.sizes import Size
from segcore.results.exports.job import ExportJob
from segcore.video.writer import Encoder, Kind, join

Part = Callable[[], BinaryIO]
"""Opens what one chunk wrote."""


class Container(Protocol):
    """How the contents of frames become one file."""

    def write(self, job: ExportJob, contents: Iterable[Any], path: Path) -> None:
        """Write the part of one chunk, from an item for each of its frames."""
        ...

    def join(self, job: ExportJob, parts: Iterable[Part], path: Path) -> None:
        """Write the whole file."""
        ...


@dataclass(frozen=True)
class VideoFile:
    """Takes a picture for each frame. It has the source's timing, from time 0."""

    kind: Kind
    audio: bool = False
    size: Size | None = None
    """If the pictures have another than the result. They are shown in the result's proportions."""

    def write(self, job: ExportJob, contents: Iterable[Bytes], path: Path) -> None:
        size, rate = self.size or job.size, job.result.source.timing(job.whole).rate
        with Encoder(path, self.kind, size, rate, aspect=_pixel_shape(size, job.size)) as encoder:
            for picture in contents:
                encoder.write(picture)

    def join(self, job: ExportJob, parts: Iterable[Part], path: Path) -> None:
        source = job.result.source
        sound = source.sound(job.whole.start) if self.audio else None
        join(parts, path, self.kind, source.timing(job.whole), sound)


def _pixel_shape(size: Size, shown: Size) -> Fraction | None:
    """The simplest ratio that stretches one size to the proportions of another, within a pixel."""
    exact = Fraction(shown[0] * size[1], shown[1] * size[0])
    simpler = (exact.limit_denominator(most) for most in count(1))
    ratio = next(each for each in simpler if abs(each / exact - 1) <= Fraction(1, max(shown)))
    return None if ratio == 1 else ratio


class Archive:
    """A zip. Takes for each frame the bytes of a file, or a sequence with those of each name.

    In a name, `{frame}` stands for the frame's number. A file that is None is left out.
    """

    def __init__(self, *names: str, extras: Mapping[str, bytes] | None = None) -> None:
        """`extras` are files that belong to no frame."""
        self._names, self._extras = names, extras or {}

    def write(
        self, job: ExportJob, contents: Iterable[bytes | Sequence[bytes | None]], path: Path
    ) -> None:
        with ZipFile(path, "w") as archive:
            for frame, content in zip(job.span, contents, strict=True):
                files = [content] if isinstance(content, bytes) else content
                for name, file in zip(self._names, files, strict=True):
                    if file is not None:
                        archive.writestr(name.format(frame=job.number(frame)), file)

    def join(self, job: ExportJob, parts: Iterable[Part], path: Path) -> None:
        with ZipFile(path, "w") as archive:
            for name, content in self._files(parts):
                entry = ZipInfo(name)  # With no date, so that equal exports are equal files.
                entry.external_attr = 0o644 << 16
                if name.endswith((".svg", ".json")):
                    _write_deflated(archive, entry, content)
                else:
                    archive.writestr(entry, content)

    def _files(self, parts: Iterable[Part]) -> Iterator[tuple[str, bytes]]:
        yield from self._extras.items()
        for part in parts:
            with part() as file, ZipFile(file) as archive:
                for name in archive.namelist():
                    yield name, archive.read(name)


def _write_deflated(archive: ZipFile, entry: ZipInfo, content: bytes) -> None:
    """With ISA-L, as zlib takes four times as long, and joining is the one step that runs alone."""
    entry.compress_type, entry.file_size = ZIP_DEFLATED, len(content)
    with archive.open(entry, "w") as file:
        # zipfile has no public way to choose. Should it drop this name, it goes on using zlib.
        file._compressor = isal_zlib.compressobj(1, wbits=-15)  # type: ignore[attr-defined]
        file.write(content)


@dataclass(frozen=True)
class Document:
    """A JSON object whose last field is a long list. Takes a list of its items for each frame."""

    head: Callable[[ExportJob], Mapping[str, object]]
    """Gives the fields that come before. One that is an iterator becomes a list."""
    key: str
    numbered: bool = False
    """Give each item an `id`, counting from 1."""

    def write(
        self, job: ExportJob, contents: Iterable[Iterable[Mapping[str, object]]], path: Path
    ) -> None:
        with path.open("wb") as file:
            for items in contents:
                file.writelines(to_json(item) + b"\n" for item in items)

    def join(self, job: ExportJob, parts: Iterable[Part], path: Path) -> None:
        with path.open("wb") as file:
            file.write(b"{")
            for name, value in self.head(job).items():
                file.write(to_json(name) + b":")
                if isinstance(value, Iterator):
                    file.writelines(_listed(map(to_json, value)))
                else:
                    file.write(to_json(value))
                file.write(b",\n")
            file.write(to_json(self.key) + b":")
            file.writelines(_listed(self._items(parts)))
            file.write(b"}\n")

    def _items(self, parts: Iterable[Part]) -> Iterator[bytes]:
        ids = count(1)
        for part in parts:
            with part() as file:
                for line in file.read().splitlines():
                    yield b'{"id":%d,%b' % (next(ids), line[1:]) if self.numbered else line


def _listed(items: Iterable[bytes]) -> Iterator[bytes]:
    """A JSON list with a line for each item."""
    yield b"["
    for row, item in enumerate(items):
        yield (b",\n" if row else b"\n") + item
    yield b"]"
