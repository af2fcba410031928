"""Each label's own motion.

Dense flow drags the background along with an object's edge, and a label that follows it there
slides off the object. Matching a label's own pixels tells the two motions apart.
"""

import numpy as np

from segcore._util.arrays import Floats, Ints, Longs
from segcore._util.kernels import kernel

_WORST = 12.0  # Lab distance at which a pixel counts as hidden.
_SAMPLES = 24
_LOYALTY = 0.9  # Another motion must match this much better, as a ratio and in Lab units,
_SLACK = 0.15  # to displace the flow's.


def match_labels(
    before: Floats, after: Floats, labels: Ints, pairs: Ints, flowed: Floats, last: Floats
) -> Floats:
    """Choose (N, 2) motions for the (H, W) labels of Lab frame `before`.

    Each label tries its mean flow `flowed`, its `last` motion and those of its neighbours in
    (E, 2) `pairs`, and polishes the best.
    """
    points, counts = _sample(labels, np.bincount(labels.ravel(), minlength=len(flowed)))
    motions = flowed.copy()
    _match(before, after, points, counts, pairs, last, motions)
    return motions


def mismatch(before: Floats, after: Floats, candidates: Ints, motions: Floats) -> Floats:
    """For (H, W, K) candidate labels in `after`, how badly each one's motion explains the pixel.

    Returns (H, W, K) from 0 to 1; 0 where a pixel has only one candidate.
    """
    out = np.zeros(candidates.shape, np.float32)
    _mismatch(before, after, candidates, motions, out)
    return out


@kernel
def _distance(source: Floats, y: int, x: int, target: Floats, dx: float, dy: float) -> float:
    """Truncated L1 distance from a pixel to the interpolated colour at an offset in `target`."""
    height, width = target.shape[:2]
    u = min(max(np.float32(x) + np.float32(dx), np.float32(0)), np.float32(width - 1))
    v = min(max(np.float32(y) + np.float32(dy), np.float32(0)), np.float32(height - 1))
    x0, y0 = np.uint32(u), np.uint32(v)
    x1, y1 = np.uint32(min(x0 + 1, width - 1)), np.uint32(min(y0 + 1, height - 1))
    u, v = u - np.float32(x0), v - np.float32(y0)
    total = np.float32(0)
    for c in range(3):
        top = target[y0, x0, c] + u * (target[y0, x1, c] - target[y0, x0, c])
        bottom = target[y1, x0, c] + u * (target[y1, x1, c] - target[y1, x0, c])
        total += abs(top + v * (bottom - top) - source[np.uint32(y), np.uint32(x), c])
    return min(total, np.float32(_WORST))  # type: ignore[return-value]


@kernel
def _sample(labels: Ints, areas: Longs) -> tuple[Ints, Ints]:
    points = np.empty((len(areas), _SAMPLES, 2), np.int32)
    counts = np.zeros(len(areas), np.int32)
    due = np.zeros(len(areas), np.int32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            due[label] += _SAMPLES
            if due[label] >= areas[label]:
                due[label] -= areas[label]
                points[label, counts[label], 0] = y
                points[label, counts[label], 1] = x
                counts[label] += 1
    return points, counts


@kernel
def _match(
    before: Floats,
    after: Floats,
    points: Ints,
    counts: Ints,
    pairs: Ints,
    last: Floats,
    motions: Floats,
) -> None:
    errors = np.empty(len(motions), np.float32)

    def error(label: int, dx: float, dy: float, limit: float) -> float:
        total = 0.0
        for i in range(counts[label]):
            total += _distance(before, points[label, i, 0], points[label, i, 1], after, dx, dy)
            if total > limit:
                break
        return total

    def offer(label: int, dx: float, dy: float, least_step: float) -> None:
        if abs(dx - motions[label, 0]) + abs(dy - motions[label, 1]) > least_step:
            limit = errors[label] * _LOYALTY - _SLACK * counts[label]
            found = error(label, dx, dy, limit)
            if found < limit:
                errors[label], motions[label, 0], motions[label, 1] = found, dx, dy

    for label in range(len(motions)):
        errors[label] = error(label, motions[label, 0], motions[label, 1], np.inf)
        offer(label, last[label, 0], last[label, 1], 0.3)
    for sweep in range(2):
        for e in range(len(pairs)):
            index = len(pairs) - 1 - e if sweep else e
            a, b = pairs[index, 1 - sweep], pairs[index, sweep]
            offer(a, motions[b, 0], motions[b, 1], 0.3)
    for label in range(len(motions)):
        for _ in range(4):
            start = errors[label]
            for dx, dy in ((0.5, 0.0), (-0.5, 0.0), (0.0, 0.5), (0.0, -0.5)):
                offer(label, motions[label, 0] + dx, motions[label, 1] + dy, 0.0)
            if errors[label] == start:
                break


@kernel
def _mismatch(
    before: Floats, after: Floats, candidates: Ints, motions: Floats, out: Floats
) -> None:
    for y in range(candidates.shape[0]):
        for x in range(candidates.shape[1]):
            if candidates[y, x, 1] < 0:
                continue
            last_dx = last_dy = found = np.inf
            for k in range(candidates.shape[2]):
                label = candidates[y, x, k]
                if label < 0:
                    break
                dx, dy = motions[label, 0], motions[label, 1]
                if abs(dx - last_dx) + abs(dy - last_dy) > 0.3:
                    found = _distance(after, y, x, before, -dx, -dy) / _WORST
                    last_dx, last_dy = dx, dy
                out[y, x, k] = found
