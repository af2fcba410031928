"""An object's file, and reading the objects of a result together.

The file is a zip. `object.json` is an `ObjectRecord`, and `prompts.json` holds the prompts.
`masks/N.npy` holds the 32 frames from 32 N on, as uint32: each frame's number of runs, then the
lengths of the runs, which go in reading order and begin outside the object. A frame without the
object has no runs, and 32 such frames have no member. `guesses/F.npy` holds the runs of the mask
that the clicks on frame F correct.
"""

import io
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Final, Literal, Self
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from segcore._util.arrays import Mask
from segcore.errors import ResultError
from segcore.formats.manifest import Manifest

FORMAT_VERSION: Final = 2
OBJECTS = "objects"
BLOCK = 32

MaskRuns = NDArray[np.uint32]
Indices = NDArray[np.uint16]
NO_RUNS: MaskRuns = np.empty(0, np.uint32)


class ObjectRecord(BaseModel):
    """What is known of a tracked object, apart from its prompts and masks."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    format_version: Literal[2] = FORMAT_VERSION
    engine_version: str
    name: str
    tracker: Literal["graph", "sam2"]
    """The one that ran."""
    created: float
    """Seconds since 1970. Correcting an object does not make it newer."""
    footage: str
    """As `footage_key` gives it."""
    width: int
    height: int
    shown_frames: list[int]
    """Frames in which a prompt shows the object, so that it beats the guesses of others."""
    corrected_frames: list[int]
    """Frames whose clicks correct a guess."""


def object_file(name: str) -> str:
    """The name of an object's file within a result."""
    return f"{OBJECTS}/{name}.zip"


def object_names(folder: Path) -> list[str]:
    """The names of the object files in a result's folder, damaged ones included."""
    paths = (folder / OBJECTS).glob("[A-Za-z0-9]*.zip")
    return sorted(path.stem for path in paths if _is_object(path))


def _is_object(path: Path) -> bool:
    """Whether a zip's first member is `object.json`. A user may keep other zips in the folder."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(41)[26:] == b"\x0b\0\0\0object.json"
    return False


def footage_key(manifest: Manifest) -> str:
    """Tells results apart unless they show the same frames, in which case they share objects."""
    source, frames = manifest.source, zlib.crc32(manifest.frames.source_index.tobytes())
    origin = source.bytes or source.checksum or source.name
    return f"{origin}:{manifest.width}x{manifest.height}:{frames:08x}"


def to_runs(mask: Mask) -> MaskRuns:
    """The lengths of an (H, W) mask's runs."""
    changes = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    if not len(changes):
        return NO_RUNS
    return np.diff(changes, prepend=0, append=mask.size).astype(np.uint32)


def from_runs(runs: MaskRuns, size: tuple[int, int]) -> Mask:
    """The mask of a frame of (width, height)."""
    if not len(runs):
        return np.zeros(size[::-1], bool)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(size[::-1])


def write_object(
    path: Path,
    record: ObjectRecord,
    prompts: str,
    blocks: Iterable[tuple[int, Sequence[MaskRuns]]],
    guesses: Mapping[int, MaskRuns],
) -> None:
    """Write an object's file. Each block is a number, and the runs of its `BLOCK` frames."""
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("object.json", record.model_dump_json(indent=1))
        archive.writestr("prompts.json", prompts)
        for number, frames in blocks:
            if any(counts := [len(runs) for runs in frames]):
                with archive.open(f"masks/{number}.npy", "w") as member:
                    np.save(member, np.concatenate([np.array(counts, np.uint32), *frames]))
        for frame, runs in guesses.items():
            with archive.open(f"guesses/{frame}.npy", "w") as member:
                np.save(member, runs)


