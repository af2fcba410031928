"""Ground truth as folders of PNG files: which frame each file shows, and which ids it holds."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError

from segcore._util.arrays import Ints
from segcore.errors import SegcoreError

_COLOURED = 1 << 24
"""Added to the id of a colour, to set it apart from the greys."""


class TruthError(SegcoreError):
    """The ground truth cannot be read, or does not fit the result."""


@dataclass(frozen=True)
class Timeline:
    """The frames and sizes that truth must fit."""

    source_indices: Sequence[int]
    """For each frame of the result, its place in the source."""
    whole: bool
    """Whether the result has every frame of the source."""
    sizes: tuple[tuple[int, int], ...]
    """(width, height) of the result and of the source."""


@dataclass(frozen=True)
class Truth:
    """For each annotator, the files by frame of the result. They are read one frame at a time."""

    annotators: list[dict[int, Path]]
    void: int | None
    """The value of pixels that were left unlabelled."""
    by_index: bool
    """Whether palette files give their indices, and not their colours."""

    @property
    def frames(self) -> list[int]:
        """The frames that anyone annotated, in order."""
        return sorted({frame for files in self.annotators for frame in files})

    def file(self, frame: int) -> Path:
        """The first annotator's file of an annotated frame."""
        return next(files[frame] for files in self.annotators if frame in files)

    def read(self, frame: int) -> dict[int, Ints]:
        """(H, W) ids from each annotator who labelled a frame."""
        return {
            annotator: _read_ids(files[frame], self.by_index)
            for annotator, files in enumerate(self.annotators)
            if frame in files
        }


def open_truth(
    folder: Path, timeline: Timeline, *, void: int | None = None, first_number: int | None = None
) -> Truth:
    """Find the PNG files in `folder`, or in a subfolder for each annotator.

    `first_number` is the number that a file of the source's first frame has, or would have.
    `void` defaults to that of a clip.json in the folder or beside it.
    """
    if not folder.is_dir():
        raise TruthError("truth_missing", f"The ground truth {folder} is not a folder.")
    groups = [_pngs(folder)]
    if not groups[0]:
        groups = [files for path in _visible(folder) if path.is_dir() and (files := _pngs(path))]
    if not groups:
        raise TruthError("truth_missing", f"There are no PNG files in {folder} or its subfolders.")

    numbered = [_numbered(files, timeline) for files in groups]
    if first_number is None:
        first_number = _first_number({number for files in numbered for number in files}, timeline)
    annotators = [_by_frame(files, first_number, timeline) for files in numbered]
    used = [path for files in annotators for path in files.values()]
    if not used:
        first, last = (first_number + timeline.source_indices[end] for end in (0, -1))
        raise TruthError(
            "truth_mismatch",
            f"No file in {folder} shows a frame of the result, which has "
            f"{len(timeline.source_indices)} of the frames numbered {first} to {last}.",
        )
    by_index = _check_headers(used, timeline)
    return Truth(annotators, _stated_void(folder) if void is None else void, by_index)


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _pngs(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.suffix.lower() == ".png"]


def _numbered(files: list[Path], timeline: Timeline) -> dict[int, Path]:
    """The frame number is the one number that differs between the names."""
    numbers = [[int(digits) for digits in re.findall(r"\d+", path.stem)] for path in files]
    if len(files) == 1 and timeline.whole and len(timeline.source_indices) == 1:
        return {0: files[0]}
    for path, found in zip(files, numbers, strict=True):
        if not found:
            raise TruthError("truth_ambiguous", f"The name of {path} holds no frame number.")
        if len(found) != len(numbers[0]):
            raise TruthError(
                "truth_ambiguous",
                f"{path} is not named like {files[0].name}. Keep one file for each frame.",
            )
    fields = list(zip(*numbers, strict=True))
    varying = [field for field in fields if len(set(field)) > 1] or fields
    if len(set(varying)) > 1:
        raise TruthError(
            "truth_ambiguous",
            f"Several numbers in names like {files[-1]} could be the frame's. Keep one file "
            "for each frame, named by that number alone.",
        )
    by_number: dict[int, Path] = {}
    for number, path in zip(varying[0], files, strict=True):
        if by_number.setdefault(number, path) != path:
            raise TruthError(
                "truth_ambiguous", f"{by_number[number]} and {path.name} are both frame {number}."
            )
    return by_number


