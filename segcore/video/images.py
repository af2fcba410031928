"""A still image, or a folder or zip of numbered images, as stamped pictures."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from fractions import Fraction
from pathlib import Path, PurePosixPath

from av import Packet

from segcore.errors import VideoError
from segcore.video.container import Cursor, Data
from segcore.video.decoder import decode, new_decoder
from segcore.video.facts import Limits, VideoInfo
from segcore.video.picture import Orientation, Picture
from segcore.video.timeline import DEFAULT_RATE, Damage, Stamp, damaged

_CODECS = {
    "png": re.compile(rb"\x89PNG\r\n"),
    "mjpeg": re.compile(rb"\xff\xd8\xff"),
    "webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "tiff": re.compile(rb"II\*\0|MM\0\*"),
    "bmp": re.compile(rb"BM....\0\0\0\0", re.DOTALL),
    "dpx": re.compile(rb"SDPX|XPDS"),
    "jpeg2000": re.compile(rb"\0\0\0\x0cjP  (?!.{12}mjp2)", re.DOTALL),
    "ppm": re.compile(rb"P[1-6]\s+[#\d]"),
}
_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".tif", ".tiff", ".bmp"),
    *(".dpx", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
}
_MAX_BYTES = 512 << 20  # Of one image; 8K at 16 bits with alpha is 283 MB uncompressed.
_MAX_DIRECTORY_BYTES = 64 << 20  # Of a zip's list of files, which is held in memory.
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    ValueError,
)


class Images:
    """Images shown one after another, at 25 a second."""

    origin = Fraction(0)
    broadcast = False
    small = True

    def __init__(
        self, names: Sequence[str], read: Callable[[str], bytes], container: str, limits: Limits
    ) -> None:
        self._names = names
        self._read = read
        self._limits = limits
        limits.check_length(float(len(names) / DEFAULT_RATE), len(names))
        try:
            codec, first = self._load(names[0])
        except Damage as damage:
            raise damaged(Fraction(0), str(damage)) from damage
        width, height = first.orientation.turn(first.stored_size)
        self.info = VideoInfo(
            width=width,
            height=height,
            duration=float(len(names) / DEFAULT_RATE),
            frames=len(names),
            frame_rate=float(DEFAULT_RATE),
            codec=codec,
            container=container,
            has_audio=False,
            has_alpha=first.has_alpha,
        )

    def stamps(self, entry: int | None = None) -> Generator[Stamp]:
        for number in range(entry or 0, len(self._names)):
            yield Stamp(number / DEFAULT_RATE, 1 / DEFAULT_RATE, self._load(self._names[number])[1])

    def outline(self) -> Generator[Stamp]:
        for number in range(len(self._names)):
            yield Stamp(number / DEFAULT_RATE, 1 / DEFAULT_RATE, entry=number)

    def near(self, time: Fraction) -> Generator[Stamp]:
        return self.stamps(round(time * DEFAULT_RATE))

    def count(self) -> tuple[int, Fraction]:
        return len(self._names), len(self._names) / DEFAULT_RATE

    def fault(self) -> None:
        """Each image is checked as it is decoded."""

    def _load(self, name: str) -> tuple[str, Picture]:
        content = self._read(name)
        codec = _codec(content)
        what = f"the image {name!r}" if name else "the image"
        if codec is None:
            raise Damage(f"{what} is empty or not in a supported format")
        if codec == "webp" and content[12:16] == b"VP8X" and b"ANIM" in content[:64]:
            raise VideoError("unsupported_codec", "Animated WebP cannot be decoded.")
        decoder = new_decoder(codec, self._limits)
        try:
            frame = next(decode(decoder, [Packet(content)], self._limits), None)  # type: ignore[list-item]
        except Damage as damage:
            raise Damage(f"{what} does not decode") from damage
        if frame is None:
            raise Damage(f"{what} holds no picture")
        return codec, Picture(frame, Orientation.of(frame))


def is_still(data: Data) -> bool:
    """Whether the file is one image, rather than animated PNG or a stream of JPEG frames."""
    codec = _codec(data.read(0, 32))
    if codec == "png":
        return b"acTL" not in data.read(0, 1 << 16).partition(b"IDAT")[0]
    if codec == "mjpeg":
        head = data.read(0, 8 << 20)
        # Cameras append previews and gain maps to a photograph, and announce them with MPF.
        return b"\xff\xd9\xff\xd8\xff" not in head or b"MPF\0" in head
    return codec is not None


def is_zip(data: Data) -> bool:
    return data.read(0, 4) in (b"PK\3\4", b"PK\5\6")


def from_still(data: Data, limits: Limits) -> Images:
    _check_bytes("", data.size)
    return Images([""], lambda _: data.read(0, data.size), "image", limits)


def from_folder(folder: Path, limits: Limits) -> Images:
    def read(name: str) -> bytes:
        try:
            _check_bytes(name, (folder / name).stat().st_size)
            return (folder / name).read_bytes()
        except (FileNotFoundError, PermissionError) as error:
            raise Damage(f"the image {name!r} cannot be read") from error

    def listing(pattern: str) -> list[str]:
        files = (path for path in folder.glob(pattern) if path.is_file())
        return [path.relative_to(folder).as_posix() for path in files]

    names = _sequence(listing("*")) or _sequence(listing("*/*"))
    return Images(_required(names, "folder"), read, "folder", limits)


def from_zip(data: Data, limits: Limits) -> Images:
    try:
        archive = zipfile.ZipFile(_Rationed(data))
    except _ZIP_ERRORS as error:
        raise damaged(Fraction(0), "the zip's list of files is missing or broken") from error
    names = _required(_sequence(archive.namelist()), "zip")
    members = [archive.getinfo(name) for name in names]
    for member in members:
        _check_bytes(member.filename, member.file_size)
        if member.flag_bits & 1:
            raise VideoError("bad_archive", "The zip is protected by a password.")
        # Python puts no bound on what one block of the other methods unpacks to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise VideoError("bad_archive", "The zip is compressed by a method other than Deflate.")
    if sum(member.compress_size for member in members) > data.size:
        raise VideoError("bad_archive", "The zip's files overlap, as in a zip bomb.")

    def read(name: str) -> bytes:
        try:
            with archive.open(name) as member:
                return member.read(archive.getinfo(name).file_size + 1)
        except _ZIP_ERRORS as error:
            raise Damage(f"the image {name!r} cannot be unpacked") from error

    # No image takes more than 16 bytes a pixel, so far larger files are padding.
    images = Images(names, read, "zip", limits)
    room = 16 * images.info.width * images.info.height + (1 << 20)
    if sum(member.file_size for member in members) > max(room * len(members), 20 * data.size):
        raise VideoError("bad_archive", "The zip unpacks to far more than its images: a zip bomb.")
    return images


class _Rationed(Cursor):
    """Lets no read of a zip take more memory than its list of files may."""

    def read(self, size: int = -1, /) -> bytes:
        if size > _MAX_DIRECTORY_BYTES:
            raise VideoError("bad_archive", "The zip lists too many files.")
        return super().read(size)


def _codec(head: bytes) -> str | None:
    return next((codec for codec, magic in _CODECS.items() if magic.match(head)), None)


def _check_bytes(name: str, size: int) -> None:
    if size > _MAX_BYTES:
        raise VideoError(
            "too_many_pixels",
            f"The image {name!r} takes {size:,} bytes; the limit is {_MAX_BYTES:,}.",
        )


def _sequence(names: Iterable[str]) -> list[str]:
    """The frames among some files, in natural order, without what desktops leave beside them."""
    by_folder: dict[PurePosixPath, list[str]] = defaultdict(list)
    for name in set(names):
        path = PurePosixPath(name.replace("\\", "/"))
        litter = any(part.startswith((".", "__MACOSX")) and part != ".." for part in path.parts)
        if path.suffix.lower() in _SUFFIXES and not litter and not name.endswith("/"):
            by_folder[path.parent].append(name)
    numbered = {
        folder: frames
        for folder, files in by_folder.items()
        if (frames := [name for name in files if re.search(r"\d", PurePosixPath(name).stem)])
    }
    # A cover.jpg beside numbered frames is not one of them.
    found = numbered or by_folder
    if len(found) > 1:
        shown = " and ".join(repr(str(folder)) for folder in sorted(found)[:2])
        raise VideoError(
            "bad_archive", f"There are images in several folders ({shown}). Give one sequence."
        )
    return sorted((name for files in found.values() for name in files), key=_natural)


def _natural(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts runs of digits by their value, however long they are."""
    parts = re.split(r"([0-9]+)", name.casefold())
    keys = [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)]
    return keys, name


def _required(names: list[str], holder: str) -> list[str]:
    if not names:
        raise VideoError(
            "not_a_video", f"The {holder} is not a video: it holds no images (PNG, JPEG, ...)."
        )
    return names