class StoredObject:
    """One object as it was tracked, whatever other objects claim. It closes `file`."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._name = name
        with ExitStack() as stack, self._reading():
            self._archive = stack.enter_context(ZipFile(stack.enter_context(file)))
            fields = from_json(self._archive.read("object.json"))
            if fields["format_version"] != FORMAT_VERSION:
                raise ResultError(
                    "unsupported_format",
                    f"The object {name!r} has format version {fields['format_version']}; "
                    f"this release reads version {FORMAT_VERSION}.",
                )
            self.record = ObjectRecord.model_validate(fields | {"name": name})
            self._resources = stack.pop_all()
        self._members = set(self._archive.namelist())
        self._latest: tuple[int, Sequence[MaskRuns]] = -1, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def prompts_json(self) -> bytes:
        """For `segcore.objects.prompts.Prompts.model_validate_json`."""
        with self._reading():
            return self._archive.read("prompts.json")

    def runs(self, frame: int) -> MaskRuns:
        number, place = divmod(frame, BLOCK)
        if (member := f"masks/{number}.npy") not in self._members:
            return NO_RUNS
        latest = self._latest
        if latest[0] != number:
            values = self._array(member)
            latest = self._latest = number, np.split(values[BLOCK:], values[: BLOCK - 1].cumsum())
        return latest[1][place]

    def mask(self, frame: int) -> Mask:
        with self._reading():
            return from_runs(self.runs(frame), (self.record.width, self.record.height))

    def guess(self, frame: int) -> MaskRuns:
        """What the clicks on one of the record's `corrected_frames` correct."""
        return self._array(f"guesses/{frame}.npy")

    def _array(self, member: str) -> MaskRuns:
        with self._reading():
            return np.asarray(np.load(io.BytesIO(self._archive.read(member))), np.uint32)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            message = f"{object_file(self._name)} is damaged. Delete that object and mark it again."
            raise ResultError("damaged_result", message) from error


class Objects:
    """The objects of a result. No pixel is in two: a prompt beats a guess, then the newer wins.

    `open_file` opens `object_file(name)`, seekable, for each of the `names`. Threads can share it.
    """

    def __init__(
        self, manifest: Manifest, open_file: Callable[[str], BinaryIO], names: Iterable[str]
    ) -> None:
        self._manifest, self._open_file, self._names = manifest, open_file, tuple(names)

    @cached_property
    def records(self) -> dict[str, ObjectRecord]:
        """By name, oldest first. Objects that other footage left in the folder do not count."""
        records, footage = [], footage_key(self._manifest)
        for name in self._names:
            with self._open(name) as stored:
                records += [stored.record] * (stored.record.footage == footage)
        records.sort(key=lambda record: (record.created, record.name))
        return {record.name: record for record in records}

    @property
    def names(self) -> list[str]:
        """Oldest first."""
        return list(self.records)

    def index(self, name: str) -> int:
        """An object's number in `iter_indices`, from 1. Raises ResultError if there is none."""
        if name not in self.records:
            others = f"Its objects are {', '.join(self.records)}" if self.records else "It has none"
            raise ResultError("no_object", f"The result has no object {name!r}. {others}.")
        return self.names.index(name) + 1

    def open(self, name: str) -> StoredObject:
        self.index(name)
        return self._open(name)

    def iter_indices(self, span: range) -> Generator[Indices, None, None]:
        """(H, W) for each frame: 0, or the `index` of the object that has the pixel."""
        with ExitStack() as stack:
            objects = [stack.enter_context(self._open(name)) for name in self.records]
            shown = [set(stored.record.shown_frames) for stored in objects]
            for frame in span:
                indices = np.zeros((self._manifest.height, self._manifest.width), np.uint16)
                for _, place in sorted((frame in own, i) for i, own in enumerate(shown)):
                    if len(objects[place].runs(frame)):
                        indices[objects[place].mask(frame)] = place + 1
                yield indices

    def iter_masks(self, names: Iterable[str], span: range) -> Generator[Mask, None, None]:
        """(H, W) for each frame: the pixels that any of the named objects has."""
        wanted = [self.index(name) for name in names]
        for indices in self.iter_indices(span):
            mask = np.zeros(indices.shape, bool)
            for index in wanted:
                mask |= indices == index
            yield mask

    def mask(self, name: str, frame: int) -> Mask:
        """One object's (H, W) pixels in one frame."""
        (mask,) = self.iter_masks([name], range(frame, frame + 1))
        return mask

    def claimed(self, name: str, frame: int, shown: bool) -> Mask:
        """The pixels that others would win from an object, which need not be stored yet.

        `shown` says whether a prompt shows it in that frame.
        """
        rank = shown, self.index(name) if name in self.records else len(self.records) + 1
        mask = np.zeros((self._manifest.height, self._manifest.width), bool)
        for index, (other, record) in enumerate(self.records.items(), 1):
            if other != name and (frame in record.shown_frames, index) > rank:
                with self._open(other) as stored:
                    mask |= stored.mask(frame)
        return mask

    def _open(self, name: str) -> StoredObject:
        return StoredObject(self._open_file(object_file(name)), name)
