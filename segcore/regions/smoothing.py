"""Space-time smoothing of labels (section IV-E), along each label's motion."""

import numpy as np

from segcore.arrays import Bytes, Floats, Ints
from segcore.kernels import kernel
from segcore.regions.slices import Slice


def smooth(
    before: Slice | None,
    now: Slice,
    after: Slice | None,
    colours: Ints,
    likeness: Floats,
    affinity: Floats,
    least: float,
) -> Ints:
    """Let each pixel's 3×3×3 neighbours vote on its region, with Gaussian weights in space.

    A vote is weighted by the `likeness` of the two pixels, so that a neighbour across an edge, or
    one that is hidden, has no say; and by the pixel's `affinity` with the region's entry in the
    palette `colours`. A region with under `least` pixels in the frame loses none.
    """
    regions = np.stack([(one or now).regions for one in (now, before, after)])
    if regions.max() >= len(colours):
        raise ValueError(f"need a colour for each id up to {regions.max()}")
    rgb = np.stack([(one or now).rgb for one in (now, before, after)])
    shifts = np.stack([0 * now.motions, -now.arrivals * bool(before), now.motions * bool(after)], 1)
    smoothed = now.regions.copy()
    _vote(
        regions,
        rgb,
        now.fine,
        np.rint(shifts).astype(np.int32),
        colours,
        likeness,
        affinity,
        least,
        smoothed,
    )
    return smoothed


@kernel
def _vote(
    regions: Ints,
    rgb: Bytes,
    fine: Ints,
    shifts: Ints,
    colours: Ints,
    likeness: Floats,
    affinity: Floats,
    least: float,
    out: Ints,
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
            if not differs or colours[own, 3] < least:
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
            most = 0.0
            for k in range(count):
                gap = 0
                for c in range(3):
                    gap += abs(rgb[0, y, x, c] - colours[names[k], c])
                if colours[names[k], 3] and votes[k] * affinity[gap] > most:
                    most, out[y, x] = votes[k] * affinity[gap], names[k]
