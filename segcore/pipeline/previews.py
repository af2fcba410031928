"""Small pictures of how a run is going."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints
from segcore._util.graph import sum_rows
from segcore.formats.supervoxels import SupervoxelFrame

_PREVIEW_SIDE = 320


def preview_of_supervoxels(rgb: Bytes, frame: SupervoxelFrame) -> Bytes:
    """Paint supervoxels small, in the mean colours that they have in `rgb`."""
    labels = frame.runs.painted(frame.runs.values)
    pixels = np.column_stack([np.ones(labels.size), rgb.reshape(-1, 3)]).astype(np.float32)
    return preview_of(labels, mean_colours(sum_rows(pixels, labels.ravel(), int(labels.max()) + 1)))


def preview_of(labels: Ints, colours: Bytes) -> Bytes:
    """Paint (H, W) labels small, given (N, 3) colours by label."""
    scale = min(_PREVIEW_SIDE / max(labels.shape), 1)
    size = [max(round(side * scale), 1) for side in labels.shape[::-1]]
    return colours[np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST), np.int32)]


def mean_colours(sums: Floats | Doubles) -> Bytes:
    """(N, 3) RGB from (N, 4) weights and weighted sums."""
    return np.asarray(np.rint(sums[:, 1:] / np.maximum(sums[:, :1], 1e-12)).clip(0, 255), np.uint8)
