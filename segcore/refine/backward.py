"""The backward pass: let what is known of later frames correct earlier ones.

The tracker notices a new thing only once enough of it shows. Going back, regions that have just
grown are offered to the pixels that they came from, and a cut weighs them against the old labels.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.pieces import Runs
from segcore.refine.slices import Slice, palette
from segcore.supervoxels.cues import to_lab
from segcore.supervoxels.energy import pairwise_weights
from segcore.supervoxels.expansion import expand

_NEW = 0.6  # A region is offered only where it had less than this share of its later area.
# Costs, against 1 for leaving the forward label. The first is by the change in colour.
_TRUST = 1.5 * np.exp(-np.arange(766) / 48)  # Of differing from the later frame.
_MISFIT = 0.012  # For each RGB level by which the later region's colour fits worse.
_BOUNDARY = 0.5


def sweep_back(slices: Sequence[Slice]) -> list[Slice]:
    """Revise consecutive frames of a shot from the last to the first."""
    revised = [slices[-1]]
    for now in reversed(slices[:-1]):
        revised.append(replace(now, regions=_revise(now, revised[-1])))
    return revised[::-1]


def _revise(now: Slice, after: Slice) -> Runs:
    ids = np.union1d(now.regions.values, after.regions.values)
    labels, later = (
        runs.painted(np.searchsorted(ids, runs.values).astype(np.int32))
        for runs in (now.regions, after.regions)
    )
    candidates = np.full((2, *labels.shape), -1, np.int32)
    costs = np.zeros(candidates.shape, np.float32)
    own, grown = (
        np.column_stack(palette(*frame, len(ids))).astype(np.int32)
        for frame in ((labels, now.rgb), (later, after.rgb))
    )
    shifts = np.rint(now.motions).astype(np.int32)
    pictures = now.rgb, after.rgb
    _offer(
        (labels, later), pictures, (own, grown), now.supervoxels, shifts, _TRUST, candidates, costs
    )
    return Runs.of(
        ids[expand(candidates, costs, pairwise_weights(to_lab(now.rgb), _BOUNDARY, True))]
    )


@kernel
def _offer(
    regions: tuple[Ints, Ints],
    rgb: tuple[Bytes, Bytes],
    colours: tuple[Ints, Ints],
    supervoxels: Ints,
    shifts: Ints,
    trust: Doubles,
    candidates: Ints,
    costs: Floats,
) -> None:
    height, width = supervoxels.shape
    for y in range(height):
        for x in range(width):
            own = candidates[0, y, x] = regions[0][y, x]
            u, v = x + shifts[supervoxels[y, x], 0], y + shifts[supervoxels[y, x], 1]
            if not (0 <= u < width and 0 <= v < height) or regions[1][v, u] == own:
                continue
            later = regions[1][v, u]
            if colours[0][later, 3] > _NEW * colours[1][later, 3]:
                continue
            candidates[1, y, x] = later
            change = misfit = 0
            for c in range(3):
                level = np.int32(rgb[0][y, x, c])
                change += abs(level - rgb[1][v, u, c])
                misfit += abs(level - colours[1][later, c]) - abs(level - colours[0][own, c])
            costs[0, y, x], costs[1, y, x] = trust[change], 1 + _MISFIT * max(misfit, -30)
