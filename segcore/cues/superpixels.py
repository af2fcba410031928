"""Superpixels by SLIC, cheap enough to make for every frame."""

import numpy as np

from segcore._util.arrays import Floats, Ints, Real
from segcore._util.graph import compact
from segcore._util.kernels import kernel

_COMPACTNESS = 8.0  # Lab distance that weighs as much as one cell's width.


def slic(lab: Floats, cell: float, iterations: int) -> tuple[Ints, Floats]:
    """Cluster an (H, W, 3) Lab image from a grid of cells `cell` pixels wide.

    Returns (H, W) ids, not always connected, and the (rows, columns, 5) centres: L, a, b, x, y.
    """
    height, width = lab.shape[:2]
    rows, columns = (max(round(side / cell), 1) for side in (height, width))
    ids = np.empty((height, width), np.int32)
    centres = np.zeros((rows, columns, 5), np.float32)
    _cluster(lab, np.float32((_COMPACTNESS / cell) ** 2), iterations, ids, centres)
    return ids, centres


def coarser(ids: Ints, centres: Floats) -> Ints:
    """Join each superpixel with the neighbour on its grid that is closest in colour."""
    groups, _ = compact(_closest_neighbours(centres))
    return groups.take(ids)


@kernel
def _cluster(lab: Floats, pull: Real, iterations: int, ids: Ints, centres: Floats) -> None:
    height, width = ids.shape
    rows, columns = centres.shape[:2]
    flat = centres.reshape(-1, 5)
    own = (np.arange(width) * columns // width).astype(np.int32)
    # A pixel chooses among the four cells whose middles surround it.
    left = np.floor((np.arange(width) + 0.5) * columns / width - 0.5)
    sides = np.empty((2, width), np.int32)
    sides[0], sides[1] = np.maximum(left, 0), np.minimum(left + 1, columns - 1)
    for y in range(height):
        first = y * rows // height * columns
        for x in range(width):
            ids[y, x] = first + own[x]
    planes, best = np.empty((3, width), np.float32), np.empty(width, np.float32)
    near, named = np.empty((4, 5, width), np.float32), np.empty((4, width), np.int32)
    for _ in range(iterations):
        _recentre(lab, ids, flat)
        spread_for = -2
        for y in range(height):
            top = int(np.floor((y + 0.5) * rows / height - 0.5))
            if top != spread_for:  # Lay the centres out by column, so that the search vectorises.
                spread_for = top
                for k in range(4):
                    row = min(max(top + k // 2, 0), rows - 1)
                    for x in range(width):
                        named[k, x] = row * columns + sides[k % 2, x]
                        for c in range(5):
                            near[k, c, x] = flat[named[k, x], c]
            for x in range(width):
                for c in range(3):
                    planes[c, x] = lab[y, x, c]
            best[:] = np.inf
            for k in range(4):
                _offer(planes, np.float32(y), pull, near[k], named[k], best, ids[y])


@kernel
def _offer(
    planes: Floats, y: Real, pull: Real, near: Floats, named: Ints, best: Floats, ids: Ints
) -> None:
    for x in range(len(best)):
        light, a, b = (
            planes[0, x] - near[0, x],
            planes[1, x] - near[1, x],
            planes[2, x] - near[2, x],
        )
        dx, dy = np.float32(x) - near[3, x], y - near[4, x]
        distance = light * light + a * a + b * b + pull * (dx * dx + dy * dy)
        ids[x] = named[x] if distance < best[x] else ids[x]
        best[x] = min(best[x], distance)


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


@kernel
def _closest_neighbours(centres: Floats) -> Ints:
    rows, columns = centres.shape[:2]
    parents = np.arange(rows * columns, dtype=np.int32)
    for y in range(rows):
        for x in range(columns):
            best, root = np.inf, y * columns + x
            chosen = root
            for v, u in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                if 0 <= v < rows and 0 <= u < columns:
                    distance = 0.0
                    for c in range(3):
                        distance += abs(centres[y, x, c] - centres[v, u, c])
                    if distance < best:
                        best, chosen = distance, v * columns + u
            while parents[chosen] != chosen:
                chosen = parents[chosen]
            parents[root] = chosen
    return parents
