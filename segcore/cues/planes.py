"""Pictures laid out for kernels that work on lanes: a plane for each channel, with side margins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Floats
from segcore._util.kernels import kernel
from segcore._util.lanes import LANES

MARGIN = LANES + 1
"""Columns on either side that repeat the edge. Lanes may start in one, and end in the other."""


def as_planes(picture: NDArray[Any]) -> Floats:
    """Turn an (H, W, 3) picture of bytes or floats into (3, H, W + 2 `MARGIN`) floats."""
    if picture.ndim != 3 or picture.shape[2] != 3:
        raise ValueError(f"need (H, W, 3); got {picture.shape}")
    planes = np.empty((3, len(picture), picture.shape[1] + 2 * MARGIN), np.float32)
    _split(np.ascontiguousarray(picture).reshape(len(picture), -1), planes)
    return planes


def with_margins(values: NDArray[Any]) -> NDArray[Any]:
    """An (H, W) map with the same margins."""
    wide = np.empty((len(values), values.shape[1] + 2 * MARGIN), values.dtype)
    wide[:, :MARGIN], wide[:, MARGIN:-MARGIN] = values[:, :1], values
    wide[:, -MARGIN:] = values[:, -1:]
    return wide


@kernel
def _split(rows: NDArray[Any], planes: Floats) -> None:
    width = rows.shape[1] // 3
    for y in range(len(rows)):
        row = rows[y]
        first, second, third = planes[0, y, MARGIN:], planes[1, y, MARGIN:], planes[2, y, MARGIN:]
        for x in range(width):
            first[x], second[x], third[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        for c in range(3):
            for x in range(MARGIN):
                planes[c, y, x], planes[c, y, MARGIN + width + x] = row[c], row[3 * width - 3 + c]
