"""Bringing labels to full size, with boundaries that follow the picture's edges there.

The size doubles step by step, and only pixels near a boundary are decided, so the cost follows
the boundaries' length and not the frame's area.
"""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.kernels import kernel
from segcore.refine.vote import Voters, elect

_REACH = 1.5  # In pixels of the smaller picture.


def pyramid(rgb: Bytes, smallest: tuple[int, int]) -> list[Bytes]:
    """An (H, W, 3) picture and its halvings, smallest first, from the (width, height) given."""
    levels = [np.ascontiguousarray(rgb)]
    while (size := levels[0].shape[1::-1]) != smallest:
        size = (size[0] // 2, size[1] // 2) if size[0] > 2.6 * smallest[0] else smallest
        size = max(size[0], smallest[0]), max(size[1], smallest[1])
        # At these ratios linear sampling is nearly an area mean, and far cheaper.
        levels.insert(0, np.asarray(cv2.resize(levels[0], size), np.uint8))
    return levels


def enlarge(
    labels: Ints, small: Bytes, large: Bytes, palette: Bytes, tolerance: float, affinity: float
) -> Ints:
    """Take the labels of one (h, w, 3) level of a pyramid to the next, by the vote of `elect`."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new - 0.5).astype(np.float32)
        for old, new in zip(labels.shape, large.shape, strict=False)
    )
    enlarged = cv2.resize(labels, large.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    pixels, places = _near_boundaries(labels, rows, columns)
    voters = Voters(labels, small, places, _REACH)
    elect(large, pixels, (voters,), palette, tolerance, affinity, np.asarray(enlarged, np.int32))
    return np.asarray(enlarged, np.int32)


@kernel
def _near_boundaries(labels: Ints, rows: Floats, columns: Floats) -> tuple[Ints, Floats]:
    """The new pixels whose old one is beside another region, and their places among the old."""
    height, width = labels.shape
    starts = np.searchsorted(columns, np.arange(width + 1) - 0.5)
    mixed, found = np.empty(width, np.int32), np.empty(width + 1, np.uint32)
    chosen = np.empty(len(columns) + 1, np.uint32)
    pixels = np.empty(len(rows) * len(columns), np.int32)
    across, down = np.empty(len(pixels), np.float32), np.empty(len(pixels), np.float32)
    count = wide = 0
    examined = -1
    for y in range(len(rows)):
        v = min(int(rows[y] + 0.5), height - 1)
        if v != examined:
            examined, row = v, labels[v]
            above, below = labels[max(v - 1, 0)], labels[min(v + 1, height - 1)]
            for u in range(width):
                mixed[u] = (row[u] ^ above[u]) | (row[u] ^ below[u])
            for u in range(width - 1):
                mixed[u] |= row[u] ^ row[u + 1]
            for u in range(width - 1):
                mixed[u + 1] |= row[u] ^ row[u + 1]
            cells = wide = 0
            for u in range(width):
                found[np.uint32(cells)] = u
                cells += mixed[u] != 0
            for u in found[:cells]:
                for x in range(starts[u], starts[u + 1]):
                    chosen[np.uint32(wide)] = x
                    wide += 1
        for i in range(wide):
            at = np.uint64(count + i)
            pixels[at], across[at] = y * len(columns) + chosen[i], columns[chosen[i]]
            down[at] = rows[y]
        count += wide
    return pixels[:count], np.stack((across[:count], down[:count], np.ones(count, np.float32)))
