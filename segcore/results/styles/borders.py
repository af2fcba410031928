"""The borders between regions as curves, each traced once and shared by its two sides."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore.results.styles.curves import Curves

OUTSIDE = -1
"""The id of whatever lies beyond the frame."""


@dataclass(frozen=True)
class Borders(Curves):
    """Curves that run from one junction of regions to another, or round an island."""

    sides: Ints
    """(K, 2) the ids on the left and on the right, as seen on screen when walking along."""

    def inner(self) -> Floats:
        """(N,) 1 for a point between two regions, and 0 for one on the frame's edge."""
        return self.per_point((self.sides != OUTSIDE).all(axis=1).astype(np.float32))

    def faithful(self) -> "Borders":
        """Smooth as far as is possible with every pixel's centre left on its own side."""
        across_crack = self.points == np.floor(self.points)
        return self._relaxed(3.0, across_crack * np.float32(0.35), 0.45)


def trace_borders(labels: Ints) -> Borders:
    """Follow the cracks between unequal pixels of (H, W) labels, and the frame's edge."""
    padded = np.pad(labels, 1, constant_values=OUTSIDE)
    exits = np.empty((labels.shape[0] + 1, labels.shape[1] + 1), np.uint8)
    cracks = _mark_exits(padded, exits)
    points = np.empty((3 * cracks, 2), np.float32)
    starts = np.zeros(cracks + 1, np.int64)
    sides = np.empty((cracks, 2), np.int32)
    loops = np.empty(cracks, np.uint8)
    count = _walk(padded, exits, points, starts, sides, loops)
    return Borders(points[: starts[count]], starts[: count + 1], loops[:count], sides[:count])


# A corner's exits are bits 0 to 3: east, south, west, north.
_STEP_X = np.array([1, 0, -1, 0])
_STEP_Y = np.array([0, 1, 0, -1])
_JUNCTION = 16


@kernel
def _mark_exits(padded: Ints, exits: Bytes) -> int:
    height, width = exits.shape
    ends = 0
    for y in range(height):
        above, below, row = padded[y], padded[y + 1], exits[y]
        for x in range(width):
            east, south = int(above[x + 1] != below[x + 1]), int(below[x] != below[x + 1])
            west, north = int(above[x] != below[x]), int(above[x] != above[x + 1])
            degree = east + south + west + north
            row[x] = east + 2 * south + 4 * west + 8 * north + _JUNCTION * (degree > 2)
            ends += degree
    for y in (0, height - 1):
        for x in (0, width - 1):
            exits[y, x] |= _JUNCTION
    return ends // 2


@kernel
def _walk(
    padded: Ints, exits: Bytes, points: Floats, starts: Longs, sides: Ints, loops: Bytes
) -> int:
    """Use up every exit: first from the junctions, then whatever is left, which is islands."""
    count = filled = 0
    corners = exits.ravel()
    busy = np.flatnonzero(corners)
    for loop in range(2):
        for corner in busy:
            while corners[corner] & 15 and (loop or corners[corner] & _JUNCTION):
                y, x = divmod(corner, exits.shape[1])
                way = _first_exit(exits[y, x])
                sides[count, 0] = padded[y + (way == 1 or way == 2), x + (way < 2)]
                sides[count, 1] = padded[y + (way < 2), x + (way == 0 or way == 3)]
                if not loop:
                    points[filled, 0], points[filled, 1] = x, y
                    filled += 1
                while True:
                    points[filled, 0] = x + _STEP_X[way] / 2
                    points[filled, 1] = y + _STEP_Y[way] / 2
                    filled += 1
                    exits[y, x] ^= 1 << way
                    x, y = x + _STEP_X[way], y + _STEP_Y[way]
                    exits[y, x] ^= 1 << (way ^ 2)
                    if exits[y, x] & _JUNCTION or not exits[y, x]:
                        break
                    way = _first_exit(exits[y, x])
                points[filled, 0] = points[starts[count], 0] if loop else x
                points[filled, 1] = points[starts[count], 1] if loop else y
                filled += 1
                loops[count] = loop
                count += 1
                starts[count] = filled
    return count


@kernel
def _first_exit(bits: int) -> int:
    return 0 if bits & 1 else 1 if bits & 2 else 2 if bits & 4 else 3
