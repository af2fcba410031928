"""Which files of a folder or zip are the frames of its image sequence, going by their names.

This module imports no decoder, so that a client can list the files to upload.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

from segcore.errors import VideoError

_TYPES = {
    **{suffix: suffix for suffix in (".png", ".exr", ".webp", ".bmp", ".dpx", ".jp2")},
    **dict.fromkeys((".jpg", ".jpeg", ".jfif"), ".jpg"),
    **dict.fromkeys((".tif", ".tiff"), ".tif"),
    **dict.fromkeys((".ppm", ".pgm", ".pbm", ".pnm"), ".pnm"),
}
_DIGITS = re.compile(r"[0-9]+")
_DATE_AND_TIME = re.compile(r"(19|20)\d\d\D?[01]\d\D?[0-3]\d\D{0,4}[0-2]?\d\D?[0-5]\d\D?[0-5]\d")
_SECONDS = re.compile(r"(?<![vV0-9])[0-9]+\.[0-9]+")
_PREVIEW = re.compile(
    r"(?<![a-z])(thumb(nail)?s?|previews?|prox(y|ies)|poster|cover|contact|folder)(?![a-z])"
)
_DEPTH = 3  # Levels of a folder that are searched.
_NAMED = 8  # Names that one message lists.


@dataclass(frozen=True)
class Listing:
    """The frames in order, by their path within the folder or zip."""

    frames: list[str]
    left_out: list[str]
    """The other images."""

    @property
    def warnings(self) -> list[str]:
        notes = []
        if self.left_out:
            names = _some([repr(name) for name in self.left_out])
            notes.append(f"Images that are not part of the sequence were left out: {names}.")
        steps = list(pairwise(frame_numbers(self.frames) or ()))
        counts = Counter(after - before for before, after in steps)
        usual = max(counts, key=lambda step: (counts[step], -step), default=1)
        if gaps := [f"from {a} to {b}" for a, b in steps if b - a != usual]:
            notes.append(
                f"The sequence has a gap: its numbers jump {_some(gaps)}. "
                "The frames that are there follow one another."
            )
        return notes


def frame_files(folder: Path) -> list[Path]:
    """The frames of a folder's sequence, in order. Raises VideoError."""
    return [folder / name for name in list_folder(folder).frames]


def list_folder(folder: Path) -> Listing:
    """The sequence in a folder, or in one of its subfolders. Raises VideoError."""
    names: list[str] = []
    level = [folder]
    for _ in range(_DEPTH):
        paths = [path for parent in level for path in parent.glob("[!.]*")]
        names += _images(path.relative_to(folder).as_posix() for path in paths if path.is_file())
        if any(not _is_preview(group[0]) for group in _sequences(names)):
            break
        level = [path for path in paths if path.is_dir()]
    return list_names(names, "folder")


def list_names(names: Iterable[str], holder: str) -> Listing:
    """The sequence among the paths of the files in a `holder`, such as "zip". Raises VideoError."""
    images = _images(names)
    if not images:
        message = f"The {holder} is not a video: it holds no images (PNG, JPEG, EXR, ...)."
        raise VideoError("not_a_video", message)
    proper = [name for name in images if not _is_preview(name)]
    found = _sequences(proper) or _sequences(images)
    if found:
        top = min((_path(group[0]).parent for group in found), key=lambda path: len(path.parts))
        found = [group for group in found if top not in _path(group[0]).parent.parents]
    # Among many files named by a hash, a few share a pattern by chance.
    if not found or (len(found) == 1 and _outnumbered(found[0], proper)):
        loose = proper or images
        numbered = [name for name in loose if _fields(name)]
        found = _grouped(numbered if 2 * len(numbered) >= len(loose) else loose, _place)
    if len(found) > 1:
        shown = _some([_describe(group) for group in found])
        raise VideoError(
            "bad_archive", f"The {holder} holds several sequences: {shown}. Give only one."
        )
    frames = set(found[0])
    return Listing(found[0], [name for name in images if name not in frames])


