"""Space-time smoothing of labels (section IV-E), along each label's motion."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints, Real
from segcore._util.kernels import kernel
from segcore.refine.slices import Slice, palette


def smooth(
    before: Slice | None,
    now: Slice,
    after: Slice | None,
    tolerance: float,
    affinity: Floats,
    least: float,
) -> Ints:
    """Let each pixel's 3×3×3 neighbours vote on its region, with Gaussian weights in space.

    A vote is weighted by the two pixels' likeness, so that a neighbour across an edge, or
    one that is hidden, has no say; and by the pixel's `affinity` with the region's mean colour
    in the frame. A region with under `least` pixels in the frame loses none.
    """
    regions = np.stack([(one or now).regions for one in (now, before, after)])
    colours = palette(now, int(regions.max()) + 1)
    rgb = np.empty(regions.shape, np.int32)  # A pixel in one word, so that one load fetches it.
    for one, packed in zip((now, before, after), rgb, strict=True):
        cv2.cvtColor((one or now).rgb, cv2.COLOR_RGB2RGBA, packed[..., None].view(np.uint8))
    shifts = np.stack([0 * now.motions, -now.arrivals * bool(before), now.motions * bool(after)], 1)
    smoothed = now.regions.copy()
    _vote(
        regions,
        rgb,
        now.supervoxels,
        np.rint(shifts).astype(np.int32),
        colours,
        np.float32(1 / (24 * tolerance)),
        affinity,
        least,
        smoothed,
    )
    return smoothed


@kernel
def _vote(
    regions: Ints,
    rgb: Ints,
    supervoxels: Ints,
    shifts: Ints,
    colours: Ints,
    fade: Real,
    affinity: Floats,
    least: float,
    out: Ints,
) -> None:
    height, width = out.shape
    names, near = np.empty(8, np.int32), np.zeros(32, np.int32)
    looks, weights = np.zeros(32, np.int32), np.zeros(32, np.float32)
    bell = np.zeros(32, np.float32)
    for i in range(27):
        bell[i] = (1 + i % 3 % 2) * (1 + i // 3 % 3 % 2)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            own, label = regions[0, y, x], np.uint32(supervoxels[y, x])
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
            r, g, b = rgb[0, y, x] & 255, rgb[0, y, x] >> 8 & 255, rgb[0, y, x] >> 16 & 255
            for t in range(3):
                down, across = y + shifts[label, t, 1], x + shifts[label, t, 0]
                for dy in range(3):
                    v = np.uint32(min(max(down + dy - 1, 0), height - 1))
                    for dx in range(3):
                        u = np.uint32(min(max(across + dx - 1, 0), width - 1))
                        near[9 * t + 3 * dy + dx] = regions[t, v, u]
                        looks[9 * t + 3 * dy + dx] = rgb[t, v, u]
            for i in range(len(looks)):
                step = (
                    abs(np.float32(looks[i] & 255) - np.float32(r))
                    + abs(np.float32(looks[i] >> 8 & 255) - np.float32(g))
                    + abs(np.float32(looks[i] >> 16 & 255) - np.float32(b))
                )
                like = max(np.float32(1) - step * fade, np.float32(0.2))
                like *= like
                like *= like
                weights[i] = like * like * bell[i]
            count = 0
            for i in (4, 1, 3, 5, 7, 13, 22):
                names[count], k = near[i], 0
                while names[k] != near[i]:
                    k += 1
                count += k == count
            most, best = np.float32(0), 0
            for k in range(count):
                name, votes = np.uint32(names[k]), np.float32(0)
                for i in range(len(near)):
                    votes += weights[i] * np.float32(near[i] == names[k])
                gap = (
                    abs(colours[name, 0] - r)
                    + abs(colours[name, 1] - g)
                    + abs(colours[name, 2] - b)
                )
                votes *= affinity[np.uint32(gap)] * np.float32(colours[name, 3] > 0)
                best = k if votes > most else best
                most = max(most, votes)
            out[y, x] = names[best]
