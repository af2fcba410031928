"""A frame's regions at the working size, as the second pass revises them."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.kernels import kernel


@dataclass(frozen=True)
class Slice:
    rgb: Bytes
    regions: Ints
    """(H, W) ids."""
    supervoxels: Ints
    """(H, W) indices into the motions."""
    motions: Floats
    arrivals: Floats


def palette(now: Slice, count: int) -> Ints:
    """(count, 4) by id: a region's mean R, G and B in this frame, and its area. Zeros if absent."""
    if now.regions.max() >= count:
        raise ValueError(f"ids must be below {count}")
    return _means(now.regions, now.rgb, np.zeros((count, 4), np.int32))


def likeness(tolerance: float) -> Floats:
    """A weight for each sum of absolute RGB differences. It is 1/e at `tolerance` in each."""
    return np.exp(-np.minimum(np.arange(766) / (3 * tolerance), 14)).astype(np.float32)


@kernel
def _means(regions: Ints, rgb: Bytes, sums: Ints) -> Ints:
    present = np.empty(regions.size, np.int32)
    count = 0
    for y in range(regions.shape[0]):
        start = r = g = b = 0
        for x in range(regions.shape[1]):
            r, g, b = r + rgb[y, x, 0], g + rgb[y, x, 1], b + rgb[y, x, 2]
            if x + 1 == regions.shape[1] or regions[y, x + 1] != regions[y, x]:
                region = present[count] = regions[y, x]
                count += sums[region, 3] == 0
                for c, value in enumerate((r, g, b, x + 1 - start)):
                    sums[region, c] += value
                start, r, g, b = x + 1, 0, 0, 0
    for region in present[:count]:
        for c in range(3):
            sums[region, c] //= sums[region, 3]
    return sums
