"""What a step that follows surfaces stores: each frame's map, and its state for the next step."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from struct import Struct
from zipfile import ZipFile

import cv2
import numpy as np
from isal import isal_zlib

from segcore._util.arrays import Arrays, Floats, Ints
from segcore._util.memory import keep_freed_memory
from segcore._util.sizes import Size
from segcore._util.threads import mapped
from segcore.pipeline.steps import Workspace
from segcore.results.exports.job import ExportJob
from segcore.results.styles.following import StepBack, step_back
from segcore.results.styles.maps import at_full_size
from segcore.results.styles.rasters import shrink_labels, size_of
from segcore.results.styles.small_frame import SmallFrame

_MAPS, _STATE = "maps.zip", "state.npz"
_SHAPE = Struct("<3I")
_TO_STORED = np.array([[32, 0, 0, 32768], [0, 32, 0, 32768], [0, 0, 1, 0]], np.float64)
_FROM_STORED = np.array([[1 / 32, 0, 0, -1024], [0, 1 / 32, 0, -1024], [0, 0, 1, 0]], np.float64)


def small_frames(job: ExportJob, span: range, size: Size) -> Iterator[SmallFrame]:
    for frame in job.read(span, source=True):
        yield SmallFrame(frame.rgb(size), shrink_labels(frame.labels, size))


def steps_back(job: ExportJob, frames: Iterable[SmallFrame]) -> Generator[StepBack, None, None]:
    """For each frame but the first. Following is sequential, but these can use an idle core."""
    keep_freed_memory()
    return mapped(
        lambda pair: step_back(*pair[::-1]), pairwise(frames), lambda: job.workspace.threads > 1
    )


def write_maps(workspace: Workspace, maps: Generator[tuple[int, Floats]]) -> None:
    """Store (h, w, 3) planes by frame: offsets of up to 1024 pixels, and a 16-bit number."""
    with closing(maps), ZipFile(workspace.folder / _MAPS, "w") as archive:
        for frame, planes in maps:
            stored = np.rint(cv2.transform(planes, _TO_STORED)).clip(0, 65535).astype(np.uint16)
            stored[1:] -= stored[:-1]  # Rows nearly repeat. This is far quicker to read than PNG.
            content = _SHAPE.pack(*stored.shape) + isal_zlib.compress(stored.data, 1)
            archive.writestr(str(frame), content)
            workspace.report(0)


class StoredMaps:
    """The maps that one step wrote, as a context manager."""

    def __init__(self, workspace: Workspace, step: str) -> None:
        self._file = workspace.open(step, _MAPS)
        self._archive = ZipFile(self._file)

    def close(self) -> None:
        self._file.close()

    def read(self, frame: int, labels: Ints) -> Floats:
        """(H, W, 3) at the size of the frame's labels, and in their pixels."""
        content = self._archive.read(str(frame))
        changes = np.frombuffer(isal_zlib.decompress(content[_SHAPE.size :]), np.uint16)
        rows = changes.reshape(_SHAPE.unpack_from(content))
        stored = rows.cumsum(axis=0, dtype=np.uint16).astype(np.float32)
        planes = np.asarray(cv2.transform(stored, _FROM_STORED), np.float32)
        return at_full_size(planes, shrink_labels(labels, size_of(planes)), labels)


def write_state(workspace: Workspace, arrays: Arrays) -> None:
    np.savez(workspace.folder / _STATE, allow_pickle=False, **arrays)


def read_state(workspace: Workspace, step: str) -> Arrays:
    with workspace.open(step, _STATE) as file, np.load(file) as arrays:
        return dict(arrays)
