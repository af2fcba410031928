"""Opening an untrusted file with libav: by its content alone, and with no way to other files."""

import copy
import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, Self

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream
from PIL import Image

from segcore.errors import VideoError
from segcore.video.metadata import Limits

Location = Path | Callable[[], BinaryIO]
"""A file or folder, or a call that opens a seekable file."""

_VIDEO_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,mxf,flv,live_flv,ogg,asf,gif,apng,yuv4mpegpipe,ivf,dv,nut,rm,wtv,"
    "h264,hevc,vvc,mpegvideo,m4v,h263,vc1,obu,av1,dnxhd,mjpeg,mpjpeg,jpeg_pipe,png_pipe"
)
# Opened only to tell the caller that they hold no video.
_SOUND_FORMATS = "mp3,wav,w64,flac,aac,ac3,eac3,dts,aiff,caf,amr,au,wv,ape"
_IMAGE_FORMATS = ["PNG", "JPEG", "GIF", "TIFF", "BMP", "PPM", "JPEG2000"]

_PLAYLIST = re.compile(
    rb"\A\W*(EXTM3U|ffconcat|playlist\]|Reference\]|InternetShortcut\]|v=0\s|file\s+\S|https?://)"
    rb"|<(MPD|asx|smil|playlist|(\w+:)?CompositionPlaylist)\b",
    re.IGNORECASE,
)
_SIGNATURES = {
    "MP4 or MOV": re.compile(rb"....(ftyp|mdat|moov|wide)", re.DOTALL),
    "Matroska or WebM": re.compile(rb"\x1a\x45\xdf\xa3"),
    "AVI": re.compile(rb"RIFF....AVI ", re.DOTALL),
    "MXF": re.compile(rb"\x06\x0e\x2b\x34"),
    "Ogg": re.compile(rb"OggS"),
    "WMV": re.compile(rb"\x30\x26\xb2\x75"),
    "FLV": re.compile(rb"FLV\x01"),
    "GIF": re.compile(rb"GIF8[79]a"),
}

# PyAV 18 refuses tags that are not UTF-8 unless told otherwise; 19 accepts them and has no option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)


class Data:
    """The bytes of a path or of a seekable binary file, for any number of readers at once."""

    def __init__(self, source: Location | BinaryIO) -> None:
        self._owned = isinstance(source, Path) or callable(source)
        source = source() if callable(source) else source
        if isinstance(source, Path) and not source.is_file():
            raise VideoError("not_found", f"There is no file at {str(source)!r}.")
        try:
            self._file = source.open("rb") if isinstance(source, Path) else source
        except PermissionError as error:
            raise VideoError("not_found", f"{str(source)!r} may not be read.") from error
        self._lock = threading.Lock()
        self._start = 0
        self.bytes_read = 0
        self.size = self._file.seek(0, io.SEEK_END)

    def part(self, start: int, end: int) -> Self:
        """Some of the bytes, as if they were a file of their own."""
        part = copy.copy(self)
        part._owned, part._start, part.size = False, self._start + start, end - start
        return part

    def read(self, offset: int, count: int) -> bytes:
        if offset >= self.size:
            return b""
        with self._lock:
            self.bytes_read += count
            self._file.seek(self._start + offset)
            return self._file.read(min(count, self.size - offset))

    def close(self) -> None:
        if self._owned:
            self._file.close()


