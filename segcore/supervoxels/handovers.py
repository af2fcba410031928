"""The area that passes from one supervoxel to another between two frames."""

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.graph import sum_pairs
from segcore._util.kernels import kernel
from segcore.supervoxels.tracker import TrackerState


def handovers(last: TrackerState, track: TrackerState, lab: Floats) -> tuple[Ints, Floats]:
    """`follow` from `last` into `track`, whose picture is `lab`, less what each label keeps."""
    return follow(last.labels, last.lab, last.motions, track.labels, lab, track.sources)


def follow(
    labels: Ints, lab: Floats, motions: Floats, others: Ints, other_lab: Floats, sources: Ints
) -> tuple[Ints, Floats]:
    """Follow the pixels of (H, W) labels along their (N, 2) motions into another frame.

    Returns (E, 2) labels, of this frame and of the other, and (E,) pixels. One that changed colour
    counts for less, since it may have been hidden. What another label takes from its entry in
    `sources` is left out.
    """
    steps = np.rint(motions).astype(np.int32)
    pairs, areas = sum_pairs(*_follow(labels, lab, steps, others, other_lab, sources))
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
