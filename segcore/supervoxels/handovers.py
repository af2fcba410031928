"""The area that passes from one supervoxel to another between two frames."""

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.graph import sum_pairs
from segcore._util.kernels import kernel
from segcore.supervoxels.tracker import TrackerState


def handovers(
    last: TrackerState, track: TrackerState, lab: Floats, to_itself: bool
) -> tuple[Ints, Floats]:
    """Follow the pixels of `last` into `track`, whose picture is the (H, W, 3) `lab`.

    Returns (E, 2) labels, of the earlier frame and of the later, and (E,) pixels. One that changed
    colour counts for less, since it may have been hidden. Unless `to_itself`, what a supervoxel
    keeps is left out.
    """
    sources = np.full_like(track.sources, -1) if to_itself else track.sources
    steps = np.rint(last.motions).astype(np.int32)
    pairs, areas = sum_pairs(*_follow(last.labels, last.lab, steps, track.labels, lab, sources))
    pairs[:, 1] -= len(steps)
    return pairs, areas[:, 0]


@kernel
def _follow(
    before: Ints, before_lab: Floats, steps: Ints, after: Ints, lab: Floats, sources: Ints
) -> tuple[Ints, Floats]:
    height, width = before.shape
    pairs, areas = np.empty((before.size, 2), np.int32), np.empty((before.size, 1), np.float32)
    count = 0
    for y in range(0, height, 2):
        for x in range(y // 2 % 2, width, 2):
            label = np.uint32(before[y, x])
            u, v = x + steps[label, 0], y + steps[label, 1]
            if 0 <= u < width and 0 <= v < height and sources[after[v, u]] != label:
                change = np.float32(0)
                for c in range(3):
                    change += (lab[v, u, c] - before_lab[y, x, c]) ** 2
                pairs[count, 0], pairs[count, 1] = label, len(steps) + after[v, u]
                areas[count, 0] = 4 / (1 + change / 50)
                count += 1
    return pairs[:count], areas[:count]