class Cursor(io.RawIOBase):
    """One reader's place in `Data`. It has no name, so no extension can sway libav's guess."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        chunk = self._data.read(self._offset, self._data.size if size < 0 else size)
        self._offset += len(chunk)
        return chunk

    def readinto(self, buffer: Any, /) -> int:
        chunk = self.read(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        target = offset + (0, self._offset, self._data.size)[whence]
        if not 0 <= target < 2**63:
            return -1  # libav's way to hear of it: damaged files ask for such places.
        self._offset = target
        return target


@contextmanager
def open_container(data: Data, limits: Limits) -> Iterator[InputContainer]:
    try:
        container = av.open(
            Cursor(data),
            "r",
            options=pixel_cap(limits),
            container_options={
                "format_whitelist": f"{_VIDEO_FORMATS},{_SOUND_FORMATS}",
                "protocol_whitelist": "none",
                # Reading an AVI by its index keeps the frames after a damaged block in their place.
                **({"fflags": "+sortdts"} if is_whole_avi(data) else {}),
            },
            buffer_size=1 << 16,
            **_LENIENT_TAGS,
        )
    except av.FFmpegError as error:
        check_image_size(data, limits)
        raise unreadable(data) from error
    with container:
        yield container


def is_whole_avi(data: Data) -> bool:
    """Whether it is an AVI that has all its bytes, so that any index at its end is whole."""
    head = data.read(0, 12)
    return head[8:] == b"AVI " and int.from_bytes(head[4:8], "little") + 7 <= data.size


def pixel_cap(limits: Limits) -> dict[str, str]:
    """Decoder options that stop a huge frame before it is allocated, with room for padding."""
    if limits.max_pixels is None:
        return {}
    return {"max_pixels": str(min(2 * limits.max_pixels + (1 << 20), 2**31 - 1))}


def check_image_size(data: Data, limits: Limits) -> None:
    """Refuse an image for its size, if that is why it failed: libav calls a huge one invalid."""
    try:
        with warnings.catch_warnings(action="ignore"):
            size = Image.open(io.BufferedReader(Cursor(data)), formats=_IMAGE_FORMATS).size
    except Image.DecompressionBombError as error:
        most = f" of {limits.max_pixels:,} pixels a frame" if limits.max_pixels else ""
        raise VideoError("too_many_pixels", f"The image is past the limit{most}.") from error
    except (OSError, ValueError):
        return
    limits.check_size(*size)


def unreadable(data: Data) -> VideoError:
    """Why libav found nothing in the file."""
    head = data.read(0, 2048)
    for name, signature in _SIGNATURES.items():
        if signature.match(head):
            return VideoError(
                "damaged",
                f"The {name} file is truncated or damaged at 0.00 s: its header or index is "
                "missing or cannot be read. A recording or copy of it may not have finished.",
            )
    if _PLAYLIST.search(head.replace(b"\0", b"")):  # Without zeros, UTF-16 reads as ASCII.
        return VideoError(
            "playlist",
            "The file is a playlist that points at other files. Give the video itself.",
        )
    return VideoError("not_a_video", "The file is not a video or image in a supported format.")


def main_stream(container: InputContainer, data: Data) -> VideoStream:
    """The stream that a player would show."""
    art = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & art]
    if not streams:
        if container.streams.video:
            raise VideoError(
                "cover_art_only", "The file has no video: its only picture is cover art."
            )
        if any(map(is_audible, container.streams.audio)):
            raise VideoError("audio_only", "The file has no video: it holds only sound (audio).")
        raise unreadable(data)
    if any(stream.disposition & Disposition.dependent for stream in streams):
        raise VideoError(
            "unsupported_codec", "The image is a tiled HEIF or AVIF. Save it as JPEG or PNG."
        )
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise VideoError("unsupported_codec", "The video's codec is not one that can be decoded.")
    return max(
        streams,
        key=lambda stream: (
            stream.frames != 1,
            bool(stream.disposition & Disposition.default),
            stream.codec_context.width * stream.codec_context.height,
        ),
    )


def is_audible(stream: AudioStream) -> bool:
    """Whether it can be decoded. Broadcasts announce streams that they never send."""
    context = stream.codec_context
    return context is not None and context.sample_rate > 0 and context.channels > 0


def format_name(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def ratio(value: Any) -> Fraction:
    """A rational of PyAV 18 or 19 as a Fraction; 0 where it is not set."""
    if not value or not value.denominator:
        return Fraction(0)
    return Fraction(value.numerator, value.denominator)
