"""Many polylines in one array, and smoothing along them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from segcore._util.arrays import Bytes, Floats, Longs
from segcore._util.kernels import kernel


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

    def smoothed(self, sigma: float, slack: float) -> Self:
        """Iron out the staircase, moving no point much more than `slack` pixels along an axis."""
        return self._relaxed(sigma, slack, min(sigma / 2, 1.5 * slack))

    def _relaxed(self, sigma: float, slack: float | Floats, polish: float) -> Self:
        low, high = self.points - slack, self.points + slack
        points = self.points
        for blur in (sigma, sigma / 2):
            points = np.clip(self._blurred(points, blur), low, high)
        return replace(self, points=self._blurred(points, polish))

    def _blurred(self, values: Floats, sigma: float) -> Floats:
        """Blur (N, 2) positions along each curve. Open ends stay where they are."""
        reach = int(np.ceil(2.5 * sigma))
        taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        blurred = np.empty_like(values)
        _blur(values, self.starts, self.loops, (taps / taps.sum()).astype(np.float32), blurred)
        return blurred


@kernel
def _blur(values: Floats, starts: Longs, loops: Bytes, taps: Floats, blurred: Floats) -> None:
    reach = len(taps) // 2
    line = np.empty(len(values) + 2 * reach, np.float32)
    for curve in range(len(loops)):
        first, last = starts[curve], starts[curve + 1] - 1
        steps = last - first
        for channel in range(values.shape[1]):
            own = values[first : last + 1, channel]
            for i in range(steps + 1):
                line[reach + i] = own[i]
            for i in range(1, reach + 1):
                if loops[curve]:
                    line[reach - i], line[reach + steps + i] = own[-i % steps], own[i % steps]
                else:  # Reflection through an end keeps it in place, and keeps a line straight.
                    line[reach - i] = 2 * own[0] - own[min(i, steps)]
                    line[reach + steps + i] = 2 * own[steps] - own[steps - min(i, steps)]
            for i in range(steps + 1):
                total = np.float32(0)
                for tap in range(len(taps)):
                    total += taps[tap] * line[i + tap]
                blurred[first + i, channel] = total
            if loops[curve]:
                blurred[last, channel] = blurred[first, channel]
            else:
                blurred[first, channel], blurred[last, channel] = own[0], own[steps]


@kernel
def _box_means(values: Floats, starts: Longs, reach: int, means: Floats) -> None:
    sums = np.zeros(len(values) + 1)
    for curve in range(len(starts) - 1):
        first, count = starts[curve], starts[curve + 1] - starts[curve]
        for channel in range(values.shape[1]):
            for i in range(count):
                sums[i + 1] = sums[i] + values[first + i, channel]
            for i in range(count):
                low, high = max(i - reach, 0), min(i + reach + 1, count)
                means[first + i, channel] = (sums[high] - sums[low]) / (high - low)
