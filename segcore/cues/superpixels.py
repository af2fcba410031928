"""Superpixels by SLIC, cheap enough to make for every frame."""

import numpy as np

from segcore._util.arrays import Floats, Ints, Real
from segcore._util.kernels import kernel
from segcore._util.lanes import LANES, RAMP, filled, load, minimum, store, where
from segcore.cues.planes import MARGIN, as_planes

_COMPACTNESS = 8.0  # Lab distance that weighs as much as one cell's width.


def slic(lab: Floats, cell: float, iterations: int) -> Ints:
    """Cluster an (H, W, 3) Lab image from a grid of cells `cell` pixels wide.

    Returns (H, W) ids, which are not always connected.
    """
    height, width = lab.shape[:2]
    rows, columns = (max(round(side / cell), 1) for side in (height, width))
    y, x = ((np.arange(n) + 0.5) * side / n for n, side in ((rows, height), (columns, width)))
    # A cell starts from its middle pixel, whose colour, unlike a mean, lies on one side of an edge.
    centres = np.empty((rows, columns, 5), np.float32)
    centres[..., :3] = lab.take(y.astype(int), 0).take(x.astype(int), 1)
    centres[..., 3], centres[..., 4] = x - 0.5, y[:, None] - 0.5
    planes, pull = as_planes(lab), np.float32((_COMPACTNESS / cell) ** 2)
    ids = _assign(planes, pull, centres)
    for _ in range(iterations - 1):
        _recentre(lab, ids, centres.reshape(-1, 5))
        ids = _assign(planes, pull, centres)
    return ids


@kernel
def _assign(planes: Floats, pull: Real, centres: Floats) -> Ints:
    """Let each pixel choose among the four cells whose middles surround it."""
    height, stride = planes.shape[1:]
    width, (rows, columns) = stride - 2 * MARGIN, centres.shape[:2]
    ids = np.empty(height * width + LANES, np.int32)  # A row's last lanes run over into the next.
    left = np.floor((np.arange(stride) + 0.5) * columns / width - 0.5)
    sides = np.empty((2, stride), np.uint32)
    for side in range(2):
        sides[side] = np.minimum(np.maximum(left + side, 0), columns - 1)
    # The centres of two rows of cells, by the columns of the pixels to their right and left.
    near, laid_out = np.zeros((2, 2, 6, stride), np.float32), np.full(2, -1)
    for y in range(height):
        top = int(np.floor((y + 0.5) * rows / height - 0.5))
        for k in range(2):
            row, slot = min(max(top + k, 0), rows - 1), (top + k) & 1
            if laid_out[slot] != row:
                laid_out[slot] = row
                for side in range(2):
                    for x in range(width):
                        near[slot, side, 5, x] = row * columns + sides[side, x]
                        for c in range(5):
                            near[slot, side, c, x] = centres[row, sides[side, x], c]
        for x in range(0, width, LANES):
            at = y * stride + MARGIN + x
            lab = (
                load(planes, at),
                load(planes, at + height * stride),
                load(planes, at + 2 * height * stride),
            )
            best, least = filled(0), filled(np.inf)
            for k in range(4):
                centre = k * 6 * stride + x
                dx = load(RAMP, 0) + x - load(near, centre + 3 * stride)
                dy = y - load(near, centre + 4 * stride)
                distance = pull * (dx * dx + dy * dy)
                for c in range(3):
                    gap = lab[c] - load(near, centre + c * stride)
                    distance += gap * gap
                best = where(distance < least, load(near, centre + 5 * stride), best)
                least = minimum(least, distance)
            store(ids, y * width + x, best)
    return ids[:-LANES].reshape(height, width)


@kernel
def _recentre(lab: Floats, ids: Ints, centres: Floats) -> None:
    sums = np.zeros((len(centres), 6), np.float32)
    for y in range(ids.shape[0]):
        for x in range(ids.shape[1]):
            i = np.uint32(ids[y, x])
            for c in range(3):
                sums[i, c] += lab[y, x, c]
            sums[i, 3] += np.float32(x)
            sums[i, 4] += np.float32(y)
            sums[i, 5] += np.float32(1)
    for k in range(len(centres)):
        if sums[k, 5]:
            for c in range(5):
                centres[k, c] = sums[k, c] / sums[k, 5]
