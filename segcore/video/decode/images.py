"""An image file, or a folder or zip of numbered images, as a timeline of pictures."""

import zipfile
import zlib
from collections.abc import Callable, Generator, Sequence
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from segcore._util.arrays import Doubles
from segcore.errors import VideoError
from segcore.video.decode.container import Cursor, Data
from segcore.video.decode.pages import Pages, is_animated_webp, tiff_pages, webp_pages
from segcore.video.decode.picture import Picture
from segcore.video.decode.still import decode_still, image_codec
from segcore.video.decode.timeline import SLACK, Tick, Timeline, damaged
from segcore.video.metadata import Limits, VideoInfo
from segcore.video.sequence import Listing, list_folder, list_names

_MAX_BYTES = 512 << 20  # Of one image; 8K at 16 bits with alpha is 283 MB uncompressed.
_MAX_DIRECTORY_BYTES = 64 << 20  # Of a zip's list of files, which is held in memory.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)

Load = Callable[[int], tuple[str, Picture]]
"""Gives a picture by its number, after the name of its codec."""


class Images:
    """Pictures shown one after another. `times` has the start of each, and the last one's end."""

    small = True

    def __init__(
        self, times: Doubles, load: Load, container: str, listing: Listing | None = None
    ) -> None:
        self._times, self._load, self._container = times, load, container
        self._listing = listing or Listing([], [])

    @cached_property
    def info(self) -> VideoInfo:
        codec, first = self._load(0)
        count, seconds = self.count()
        width, height = first.orientation.turn(first.stored_size)
        return VideoInfo(
            width=width,
            height=height,
            duration=seconds,
            frames=count,
            frame_rate=round(count / seconds, 9),
            codec=codec,
            container=self._container,
            has_audio=False,
            has_alpha=first.has_alpha,
            stored_size=(width, height),
        )

    def count(self) -> tuple[int, float]:
        return len(self._times) - 1, float(self._times[-1])

    def timeline(self, until: float, tick: Tick) -> Timeline:
        return Timeline(
            self._times,
            independent=self._container != "webp",
            files=self._listing.frames,
            warnings=self._listing.warnings,
        )

    def pictures(self, timeline: Timeline, first: int, tick: Tick) -> Generator[Picture]:
        for number in range(first, len(self._times) - 1):
            yield self._load(number)[1]

    def near(self, time: float) -> Generator[tuple[float, Picture]]:
        number = int(np.searchsorted(self._times, time - SLACK))
        if number < len(self._times) - 1:
            yield float(self._times[number]), self._load(number)[1]


def is_image(data: Data) -> bool:
    """Whether the file is one image, rather than animated PNG or a stream of PNG or JPEG frames."""
    codec = image_codec(data.read(0, 32))
    if codec == "png":
        head = data.read(0, 8 << 20)
        return b"acTL" not in head.partition(b"IDAT")[0] and b"IEND\xaeB`\x82\x89PNG" not in head
    if codec == "mjpeg":
        head = data.read(0, 8 << 20)
        # Cameras append previews and gain maps to a photograph, and announce them with MPF.
        return b"\xff\xd9\xff\xd8\xff" not in head or b"MPF\0" in head
    return codec is not None


def is_zip(data: Data) -> bool:
    return data.read(0, 4) in (b"PK\3\4", b"PK\5\6")


def from_image(data: Data, limits: Limits, rate: Fraction) -> Images:
    _check_bytes("", data.size)
    content = data.read(0, data.size)
    if is_animated_webp(content):
        pages, times = webp_pages(content, limits)
        return _from_pages(pages, np.array(times), "webp")
    if image_codec(content) == "tiff" and (tiff := tiff_pages(content, limits)):
        return _from_pages(tiff, _steady(len(tiff), rate), "tiff")
    return Images(_steady(1, rate), lambda _: _decoded("", content, 0, limits), "image")


def from_folder(folder: Path, limits: Limits, rate: Fraction, files: Sequence[str]) -> Images:
    """`files` are the frames, if a plan has found them already."""

    def read(name: str) -> bytes:
        try:
            _check_bytes(name, (folder / name).stat().st_size)
            return (folder / name).read_bytes()
        except (FileNotFoundError, PermissionError):
            return b""

    listing = Listing(list(files), []) if files else list_folder(folder)
    return _from_files(listing, read, "folder", limits, rate, bool(files))


