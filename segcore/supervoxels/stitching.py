"""Joining the supervoxels of one chunk to those of the chunk before.

Each chunk's tracker starts afresh a few frames early, so both have labelled the earlier chunk's
last frame. A new supervoxel takes the name of the old one that it overlaps most there.
"""

import numpy as np

from segcore._util.arrays import Ints
from segcore._util.graph import inherit, sum_pairs
from segcore.formats.supervoxels import Seam, SupervoxelFrame

_LEAST_SHARE = 0.1  # Of the smaller supervoxel, for an overlap to be kept.


def stitch(
    earlier: SupervoxelFrame, later: SupervoxelFrame, count: int, next_name: int
) -> tuple[Ints, Seam]:
    """Name the later chunk's `count` ids, given both chunks' supervoxels in one frame.

    `earlier.ids` are names already. No name is given twice, and new ones count from `next_name`.
    """
    if earlier.labels.shape != later.labels.shape:
        raise ValueError(f"the maps are {earlier.labels.shape} and {later.labels.shape}")
    old, new, offset = earlier.labels.ravel(), later.labels.ravel(), len(earlier.ids)
    pairs, sums = sum_pairs(
        np.column_stack([old, new + offset]), np.ones((len(old), 1), np.float32)
    )
    pairs[:, 1] -= offset
    areas = sums[:, 0]

    names = np.full(count, -1, np.int32)
    heirs = inherit(pairs[:, 1], len(later.ids), pairs[:, 0], areas)
    names[later.ids] = np.append(earlier.ids, -1)[heirs]
    fresh = names < 0
    names[fresh] = next_name + np.arange(fresh.sum())

    smaller = np.minimum(np.bincount(old)[pairs[:, 0]], np.bincount(new)[pairs[:, 1]])
    kept = areas >= _LEAST_SHARE * smaller
    shares = areas[kept] / np.float32(len(old))
    return names, Seam(pairs[kept], shares, earlier.ids, names[later.ids], later.runs)
