"""supervoxels.zip: the tracked pieces that regions and objects are made of.

It holds an `index`, and for each chunk K its `frames-K`, `names-K` and `graph-K`, all as
`segcore._util.serialization.dumps` writes them. A frame that repeats the one before is left out.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import BinaryIO, Final, Self, TypeVar
from zipfile import BadZipFile, ZipFile

import numpy as np

from segcore._util import serialization
from segcore._util.arrays import Arrays, Floats, Ints, Longs
from segcore._util.pieces import Runs
from segcore.errors import ResultError
from segcore.formats.manifest import SUPERVOXELS
from segcore.formats.run_coding import CodedRuns

VERSION: Final = 2
_STEPS_PER_PIXEL = 4  # Of stored motions.

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class SupervoxelFrame:
    """One frame's supervoxels at the working size, numbered from 0."""

    runs: Runs
    ids: Ints
    """(N,) each one's name, which lasts through the shot."""
    motions: Floats
    """(N, 2) dx and dy in working pixels, to the next frame."""
    arrivals: Floats
    """(N, 2) the same from the frame before."""

    @cached_property
    def labels(self) -> Ints:
        """(H, W) indices into the other arrays."""
        return self.runs.painted(self.runs.values)

    def as_stored(self) -> Self:
        """With its motions rounded as they are in the file."""
        motions, arrivals = (
            np.divide(np.rint(given * _STEPS_PER_PIXEL), _STEPS_PER_PIXEL, dtype=np.float32)
            for given in (self.motions, self.arrivals)
        )
        return replace(self, motions=motions, arrivals=arrivals)


@dataclass(frozen=True)
class ChunkFrames:
    """The tracked frames of a chunk, with the ids that its own tracker gave."""

    numbers: Ints
    """(T,) their frame numbers."""
    runs: CodedRuns
    rows: Ints
    """(N, 3) an id, a place in `numbers`, and the id's label in that frame. Sorted."""
    changes: Ints
    """(N, 4) for each row, its arrival less the row before's motion, and its own motion less that
    arrival, in fractions of a pixel. A supervoxel's motion changes little, so these are small."""

    @classmethod
    def of(cls, numbers: Sequence[int], frames: Sequence[SupervoxelFrame]) -> Self:
        counts = [len(frame.ids) for frame in frames]
        ids = np.concatenate([frame.ids for frame in frames])
        places = np.repeat(np.arange(len(frames), dtype=np.int32), counts)
        labels = np.concatenate([np.arange(count, dtype=np.int32) for count in counts])
        motions = np.vstack([np.hstack([frame.arrivals, frame.motions]) for frame in frames])
        order = np.argsort(ids, kind="stable")
        steps = np.rint(motions.take(order, 0) * _STEPS_PER_PIXEL).astype(np.int32).reshape(-1, 2)
        return cls(
            np.array(numbers, np.int32),
            CodedRuns.of([frame.runs for frame in frames]),
            np.column_stack([ids, places, labels]).take(order, 0),
            np.diff(steps, axis=0, prepend=np.int32(0)).reshape(-1, 4),
        )

    def frame(self, place: int) -> SupervoxelFrame:
        starts, ids, motions = self._by_frame
        own = slice(starts[place], starts[place + 1])
        runs = self.runs.frame(place, own.stop - own.start)
        return SupervoxelFrame(runs, ids[own], motions[own, 2:].copy(), motions[own, :2].copy())

    @cached_property
    def _by_frame(self) -> tuple[Longs, Ints, Floats]:
        """Where each frame starts in the next two: the ids, and their arrivals and motions."""
        ids, places, labels = self.rows.T
        starts = np.cumsum([0, *np.bincount(places)])
        order = np.zeros(len(ids), np.intp)
        order[starts[places] + labels] = np.arange(len(ids))
        steps = np.cumsum(self.changes.reshape(-1, 2), 0, dtype=np.int32).reshape(-1, 4)
        motions = np.divide(steps.take(order, 0), _STEPS_PER_PIXEL, dtype=np.float32)
        return starts, ids[order], motions


