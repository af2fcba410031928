"""Measures that need no truth: flicker along reference motion, and the error of flat colours."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints, Longs
from segcore.evaluation.pieces import runs

_ROUND_TRIP = 0.5
"""Pixels by which flow there and back may miss its start, for a pixel to count as tracked."""
_SMALLEST_SIDE = 32
"""OpenCV's DIS flow refuses some frames with a shorter side."""


@dataclass(frozen=True)
class Reference:
    """A frame and its reliably tracked pixels, as flat places now and in the frame before."""

    rgb: Bytes
    places: Longs
    origins: Longs


def references(frames: Iterable[Bytes]) -> Iterator[Reference]:
    """Track (H, W, 3) RGB frames with a fixed flow method, whatever the segmentation used."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    before = None
    for rgb in frames:
        now = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        if before is None or min(now.shape) < _SMALLEST_SIDE:
            yield Reference(rgb, np.empty(0, np.int64), np.empty(0, np.int64))
        else:
            back, forth = dis.calc(now, before, None), dis.calc(before, now, None)  # type: ignore[call-overload]
            yield Reference(rgb, *_tracked(back, forth))
        before = now


def _tracked(back: cv2.typing.MatLike, forth: cv2.typing.MatLike) -> tuple[Longs, Longs]:
    height, width = back.shape[:2]
    x = back[..., 0] + np.arange(width, dtype=np.float32)
    y = back[..., 1] + np.arange(height, dtype=np.float32)[:, None]
    miss = back + cv2.remap(forth, x, y, cv2.INTER_LINEAR)
    column, row = np.rint(x).astype(np.int32), np.rint(y).astype(np.int32)
    inside = (column >= 1) & (column < width - 1) & (row >= 1) & (row < height - 1)
    places = np.flatnonzero(inside & (miss[..., 0] ** 2 + miss[..., 1] ** 2 < _ROUND_TRIP**2))
    return places, (row * width + column).take(places).astype(np.int64)


def changed_pixels(before: Ints, now: Ints, reference: Reference) -> int:
    """How many tracked pixels have an id that was not within a pixel of where they came from."""
    ids, origins = now.take(reference.places), reference.origins
    for dy, dx in product((0, -1, 1), repeat=2):
        differs = np.flatnonzero(before.take(origins + (dy * now.shape[1] + dx)) != ids)
        ids, origins = ids[differs], origins[differs]
    return len(ids)


class ColourError:
    """Root mean square error, 0 to 255, of painting each id in one colour for the whole video."""

    def __init__(self) -> None:
        self._squares = 0.0
        self._sums = np.zeros((0, 4))
        """For each id: R, G, B and pixels."""

    def add(self, labels: Ints, rgb: Bytes) -> None:
        starts, lengths = runs(labels)
        ids = labels.take(starts)
        if ids.max() >= len(self._sums):
            self._sums = np.pad(self._sums, [(0, int(ids.max()) + 1), (0, 0)])
        colours = np.add.reduceat(rgb.reshape(-1, 3), starts, dtype=np.int32)
        np.add.at(self._sums, ids, np.c_[colours, lengths])
        self._squares += cv2.norm(rgb, cv2.NORM_L2SQR)

    def value(self) -> float:
        sums = self._sums[self._sums[:, 3] > 0]
        explained = (sums[:, :3] ** 2 / sums[:, 3:]).sum()
        return float(np.sqrt(max(self._squares - explained, 0) / (3 * sums[:, 3].sum())))
