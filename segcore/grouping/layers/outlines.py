"""Moving single pixels between supervoxels, where labels that move differently meet.

The tracker goes mostly by colour, so a label can straddle the outline of a thing that looks like
its surroundings. Each pixel shows in the frame before or the one after, and that tells its side.
"""

from dataclasses import replace

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.pieces import Runs
from segcore.cues.matching import mismatch
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.grouping.layers.features import Pictures, measure_features

_RIVALS = 2  # Neighbours that a label's pixels may go to.
_APART = 1.0  # Pixels a frame by which a rival's motion differs.
_TEXTURED = 3.0  # Mean gradient under which a label's pixels match under any motion.
_SURE = 0.5  # Share of its contrast that a rival's match explains.
_TOLERANCE = np.float32(0.5)  # Scales Lab, so that sharp texture does not saturate `mismatch`.
_WORSE_SIDE = 0.15  # Weight of the frame that matches worse, where the pixel may be hidden.
_LOYALTY, _SMOOTHNESS = 0.05, 0.25  # Costs of leaving, and of moving unlike all eight neighbours.


def sharpened(frame: SupervoxelFrame, pictures: Pictures) -> SupervoxelFrame:
    """Revise a frame's labels by the frames before and after it."""
    (before, now, after), labels = pictures, frame.labels
    if not (before or after):
        return frame
    features = measure_features(frame, pictures, None, steps=1)
    textured = (features.looks[:, 3] > _TEXTURED)[features.borders].all(1)
    # The tracker's motions tell which labels move apart, being smoother than their matches.
    choices = _choices(features.borders[textured], frame.motions, features.matches[..., 5].max(1))
    candidates, lab = choices.take(labels, 0), now.lab * _TOLERANCE
    misses = [
        mismatch(other.lab * _TOLERANCE, lab, candidates, -features.matches[:, way, :2])
        for way, other in enumerate((after, before))
        if other
    ]
    revised = labels.copy()
    _sweep(labels, choices, misses[0], misses[-1], frame.motions, revised)
    return replace(frame, runs=Runs.of(revised))


@kernel
def _gap(motions: Floats, a: int, b: int) -> float:
    return abs(motions[a, 0] - motions[b, 0]) + abs(motions[a, 1] - motions[b, 1])  # type: ignore[no-any-return]


@kernel
def _choices(borders: Ints, motions: Floats, sure: Floats) -> Ints:
    """Each label, then the surest neighbours that move unlike it and each other, then -1."""
    choices = np.full((len(sure), 1 + _RIVALS), -1, np.int32)
    for label in range(len(sure)):
        choices[label, 0] = label
    for slot in range(1, 1 + _RIVALS):
        for e in range(len(borders)):
            for end in range(2):
                own, other = borders[e, end], borders[e, 1 - end]
                held = choices[own, slot]
                better = sure[other] > (_SURE if held < 0 else sure[held])
                for taken in choices[own, :slot]:
                    better = better and taken >= 0 and _gap(motions, taken, other) > _APART
                if better:
                    choices[own, slot] = other
    return choices


@kernel
def _sweep(
    labels: Ints, choices: Ints, ahead: Floats, behind: Floats, motions: Floats, revised: Ints
) -> None:
    """ICM. A pixel's mismatch is averaged with that of the pixels round it in the same label."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            own, least = labels[y, x], np.inf
            if choices[own, 1] < 0 or min(ahead[y, x, 0], behind[y, x, 0]) < _LOYALTY:
                continue
            for k in range(1 + _RIVALS):
                label = choices[own, k]
                if label < 0:
                    break
                total = weights = unlike = 0.0
                for v in range(max(y - 1, 0), min(y + 2, height)):
                    for u in range(max(x - 1, 0), min(x + 2, width)):
                        centre = v == y and u == x
                        weight = 8 if centre else labels[v, u] == own
                        a, b = ahead[v, u, k], behind[v, u, k]
                        total += weight * (min(a, b) + _WORSE_SIDE * abs(a - b))
                        weights += weight
                        if not centre:
                            unlike += min(_gap(motions, revised[v, u], label) / (2 * _APART), 1)
                cost = total / weights + _SMOOTHNESS * unlike / 8 + _LOYALTY * (k > 0)
                if cost < least:
                    least, revised[y, x] = cost, label