@dataclass(frozen=True)
class ChunkGraph:
    """What grouping needs of a chunk, in blocks of a few frames."""

    tracked: Ints
    """The chunk's frame numbers."""
    starts: Ints
    """The first of them in each block."""
    blocks: tuple[Arrays, ...]
    """The method's blocks, packed."""


@dataclass(frozen=True)
class Seam:
    """How two chunks' supervoxels overlap in the earlier one's last frame, which both tracked."""

    pairs: Ints
    """(E, 2) a label of the earlier chunk, and one of the later."""
    areas: Floats
    """(E,) as shares of the frame."""
    earlier_ids: Ints
    """(N,) the name of each of the earlier chunk's labels."""
    later_ids: Ints
    later: Runs
    """The later chunk's labels."""


@dataclass(frozen=True)
class ChunkPart:
    """What ties the frames that a chunk has of one shot to the rest of that shot."""

    first: int
    names: Ints
    """For each id of the chunk's tracker, the supervoxel's name. No other shot has that name."""
    drift: Floats
    """How far light and camera had drifted when the chunk's tracker began to count from 0."""
    seam: Seam | None
    """None where the shot begins."""


ChunkNames = tuple[ChunkPart, ...]


@dataclass(frozen=True)
class Index:
    version: int
    chunks: Ints
    """The first frame of each chunk, and then the number of frames."""
    blocks: Ints
    """The first frame of each block of the graph."""
    tracked: Ints
    """The frames that have supervoxels of their own."""
    most_regions: int
    """The most regions in a frame that the graph can give; 0 if there is no graph."""


def tracked_frames(
    span: range, chunks: Ints, read: Callable[[int], tuple[ChunkFrames, ChunkNames]]
) -> Iterator[tuple[int, SupervoxelFrame]]:
    """The tracked frames in a span, by number. Their motions lead from one to the next."""
    first, last = np.searchsorted(chunks, [span.start, span.stop - 1], "right") - 1
    for chunk in range(first, last + 1):
        frames, parts = read(chunk)
        for place, number in enumerate(frames.numbers.tolist()):
            if number in span:
                frame = frames.frame(place)
                names = [part.names for part in parts if part.first <= number][-1]
                yield number, replace(frame, ids=names[frame.ids])


class Supervoxels:
    """Reads a supervoxels.zip, and closes the file that it is given. Raises ResultError."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        try:
            self._archive = ZipFile(file)
            self.index = self.read("index", Index)
        except (BadZipFile, ResultError) as error:
            file.close()
            raise _damaged() from error
        if self.index.version != VERSION:
            file.close()
            message = f"{SUPERVOXELS} has version {self.index.version}; this release reads 2."
            raise ResultError("unsupported_format", message)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def content(self, member: str) -> bytes:
        try:
            return self._archive.read(member)
        except (BadZipFile, KeyError) as error:
            raise _damaged() from error

    def read(self, member: str, kind: type[_Value]) -> _Value:
        try:
            return serialization.loads(kind, self.content(member))
        except ValueError as error:
            raise _damaged() from error

    def frames(self, span: range) -> Generator[SupervoxelFrame, None, None]:
        """Every frame of a span. Nothing moves between a frame and its repeat."""
        if not span:
            return
        starts = np.append(self.index.tracked, self.index.chunks[-1])
        place = int(np.searchsorted(starts, span.start, "right")) - 1
        found = tracked_frames(range(starts[place], span.stop), self.index.chunks, self._chunk)
        for (first, frame), end in zip(found, starts[place + 1 :], strict=False):
            for number in range(max(first, span.start), min(end, span.stop)):
                motions, arrivals = frame.motions * (number == end - 1), frame.arrivals
                yield replace(frame, motions=motions, arrivals=arrivals * (number == first))

    def _chunk(self, chunk: int) -> tuple[ChunkFrames, ChunkNames]:
        return self.read(f"frames-{chunk}", ChunkFrames), self.read(f"names-{chunk}", ChunkNames)


def _damaged() -> ResultError:
    message = f"{SUPERVOXELS} is damaged. Delete it, and the video is tracked again when needed."
    return ResultError("damaged_result", message)
