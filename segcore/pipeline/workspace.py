"""A run's scratch folder: immutable files, and the ledger that makes a checkpoint of them."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from segcore._util import serialization
from segcore._util.arrays import Arrays, Bytes
from segcore.grouping.interface import AnyMethod, Assignment, Summary, SupervoxelFrame
from segcore.pipeline.track import State

FORMAT_VERSION = 1
_END = 1 << 16
_CHUNK = 48  # Most frames in a file.

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Shot:
    colours: Bytes
    """(R, 3) RGB for each of the shot's regions."""
    summary: Summary


class Shelf(Generic[_Item]):
    """Files that each cover the frames from the end of the one before to their own."""

    def __init__(self, folder: Path, name: str, kind: type[_Item]) -> None:
        self.ends: list[int] = []
        self._folder, self._name, self._kind = folder, name, kind

    @property
    def end(self) -> int:
        return self.ends[-1] if self.ends else 0

    def add(self, item: _Item, end: int) -> None:
        serialization.save(self._folder / self._file(end), item)
        self.ends.append(end)

    def read(self, end: int) -> _Item:
        return serialization.load(self._folder / self._file(end), self._kind)

    def by_frame(self, first: int) -> Iterator[tuple[int, _Item]]:
        """For each frame from `first`, the item that covers it and the frame where that begins."""
        for index in range(bisect_right(self.ends, first), len(self.ends)):
            start, end = self.ends[index - 1] if index else 0, self.ends[index]
            yield from [(start, self.read(end))] * (end - max(start, first))

    def files(self) -> list[str]:
        return [self._file(end) for end in self.ends]

    def _file(self, end: int) -> str:
        return f"{self._name}-{end}.npz"


class Stored(Sequence[_Item]):
    """Some of a shelf's items, read only when they are asked for."""

    def __init__(self, shelf: Shelf[_Item], ends: list[int]) -> None:
        self._shelf, self._ends = shelf, ends

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: Any) -> Any:
        ends = self._ends[index]
        return Stored(self._shelf, ends) if isinstance(ends, list) else self._shelf.read(ends)


@dataclass(frozen=True)
class _Ledger:
    fingerprint: str
    tracked_all: bool
    lists: Arrays
    track: Arrays
    tally: Arrays


def digest(video: Path) -> str:
    """Tell one video from another cheaply: by the size and both ends of each of its files."""
    found = hashlib.sha256()
    for path in sorted(video.rglob("*")) if video.is_dir() else [video]:
        if path.is_file():
            with path.open("rb") as file:
                found.update(file.read(_END))
                found.update(b"%d" % file.seek(max(path.stat().st_size - _END, 0)))
                found.update(file.read(_END))
    return found.hexdigest()


class Spool:
    """Carries the first pass's output to the second, and either pass across a restart."""

    def __init__(self, folder: Path, fingerprint: str, method: AnyMethod) -> None:
        """Takes up the folder's last checkpoint, if it has the same `fingerprint`."""
        self.folder = folder
        self.chunks = Shelf(folder, "chunk", tuple[SupervoxelFrame, ...])
        self.assignments = Shelf(folder, "assignment", Assignment)
        self.shots = Shelf(folder, "shot", Shot)
        self.part_ends: list[int] = []
        self.part_files: list[str] = []
        self.state = State()
        self.tracked_all = False
        self._unsaved: list[SupervoxelFrame] = []
        self._fingerprint, self._serial = f"{FORMAT_VERSION} {fingerprint}", 0
        for path in sorted(folder.glob("ledger-*.npz"))[-1:]:
            self._serial = int(path.stem.removeprefix("ledger-"))
            with np.load(path) as arrays:
                ours = arrays.get("/fingerprint") == self._fingerprint
            if ours:
                self._resume(serialization.load(path, _Ledger), method)
            else:
                path.unlink()  # This run will write over the files that it names.

    @property
    def frames(self) -> int:
        """How many have been tracked."""
        return self.chunks.end + len(self._unsaved)

    def add_frame(self, tracked: SupervoxelFrame, state: State) -> None:
        self._unsaved.append(tracked)
        self.state = state
        if len(self._unsaved) == _CHUNK:
            self.flush()

    def flush(self) -> None:
        if self._unsaved:
            self.chunks.add(tuple(self._unsaved), self.frames)
            self._unsaved = []

    def checkpoint(self) -> list[str]:
        """Write a ledger. Returns every file that a resume needs."""
        self.flush()
        self._serial += 1
        ledger = _Ledger(
            self._fingerprint,
            self.tracked_all,
            {name: np.array(values) for name, values in self._lists().items()},
            serialization.pack(self.state.track),
            serialization.pack(self.state.tally),
        )
        path = self.folder / f"ledger-{self._serial:09}.npz"
        serialization.save(path, ledger)
        for older in set(self.folder.glob("ledger-*.npz")) - {path}:
            older.unlink()
        shelved = self.chunks.files() + self.assignments.files() + self.shots.files()
        return [*shelved, *self.part_files, path.name]

    def _lists(self) -> dict[str, list[Any]]:
        return {
            "chunks": self.chunks.ends,
            "assignments": self.assignments.ends,
            "shots": self.shots.ends,
            "part_ends": self.part_ends,
            "part_files": self.part_files,
        }

    def _resume(self, ledger: _Ledger, method: AnyMethod) -> None:
        self.tracked_all = ledger.tracked_all
        for name, values in self._lists().items():
            values += ledger.lists[name].tolist()
        if ledger.track:
            track = serialization.unpack(method.track_type, ledger.track)
            self.state = State(track, serialization.unpack(method.state_type, ledger.tally))
