"""The borders between regions as curves, each traced once and shared by its two sides."""

from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel

OUTSIDE = -1
"""The id of whatever lies beyond the frame."""


@dataclass(frozen=True)
class Borders:
    """Polylines that run from one junction of regions to another, or round an island.

    Pixel (x, y) is the square from (x, y) to (x + 1, y + 1).
    """

    points: Floats
    """(N, 2) x and y of all borders, one after another, about a pixel apart."""
    starts: Longs
    """(K + 1,) border k is points[starts[k]:starts[k + 1]]."""
    sides: Ints
    """(K, 2) the ids on the left and on the right, as seen on screen when walking along."""
    loops: Bytes
    """(K,) 1 for an island's border, which meets no other. Its last point repeats its first."""

    def normals(self) -> Floats:
        """(N, 2) unit vectors across the borders."""
        ahead = np.diff(self.points, axis=0, append=self.points[-1:])
        ahead[self.starts[1:] - 1] = ahead[self.starts[1:] - 2]
        length = np.sqrt(ahead[:, :1] ** 2 + ahead[:, 1:] ** 2) + np.float32(1e-6)
        return np.asarray(np.hstack([ahead[:, 1:], -ahead[:, :1]]) / length, np.float32)

    def averages(self, values: Floats, reach: float) -> Floats:
        """Average (N, C) values, a row for each point, over `reach` points each way."""
        means = np.empty_like(values)
        for _ in range(2):  # Twice makes the window a triangle, and the result smooth.
            _box_means(values, self.starts, round(reach), means)
            values = means.copy()
        return means

    def smoothed(self, sigma: float, slack: float) -> "Borders":
        """Iron out the staircase, moving no point much more than `slack` pixels along an axis."""
        return self._relaxed(sigma, slack, min(sigma / 2, 1.5 * slack))

    def faithful(self) -> "Borders":
        """Smooth as far as is possible with every pixel's centre left on its own side."""
        across_crack = self.points == np.floor(self.points)
        return self._relaxed(3.0, across_crack * np.float32(0.35), 0.45)

    def _relaxed(self, sigma: float, slack: float | Floats, polish: float) -> "Borders":
        low, high = self.points - slack, self.points + slack
        points = self.points
        for blur in (sigma, sigma / 2):
            points = np.clip(self._blurred(points, blur), low, high)
        return replace(self, points=self._blurred(points, polish))

    def _blurred(self, values: Floats, sigma: float) -> Floats:
        """Blur (N, 2) positions along each border. Open ends stay where they are."""
        reach = int(np.ceil(2.5 * sigma))
        taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        blurred = np.empty_like(values)
        _blur(values, self.starts, self.loops, (taps / taps.sum()).astype(np.float32), blurred)
        return blurred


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
    return Borders(points[: starts[count]], starts[: count + 1], sides[:count], loops[:count])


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


@kernel
def _blur(values: Floats, starts: Longs, loops: Bytes, taps: Floats, blurred: Floats) -> None:
    reach = len(taps) // 2
    line = np.empty(np.diff(starts).max() + 2 * reach, np.float32)
    for border in range(len(loops)):
        first, last = starts[border], starts[border + 1] - 1
        steps = last - first
        for channel in range(values.shape[1]):
            own = values[first : last + 1, channel]
            for i in range(steps + 1):
                line[reach + i] = own[i]
            for i in range(1, reach + 1):
                if loops[border]:
                    line[reach - i], line[reach + steps + i] = own[-i % steps], own[i % steps]
                else:  # Reflection through an end keeps it in place, and keeps a line straight.
                    line[reach - i] = 2 * own[0] - own[min(i, steps)]
                    line[reach + steps + i] = 2 * own[steps] - own[steps - min(i, steps)]
            for i in range(steps + 1):
                total = np.float32(0)
                for tap in range(len(taps)):
                    total += taps[tap] * line[i + tap]
                blurred[first + i, channel] = total
            if loops[border]:
                blurred[last, channel] = blurred[first, channel]
            else:
                blurred[first, channel], blurred[last, channel] = own[0], own[steps]


@kernel
def _box_means(values: Floats, starts: Longs, reach: int, means: Floats) -> None:
    sums = np.zeros(np.diff(starts).max() + 1)
    for border in range(len(starts) - 1):
        first, count = starts[border], starts[border + 1] - starts[border]
        for channel in range(values.shape[1]):
            for i in range(count):
                sums[i + 1] = sums[i] + values[first + i, channel]
            for i in range(count):
                low, high = max(i - reach, 0), min(i + reach + 1, count)
                means[first + i, channel] = (sums[high] - sums[low]) / (high - low)
