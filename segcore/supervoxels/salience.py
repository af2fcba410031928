"""How clearly each supervoxel belongs to a thing that moves in front of the scene.

Speed against the scene says so only while the scene is flat. Near ground that slides past is as
fast, but its motion fades into that at the frame's edge, whereas a thing is enclosed by a jump in
motion, and mostly by one in colour too.
"""

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel

_SPEED, _ENCLOSED = 0.32, 0.48
_DOUBLING = 75  # The barrier in Lab that doubles the salience.


def salience(labels: Ints, pairs: Ints, colours: Floats, motions: list[Floats]) -> Floats:
    """From 0 to 1, for each of the N labels of an (H, W) map, of which the (E, 2) `pairs` touch.

    `colours` are (N, 3) in Lab. `motions` are (N, 2) against the scene, into the frame and out of
    it. The lesser counts: what is about to be hidden, or was just revealed, errs one way only.
    """
    edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    speeds = np.min([np.hypot(*motion.T) for motion in motions], axis=0)
    jumps = np.min([_barriers(motion, pairs, edge) for motion in motions], axis=0)
    moving = _SPEED * speeds / (speeds + usual_speed(speeds))
    moving += _ENCLOSED * jumps / (jumps + usual_speed(jumps))
    moving *= 1 + _barriers(colours, pairs, edge) / _DOUBLING
    return np.asarray(np.minimum(moving, 1), np.float32)


def usual_speed(speeds: Floats) -> float:
    """What parallax and errors of flow give to a frame's still things, with a margin."""
    return float(0.5 + 2 * np.partition(speeds, len(speeds) // 2)[len(speeds) // 2])


@kernel
def _barriers(values: Floats, pairs: Ints, seeds: Ints) -> Floats:
    """The minimum barrier distance: the least range of (N, C) values on a path from a seed."""
    lows, highs = values.copy(), values.copy()
    ranges = np.full(len(values), 1e6, np.float32)
    ranges[seeds] = 0
    for step in range(1 - len(pairs), len(pairs)):  # Back through the pairs, and then forth.
        a, b = np.uint32(pairs[abs(step), 0]), np.uint32(pairs[abs(step), 1])
        near, far = (a, b) if ranges[a] < ranges[b] else (b, a)
        squared = np.float32(0)
        for c in range(values.shape[1]):
            span = max(highs[near, c], values[far, c]) - min(lows[near, c], values[far, c])
            squared += span * span
        if ranges[near] < ranges[far] and squared < ranges[far]:
            ranges[far] = squared
            for c in range(values.shape[1]):
                lows[far, c] = min(lows[near, c], values[far, c])
                highs[far, c] = max(highs[near, c], values[far, c])
    return np.sqrt(ranges)
