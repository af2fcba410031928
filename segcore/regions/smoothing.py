"""Space-time smoothing of labels (section IV-E), along each label's motion."""

from dataclasses import dataclass

import numpy as np

from segcore.arrays import Bytes, Floats, Ints, Mask
from segcore.kernels import kernel


@dataclass(frozen=True)
class Slice:
    """One frame of a shot at the working size."""

    rgb: Bytes
    regions: Ints
    """(H, W)"""
    fine: Ints
    """(H, W) indices into the motions."""
    motions: Floats
    arrivals: Floats


def smooth(
    before: Slice | None, now: Slice, after: Slice | None, tolerance: float, least: float
) -> Ints:
    """Let each pixel's 3×3×3 neighbours vote on its region, with Gaussian weights.

    A vote also falls with the difference in colour, by `tolerance` in RGB levels, so that a
    neighbour across an edge, or one that is hidden, has no say. A region with under `least`
    pixels in the frame loses none.
    """
    regions = np.stack([(one or now).regions for one in (now, before, after)])
    rgb = np.stack([(one or now).rgb for one in (now, before, after)])
    shifts = np.stack([0 * now.motions, -now.arrivals * bool(before), now.motions * bool(after)], 1)
    likeness = np.exp(-np.arange(766) / (3 * tolerance)).astype(np.float32)
    areas = np.bincount(now.fine.ravel())
    owners = np.zeros(len(areas), np.int32)
    owners[now.fine[:, :]] = now.regions
    members = np.unique(owners, return_inverse=True)[1]
    spared = np.bincount(members, areas)[members] < least
    smoothed = now.regions.copy()
    _vote(regions, rgb, now.fine, np.rint(shifts).astype(np.int32), likeness, spared, smoothed)
    return smoothed


@kernel
def _vote(
    regions: Ints, rgb: Bytes, fine: Ints, shifts: Ints, likeness: Floats, spared: Mask, out: Ints
) -> None:
    height, width = out.shape
    names, votes = np.empty(27, np.int32), np.empty(27, np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            own, label = regions[0, y, x], np.uint32(fine[y, x])
            differs = (regions[0, above, x] ^ own) | (regions[0, below, x] ^ own)
            differs |= (regions[0, y, max(x - 1, 0)] ^ own) | (
                regions[0, y, min(x + 1, width - 1)] ^ own
            )
            for t in (1, 2):
                v = np.uint32(min(max(y + shifts[label, t, 1], 0), height - 1))
                u = np.uint32(min(max(x + shifts[label, t, 0], 0), width - 1))
                differs |= regions[t, v, u] ^ own
            if not differs or spared[label]:
                continue
            names[0], votes[0], count = own, 0, 1
            for t in range(3):
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        row, column = y + dy + shifts[label, t, 1], x + dx + shifts[label, t, 0]
                        if not (0 <= row < height and 0 <= column < width):
                            continue
                        v, u, gap = np.uint32(row), np.uint32(column), 0
                        for c in range(3):
                            gap += abs(np.int32(rgb[t, v, u, c]) - np.int32(rgb[0, y, x, c]))
                        k = 0
                        while k < count and names[k] != regions[t, v, u]:
                            k += 1
                        if k == count:
                            names[k], votes[k], count = regions[t, v, u], 0, count + 1
                        votes[k] += likeness[gap] * (2 - abs(dy)) * (2 - abs(dx))
            best = 0
            for k in range(1, count):
                best = k if votes[k] > votes[best] else best
            out[y, x] = names[best]
