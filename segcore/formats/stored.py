"""A finished segmentation, opened for reading."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Self

from segcore._util.arrays import Ints
from segcore.errors import ResultError
from segcore.formats.hierarchy import Level, Region
from segcore.formats.manifest import LABELS, MANIFEST, SUPERVOXELS, Manifest
from segcore.formats.objects import Objects, object_names
from segcore.formats.source import Location, SourceVideo
from segcore.formats.supervoxels import SupervoxelFrame, Supervoxels
from segcore.video.labels import LabelVideo


class StoredResult:
    """Labels by frame and metadata by region. Threads can share it.

    Wherever a call takes `regions`, that is the level of the hierarchy: the mean number of regions
    wanted in a frame. None, or more than were stored, gives the stored level.
    """

    def __init__(
        self,
        manifest: Manifest,
        open_file: Callable[[str], BinaryIO],
        source: Location | None = None,
        object_names: Iterable[str] = (),
    ) -> None:
        """For a result kept anywhere: `open_file` opens one of its files by name, seekable."""
        self.manifest = manifest
        self.source = SourceVideo(manifest, source)
        self.folder: Path | None = None
        self.place: Path | None = None
        """`folder` as an absolute path."""
        self.open_file = open_file
        self._object_names = tuple(object_names)
        self._level = lru_cache(maxsize=4)(lambda regions: Level.of(manifest, regions))

    @classmethod
    def open(cls, folder: str | Path, source: str | Path | None = None) -> Self:
        """Open a result's folder. Give `source` if the video has moved since it was segmented."""
        folder = Path(folder)
        if not (folder / MANIFEST).is_file():
            message = f"{folder} is not a finished result: it is no folder with a {MANIFEST}."
            raise ResultError("no_result", message)
        manifest = Manifest.parse((folder / MANIFEST).read_bytes())
        return cls.in_folder(folder, manifest, None if source is None else Path(source))

    @classmethod
    def in_folder(cls, folder: Path, manifest: Manifest, source: Path | None) -> Self:
        """Like `open`, with the manifest at hand."""
        place = folder.absolute()
        result = cls(manifest, lambda name: (place / name).open("rb"), source and source.absolute())
        result.folder, result.place = folder, place
        return result

    def __len__(self) -> int:
        """The number of frames."""
        return self.manifest.frame_count

    @property
    def regions(self) -> Mapping[int, Region]:
        """The stored level's regions by id."""
        return self.level(None)

    @property
    def object_names(self) -> tuple[str, ...]:
        """The objects that have a file, as of now."""
        return tuple(object_names(self.place)) if self.place else self._object_names

    @property
    def objects(self) -> Objects:
        """The named objects, as of now."""
        return Objects(self.manifest, self.open_file, self.object_names)

    @property
    def has_supervoxels(self) -> bool:
        """False if they were not kept, or were left behind when the result was copied."""
        if self.manifest.supervoxels is None:
            return False
        try:
            with self.open_file(SUPERVOXELS):
                return True
        except FileNotFoundError:
            return False

    def iter_supervoxels(
        self, first: int = 0, last: int | None = None
    ) -> Generator[SupervoxelFrame, None, None]:
        """The supervoxels of each frame from `first` to `last`, inclusive."""
        span = self.span(first, last)
        if not self.has_supervoxels:
            message = f"The result has no {SUPERVOXELS}: regroup it to track them again."
            raise ResultError("no_supervoxels", message)
        with Supervoxels(self.open_file(SUPERVOXELS)) as supervoxels:
            yield from supervoxels.frames(span)

    def level(self, regions: int | None) -> Level:
        """The regions of a level by id, and the table that takes stored ids to them."""
        if regions is not None and regions < 1:
            raise ResultError("bad_level", f"regions must be at least 1; got {regions}.")
        return self._level(regions)

    def labels(self, frame: int, regions: int | None = None) -> Ints:
        """One frame's (H, W) ids."""
        frame = self.span(frame, frame).start  # A plain int, also from a NumPy one.
        with self._label_video() as video:
            return self.level(regions).relabel(video.read(frame))

    def iter_labels(
        self, first: int = 0, last: int | None = None, regions: int | None = None
    ) -> Generator[Ints, None, None]:
        """(H, W) ids for each frame from `first` to `last`, inclusive."""
        span, level = self.span(first, last), self.level(regions)
        with self._label_video() as video:
            for frame in span:
                yield level.relabel(video.read(frame))

    def span(self, first: int = 0, last: int | None = None) -> range:
        """The frames from `first` to `last`, inclusive. Raises ResultError unless all exist."""
        last = len(self) - 1 if last is None else last
        for frame in (first, last):
            if not 0 <= frame < len(self):
                message = f"There is no frame {frame}: the result has frames 0 to {len(self) - 1}."
                raise ResultError("frame_out_of_range", message)
        return range(first, last + 1)

    def require_labels(self) -> None:
        """Raise ResultError if the result was written without its label video."""
        if LABELS not in self.manifest.files:
            message = f"The result has no {LABELS}: segment again with `labels` among the outputs."
            raise ResultError("no_labels", message)

    @contextmanager
    def _label_video(self) -> Iterator[LabelVideo]:
        self.require_labels()
        try:
            file = self.open_file(LABELS)
        except FileNotFoundError as error:
            raise ResultError("no_labels", f"The result's {LABELS} is missing.") from error
        with file, LabelVideo(file) as video:
            yield video
