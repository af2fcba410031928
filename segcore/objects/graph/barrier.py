"""The minimum barrier distance, which unlike a sum of steps does not grow across texture."""

import numpy as np

from segcore._util.arrays import Floats, Mask
from segcore._util.kernels import kernel
from segcore.objects.cues.pixels import blurred


def barrier(lab: Floats, seeds: Mask) -> Floats:
    """The least range of (3 or more, H, W) Lab colour on a path from any seed."""
    total = np.zeros(seeds.shape, np.float32)
    for plane, weight in zip(lab, (1, 2, 2), strict=False):
        padded = np.pad(blurred(plane, 1), 1, "edge")
        ranges = np.pad(np.where(seeds, np.float32(0), np.float32(255)), 1, constant_values=255)
        _narrow(padded, padded - ranges / 2, padded + ranges / 2, ranges)
        total += weight * ranges[1:-1, 1:-1]
    return total


@kernel
def _narrow(values: Floats, lows: Floats, highs: Floats, ranges: Floats) -> None:
    height, width = values.shape
    for way in (1, -1, 1, -1):
        for y in range(1, height - 1) if way > 0 else range(height - 2, 0, -1):
            for x in range(1, width - 1) if way > 0 else range(width - 2, 0, -1):
                for v, u in ((y, x - way), (y - way, x)):
                    low, high = min(lows[v, u], values[y, x]), max(highs[v, u], values[y, x])
                    if high - low < ranges[y, x]:
                        lows[y, x], highs[y, x], ranges[y, x] = low, high, high - low