def _first_number(numbers: set[int], timeline: Timeline) -> int:
    lowest, highest, length = min(numbers), max(numbers), len(timeline.source_indices)
    if timeline.whole and len(numbers) == length == highest - lowest + 1:
        return lowest
    if timeline.whole and lowest > 0 and highest == length:
        return 1
    if lowest == 1:
        raise TruthError(
            "truth_ambiguous",
            "The lowest file number is 1, which may be the video's first frame or its second. "
            "Give --first-number 1 if the files count from 1, or --first-number 0.",
        )
    return 0


def _by_frame(files: dict[int, Path], first_number: int, timeline: Timeline) -> dict[int, Path]:
    frames = {first_number + index: frame for frame, index in enumerate(timeline.source_indices)}
    strays = sorted(files.keys() - frames.keys())
    if timeline.whole and strays:
        raise TruthError(
            "truth_mismatch",
            f"{files[strays[0]]} is outside the video, whose frames are numbered {min(frames)} "
            f"to {max(frames)}. If they count from another number, give it as --first-number.",
        )
    return {frames[number]: path for number, path in files.items() if number in frames}


def _check_headers(files: list[Path], timeline: Timeline) -> bool:
    """Refuse wrong sizes before any scoring, and tell whether palette indices are ids.

    They are if all files share a palette. An optimiser gives each file its own, or turns grey into
    a palette, and then only the colours mean anything.
    """
    sizes, palettes = timeline.sizes, set()
    for path in files:
        with _opened(path) as image:
            if image.size not in sizes:
                wanted = " or ".join(f"{width}×{height}" for width, height in dict.fromkeys(sizes))
                raise TruthError(
                    "truth_mismatch", f"{path} is {image.width}×{image.height}, and not {wanted}."
                )
            sizes = (image.size,)
            palettes.add(image.palette.tobytes() if image.palette else b"")
    longest = max(palettes, key=len)
    greys = longest[::3]
    grey = greys == longest[1::3] == longest[2::3] and len(set(greys)) == len(greys)
    return not grey and all(palette and longest.startswith(palette) for palette in palettes)


def _read_ids(path: Path, by_index: bool) -> Ints:
    with _opened(path) as image:
        if image.mode in ("L", "I;16") or (image.mode == "P" and by_index):
            ids = np.asarray(image).astype(np.int32)
        else:
            red, green, blue, alpha = np.asarray(image.convert("RGBA"), np.int32).transpose(2, 0, 1)
            grey = (red == green) & (green == blue)
            ids = np.where(grey, red, _COLOURED + red + (green << 8) + (blue << 16))
            drawn = alpha >= 128
            if not drawn.all():  # On a transparent ground, black is a colour too.
                ids = np.where(drawn, np.where(ids == 0, _COLOURED, ids), 0)
    if _is_soft(ids):
        raise TruthError(
            "truth_ambiguous",
            f"{path} has many values that cover no area, as a mask does that was blurred, resized "
            "smoothly or once a JPEG. Save it with one value for each region.",
        )
    return ids


def _is_soft(ids: Ints) -> bool:
    """Whether there are many values, of which most never fill a block of 2 × 2 pixels."""
    corner = ids[:-1, :-1]
    edge = (corner != ids[1:, :-1]) | (corner != ids[:-1, 1:]) | (corner != ids[1:, 1:])
    values = np.unique(corner[edge])
    return len(values) > 16 and np.isin(values, corner[~edge]).mean() < 0.5


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise TruthError("truth_unreadable", f"{path} is not a readable PNG: {error}") from error


class _ClipFacts(BaseModel):
    void: int | None = None


def _stated_void(folder: Path) -> int | None:
    for path in (folder / "clip.json", folder.resolve().parent / "clip.json"):
        if path.is_file():
            try:
                return _ClipFacts.model_validate_json(path.read_text("utf-8-sig", "replace")).void
            except ValidationError as error:
                message = f"{path} does not state a void value: {error.errors()[0]['msg']}"
                raise TruthError("truth_unreadable", message) from error
    return None
