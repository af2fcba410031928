"""The maps that a step which carries paint stores, one for each frame."""

from collections.abc import Generator
from contextlib import closing
from struct import Struct
from zipfile import ZipFile

import cv2
import numpy as np
from isal import isal_zlib

from segcore._util.arrays import Floats, Ints
from segcore.pipeline.steps import Workspace
from segcore.results.styles.maps import at_full_size
from segcore.results.styles.rasters import shrink_labels, size_of

_MAPS = "maps.zip"
_SHAPE = Struct("<3I")
_TO_STORED = np.array([[32, 0, 0, 32768], [0, 32, 0, 32768], [0, 0, 1, 0]], np.float64)
_FROM_STORED = np.array([[1 / 32, 0, 0, -1024], [0, 1 / 32, 0, -1024], [0, 0, 1, 0]], np.float64)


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
    """The maps that one step wrote."""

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
