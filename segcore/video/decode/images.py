"""An image file, or a folder or zip of numbered images, as stamped pictures."""

import re
import zipfile
import zlib
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from fractions import Fraction
from pathlib import Path, PurePosixPath

from av import Packet

from segcore.errors import VideoError
from segcore.video.decode import webp
from segcore.video.decode.container import Cursor, Data
from segcore.video.decode.decoder import decode, new_decoder
from segcore.video.decode.picture import Orientation, Picture
from segcore.video.decode.timeline import DEFAULT_RATE, MIN_STEP, Damage, Stamp, damaged
from segcore.video.metadata import Limits, VideoInfo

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
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


class Images:
    """Pictures shown one after another. `time` gives the start of each, and the end of the last."""

    origin = Fraction(0)
    broadcast = False
    small = True

    def __init__(
        self,
        count: int,
        load: Callable[[int], tuple[str, Picture]],
        container: str,
        limits: Limits,
        time: Callable[[int], Fraction] = lambda number: number / DEFAULT_RATE,
    ) -> None:
        self._count, self._load, self._time = count, load, time
        limits.check_length(float(time(count)), count)
        try:
            codec, first = load(0)
        except Damage as damage:
            raise damaged(Fraction(0), str(damage)) from damage
        width, height = first.orientation.turn(first.stored_size)
        self.info = VideoInfo(
            width=width,
            height=height,
            duration=float(time(count)),
            frames=count,
            frame_rate=float(count / time(count)),
            codec=codec,
            container=container,
            has_audio=False,
            has_alpha=first.has_alpha,
        )

    def stamps(self, entry: int | None = None) -> Generator[Stamp]:
        for number in range(entry or 0, self._count):
            yield Stamp(*self._span(number), self._load(number)[1])

    def outline(self) -> Generator[Stamp]:
        for number in range(self._count):
            yield Stamp(*self._span(number), entry=number)

    def near(self, time: Fraction) -> Generator[Stamp]:
        return self.stamps(bisect(range(self._count), time - MIN_STEP / 2, key=self._time))

    def count(self) -> tuple[int, Fraction]:
        return self._count, self._time(self._count)

    def fault(self) -> None:
        """Each image is checked as it is decoded."""

    def _span(self, number: int) -> tuple[Fraction, Fraction]:
        return self._time(number), self._time(number + 1) - self._time(number)


def _from_files(
    names: Sequence[str], read: Callable[[str], bytes], container: str, limits: Limits
) -> Images:
    def load(number: int) -> tuple[str, Picture]:
        content = read(names[number])
        codec = _codec(content)
        what = f"the image {names[number]!r}" if names[number] else "the image"
        if codec is None:
            raise Damage(f"{what} is empty or not in a supported format")
        try:
            frame = next(decode(new_decoder(codec, limits), [Packet(content)], limits), None)  # type: ignore[list-item]
        except Damage as damage:
            raise Damage(f"{what} does not decode") from damage
        if frame is None:
            raise Damage(f"{what} holds no picture")
        return codec, Picture(frame, Orientation.of(frame))

    return Images(len(names), load, container, limits)


def is_image(data: Data) -> bool:
    """Whether the file is one image, rather than animated PNG or a stream of PNG or JPEG frames."""
    codec = _codec(data.read(0, 32))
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


def from_image(data: Data, limits: Limits) -> Images:
    _check_bytes("", data.size)
    if not webp.is_animated(data.read(0, 32)):
        return _from_files([""], lambda _: data.read(0, data.size), "image", limits)
    animation = webp.Animation(data.read(0, data.size), limits)
    return Images(
        len(animation.times) - 1,
        lambda number: ("webp", animation.picture(number)),
        "webp",
        limits,
        animation.times.__getitem__,
    )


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
    return _from_files(_required(names, "folder"), read, "folder", limits)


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
    images = _from_files(names, read, "zip", limits)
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