def from_zip(data: Data, limits: Limits, rate: Fraction, files: Sequence[str]) -> Images:
    """`files` are the frames, if a plan has found them already."""
    try:
        archive = zipfile.ZipFile(_Rationed(data))
    except _ZIP_ERRORS as error:
        raise damaged(0, "the zip's list of files is missing or broken") from error

    def read(name: str) -> bytes:
        try:
            with archive.open(name) as member:
                return member.read(archive.getinfo(name).file_size + 1)
        except _ZIP_ERRORS:
            return b""

    if files:
        return _from_files(Listing(list(files), []), read, "zip", limits, rate, True)
    listing = list_names(archive.namelist(), "zip")
    members = [archive.getinfo(name) for name in listing.frames]
    for member in members:
        _check_bytes(member.filename, member.file_size)
        if member.flag_bits & 1:
            raise VideoError("bad_archive", "The zip is protected by a password.")
        # Python puts no bound on what one block of the other methods unpacks to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise VideoError("bad_archive", "The zip is compressed by a method other than Deflate.")
    if sum(member.compress_size for member in members) > data.size:
        raise VideoError("bad_archive", "The zip's files overlap, as in a zip bomb.")
    images = _from_files(listing, read, "zip", limits, rate, False)
    # No image takes more than 16 bytes a pixel, so far larger files are padding.
    room = 16 * images.info.width * images.info.height + (1 << 20)
    if sum(member.file_size for member in members) > max(room * len(members), 20 * data.size):
        raise VideoError("bad_archive", "The zip unpacks to far more than its images: a zip bomb.")
    return images


def _from_files(
    listing: Listing,
    read: Callable[[str], bytes],
    container: str,
    limits: Limits,
    rate: Fraction,
    planned: bool,
) -> Images:
    def load(number: int) -> tuple[str, Picture]:
        name = listing.frames[number]
        content = read(name)
        if image_codec(content) == "tiff" and tiff_pages(content, limits):
            message = f"The image {name!r} has several pages. Give it alone, or its pages as files."
            raise VideoError("bad_archive", message)
        return _decoded(name, content, number / rate, limits)

    def area(number: int) -> int:
        return int(np.prod(load(number)[1].stored_size))

    count = len(listing.frames)
    limits.check_length(float(count / rate), count)
    if count == 1 and image_codec(only := read(listing.frames[0])) == "tiff":
        if pages := tiff_pages(only, limits):
            return _from_pages(pages, _steady(len(pages), rate), "tiff")
    elif count > 2 and not planned:
        # A thumbnail that is numbered like the frames comes before or after them all.
        usual = min(map(area, {1, count - 2}))
        strays = [listing.frames[end] for end in (0, count - 1) if 3 * area(end) < usual]
        frames = [name for name in listing.frames if name not in strays]
        listing = Listing(frames, strays + listing.left_out)
    return Images(_steady(len(listing.frames), rate), load, container, listing)


def _from_pages(pages: Pages, times: Doubles, codec: str) -> Images:
    def load(number: int) -> tuple[str, Picture]:
        if (picture := pages.picture(number)) is None:
            raise damaged(times[number], "a frame does not decode")
        return codec, picture

    return Images(times, load, codec)


def _decoded(
    name: str, content: bytes, time: float | Fraction, limits: Limits
) -> tuple[str, Picture]:
    what = f"the image {name!r}" if name else "the image"
    if (codec := image_codec(content)) is None:
        raise damaged(time, f"{what} is empty, cannot be read or is not in a supported format")
    if (picture := decode_still(content, codec, limits)) is None:
        raise damaged(time, f"{what} does not decode")
    return codec, picture


def _steady(count: int, rate: Fraction) -> Doubles:
    return np.arange(count + 1) * rate.denominator / rate.numerator


class _Rationed(Cursor):
    """Lets no read of a zip take more memory than its list of files may."""

    def read(self, size: int = -1, /) -> bytes:
        if size > _MAX_DIRECTORY_BYTES:
            raise VideoError("bad_archive", "The zip lists too many files.")
        return super().read(size)


def _check_bytes(name: str, size: int) -> None:
    if size > _MAX_BYTES:
        raise VideoError(
            "too_many_pixels",
            f"The image {name!r} takes {size:,} bytes; the limit is {_MAX_BYTES:,}.",
        )
