"""Many polylines in one array, and smoothing along them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats, Longs
from segcore._util.kernels import kernel

_Places = NDArray[np.complex64]


@dataclass(frozen=True)
class Curves:
    """Polylines. Pixel (x, y) is the square from (x, y) to (x + 1, y + 1)."""

    points: Floats
    """(N, 2) x and y of all curves, one after another, about a pixel apart."""
    starts: Longs
    """(K + 1,) curve k is points[starts[k]:starts[k + 1]]."""
    loops: Bytes
    """(K,) 1 for a closed curve. Its last point repeats its first."""

    def per_point(self, values: Floats) -> Floats:
        """Repeat (K,) values, one for each curve, for each of its points."""
        return np.repeat(values, np.diff(self.starts))

    def normals(self) -> Floats:
        """(N, 2) unit vectors across the curves."""
        normals = np.empty_like(self.points)
        _normals(self.points, self.starts, normals)
        return normals

    def averages(self, values: Floats, reach: float) -> Floats:
        """Average (N, 3) values, a row for each point, over `reach` points each way."""
        means = np.array(values, np.float32, order="C").reshape(len(self.points), 3)
        for _ in range(2):  # Twice makes the window a triangle, and the result smooth.
            _box_means(means, self.starts, round(reach))
        return means

    def smoothed(self, sigma: float, slack: float) -> Self:
        """Iron out the staircase, moving no point much more than `slack` pixels along an axis."""
        return self._relaxed(sigma, slack, min(sigma / 2, 1.5 * slack))

    def _relaxed(self, sigma: float, slack: float | Floats, polish: float) -> Self:
        low, high = self.points - slack, self.points + slack
        points = self.points
        for blur in (sigma, sigma / 2):
            points = np.minimum(np.maximum(self._blurred(points, blur), low), high)
        return replace(self, points=self._blurred(points, polish))

    def _blurred(self, values: Floats, sigma: float) -> Floats:
        """Blur (N, 2) positions along each curve. Open ends stay where they are."""
        reach = int(np.ceil(2.5 * sigma))
        taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        blurred = np.empty(len(values), np.complex64)
        places = np.ascontiguousarray(values).view(np.complex64).ravel()
        _blur(places, self.starts, self.loops, (taps / taps.sum()).astype(np.float32), blurred)
        return blurred.view(np.float32).reshape(-1, 2)


@kernel
def _normals(points: Floats, starts: Longs, normals: Floats) -> None:
    for i in range(len(points) - 1):
        dx, dy = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
        length = np.sqrt(dx * dx + dy * dy) + np.float32(1e-6)
        normals[i, 0], normals[i, 1] = dy / length, -dx / length
    for end in starts[1:]:
        normals[end - 1, 0], normals[end - 1, 1] = normals[end - 2, 0], normals[end - 2, 1]


@kernel
def _blur(places: _Places, starts: Longs, loops: Bytes, taps: Floats, blurred: _Places) -> None:
    """Most curves are short, so all are laid in one line, with margins, and blurred at once."""
    reach = len(taps) // 2
    line = np.empty(len(places) + 2 * reach * len(loops), np.complex64)
    for curve in range(len(loops)):
        own = places[starts[curve] : starts[curve + 1]]
        steps, laid = len(own) - 1, line[starts[curve] + 2 * reach * curve :]
        for i in range(steps + 1):
            laid[reach + i] = own[i]
        for i in range(1, reach + 1):
            if loops[curve]:
                laid[reach - i], laid[reach + steps + i] = own[-i % steps], own[i % steps]
            else:  # Reflection through an end keeps it in place, and keeps a line straight.
                laid[reach - i] = own[0] + (own[0] - own[min(i, steps)])
                laid[reach + steps + i] = own[steps] + (own[steps] - own[steps - min(i, steps)])
    sums = np.zeros(max(len(line) - 2 * reach, 0), np.complex64)
    numbers, totals = line.view(np.float32), sums.view(np.float32)
    for tap in range(len(taps)):
        weight, later = taps[tap], numbers[2 * tap :]
        for i in range(len(totals)):
            totals[i] += weight * later[i]
    for curve in range(len(loops)):
        first, last = starts[curve], starts[curve + 1] - 1
        laid, out = sums[first + 2 * reach * curve :], blurred[first : last + 1]
        for i in range(len(out)):
            out[i] = laid[i]
        if loops[curve]:
            blurred[last] = blurred[first]
        else:
            blurred[first], blurred[last] = places[first], places[last]


@kernel
def _box_means(values: Floats, starts: Longs, reach: int) -> None:
    sums = np.zeros((len(values) + 1, 3), np.float32)
    for curve in range(len(starts) - 1):
        own = values[starts[curve] : starts[curve + 1]]
        a = b = c = np.float32(0)
        for i in range(len(own)):
            a, b, c = a + own[i, 0], b + own[i, 1], c + own[i, 2]
            sums[i + 1, 0], sums[i + 1, 1], sums[i + 1, 2] = a, b, c
        for i in range(len(own)):
            low, high = np.uint32(max(i - reach, 0)), np.uint32(min(i + reach + 1, len(own)))
            share = np.float32(1) / np.float32(high - low)
            for channel in range(3):
                own[i, channel] = share * (sums[high, channel] - sums[low, channel])