def frame_numbers(names: Sequence[str]) -> list[int] | None:
    """The number in the name of each file of a sequence; None unless one number counts them."""
    fields = [_fields(name) for name in names]
    if len({len(row) for row in fields}) != 1 or not fields[0]:
        return None
    if len(names) > 1 and _DATE_AND_TIME.search(names[0]) and not _counts_up(names):
        return None
    place = _counter(fields)
    numbers = [int(row[place][-18:]) for row in fields]
    return numbers if all(a < b for a, b in pairwise(numbers)) else None


def _images(names: Iterable[str]) -> list[str]:
    """The images in natural order, without what desktops leave beside them."""

    def is_image(name: str) -> bool:
        path = _path(name)
        litter = any(part.startswith((".", "__MACOSX")) and part != ".." for part in path.parts)
        return path.suffix.lower() in _TYPES and not litter and not name.endswith("/")

    return sorted(filter(is_image, set(names)), key=_natural)


def _sequences(names: Iterable[str]) -> list[list[str]]:
    """The runs of at least two files of one folder and type that differ only in their number."""
    alike = _grouped(
        filter(_fields, names),
        lambda name: (_place(name), _DIGITS.sub("#", _path(name).stem.casefold())),
    )
    return [group for files in alike for group in _by_take(files) if len(group) > 1]


def _by_take(names: list[str]) -> list[list[str]]:
    """Part files of one pattern by their other numbers, such as a shot's or a version's."""
    if (_DATE_AND_TIME.search(names[0]) and not _counts_up(names)) or _counts_seconds(names):
        return [names]
    place = _counter([_fields(name) for name in names])
    takes = _grouped(names, lambda name: (*_fields(name)[:place], *_fields(name)[place + 1 :]))
    if len(takes) == len(names) or len(takes) > max(2, len(names) / 2):
        return [names]  # The others change from frame to frame too, as a time does.

    def by_padding(take: list[str]) -> list[list[str]]:
        distinct = len({_fields(name)[place].lstrip("0") for name in take}) == len(take)
        return [take] if distinct else _grouped(take, lambda name: len(_fields(name)[place]))

    return [group for take in takes for group in by_padding(take)]


def _counts_up(names: Sequence[str]) -> bool:
    """Whether names that hold a date and time have a frame number besides."""
    return len({_DATE_AND_TIME.sub("", name) for name in names}) > 1


def _counts_seconds(names: Sequence[str]) -> bool:
    """Whether the names hold evenly rising decimals, as 0.96 and 1.00, not takes and frames."""
    found = [_SECONDS.search(_path(name).stem) for name in names]
    steps = [b - a for a, b in pairwise(float(match[0]) for match in found if match)]
    return all(found) and bool(steps) and max(steps) < 1.9 * min(steps)


def _counter(fields: Sequence[Sequence[str]]) -> int:
    """Which of the numbers in the names counts frames: the last of those that vary most."""
    variety = [len(set(column)) for column in zip(*fields, strict=True)]
    return max(range(len(variety)), key=lambda place: (variety[place], place))


def _outnumbered(frames: list[str], images: list[str]) -> bool:
    return 2 * len(frames) < sum(_place(name) == _place(frames[0]) for name in images)


def _grouped(names: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return list(groups.values())


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _place(name: str) -> tuple[PurePosixPath, str]:
    """A file's folder and type."""
    path = _path(name)
    return path.parent, _TYPES[path.suffix.lower()]


def _fields(name: str) -> list[str]:
    return _DIGITS.findall(name.replace("\\", "/").rpartition("/")[2].rpartition(".")[0])


def _is_preview(name: str) -> bool:
    return bool(_PREVIEW.search(name.casefold()))


def _natural(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts runs of digits by their value, however long they are."""
    parts = re.split(r"([0-9]+)", name.casefold())
    keys = [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)]
    return keys, name


def _describe(group: list[str]) -> str:
    return repr(group[0]) if len(group) == 1 else f"{group[0]!r} to {group[-1]!r}"


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(items[:_NAMED]) + more
