"""Each label's own motion.

Dense flow drags the background along with an object's edge, and a label that follows it there
slides off the object. Matching a label's own pixels tells the two motions apart.
"""

import math

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.lanes import LANES, absolute, filled, load, minimum, store, total, where
from segcore._util.pieces import Runs
from segcore.cues.planes import MARGIN, as_planes, with_margins

HIDDEN = 12.0
"""Lab distance at which a pixel counts as hidden."""

_STRIPS = 5  # Stretches of a row on which a label is matched.
_LOYALTY = 0.9  # Another motion must match this much better, as a ratio and in Lab units,
_SLACK = 0.15  # to displace the flow's.
_LOST = 7.0  # Mean distance from which a label is sought further off,
_FOUND = 0.75  # and the share of it that a match there must come under.
_SEARCH = np.array(
    [
        (radius * math.cos(angle), radius * math.sin(angle))
        for radius, count in ((1.5, 6), (3, 8), (5, 10), (8, 12))
        for angle in radius + 2 * np.pi * np.arange(count) / count
    ]
)
# Flow overlooks a small thing that moves further than its own width. Neighbours that all match
# badly seek it together, since one alone would match something by chance.
_TEAM, _LABELS_A_TEAM, _FOUND_FAR = 4, 250, 0.7
_FAR = (2, 36, 24), (1, 1, 1)  # The step, and the reach across and down: coarse, and then fine.


def match_labels(
    before: Floats, after: Floats, labels: Ints, pairs: Ints, flowed: Floats, last: Floats
) -> Floats:
    """Choose (N, 2) motions for the (H, W) labels of (H, W, 3) Lab frame `before`.

    Each label tries its mean flow `flowed`, its `last` motion and those of its neighbours in
    (E, 2) `pairs`. One that still matches badly searches round about, and a few such together
    search far off. The best is polished.
    """
    runs = Runs.of(labels)
    starts = _sample(runs.values, runs.lengths, runs.width, len(flowed))
    motions = flowed.copy()
    _match(as_planes(before), as_planes(after), with_margins(labels), starts, pairs, last, motions)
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
    return min(total, np.float32(HIDDEN))  # type: ignore[return-value]


@kernel
def _sample(values: Ints, lengths: Ints, width: int, count: int) -> Ints:
    """(N, `_STRIPS`, 2) the row and first column of strips spread evenly over each label."""
    areas = np.zeros(count, np.int32)
    for run in range(len(values)):
        areas[values[run]] += lengths[run]
    starts, found = np.zeros((count, _STRIPS, 2), np.int32), np.zeros(count, np.int32)
    due = areas // 2
    x = y = 0
    for run in range(len(values)):
        label, length = np.uint32(values[run]), lengths[run]
        due[label] -= length * _STRIPS
        while due[label] < 0:
            point = x + length + due[label] // _STRIPS
            starts[label, found[label], 0] = y
            starts[label, found[label], 1] = max(x, min(point - LANES // 2, x + length - LANES))
            found[label] += 1
            due[label] += areas[label]
        x += length
        y, x = (y + 1, 0) if x == width else (y, x)
    return starts


@kernel
def _lost_teams(errors: Floats, pairs: Ints) -> Ints:
    """Rows of a label that matches badly and its neighbours that do too, the worst first."""
    lost = errors > min(1 + 2 * float(np.median(errors)), _LOST)
    teams, sizes = np.empty((len(errors), _TEAM), np.int32), np.ones(len(errors), np.int32)
    teams[:, 0], totals = np.arange(len(errors)), errors.copy()
    for a, b in pairs:
        if lost[a] and lost[b]:
            for one, other in ((a, b), (b, a)):
                if sizes[one] < _TEAM:
                    teams[one, sizes[one]] = other
                    sizes[one] += 1
                    totals[one] += errors[other]
    full = np.flatnonzero(sizes == _TEAM)
    chosen, count = np.empty((1 + len(errors) // _LABELS_A_TEAM, _TEAM), np.int32), 0
    for label in full[np.argsort(-totals[full])]:
        if count < len(chosen) and lost[teams[label]].all():
            chosen[count], lost[teams[label]] = teams[label], False
            count += 1
    return chosen[:count]


@kernel
def _match(
    before: Floats,
    after: Floats,
    labels: Ints,
    starts: Ints,
    pairs: Ints,
    last: Floats,
    motions: Floats,
) -> None:
    height, stride = labels.shape
    errors = np.empty(len(motions), np.float32)
    strips = np.empty((len(motions), _STRIPS, 4, LANES), np.float32)  # Lab, and each pixel's share.
    for label in range(len(motions)):
        area = np.float32(1e-6)
        for i in range(_STRIPS):
            at = starts[label, i, 0] * stride + starts[label, i, 1] + MARGIN
            strip, own = (label * _STRIPS + i) * 4 * LANES, where(load(labels, at) == label, 1, 0)
            for c in range(3):
                store(strips, strip + c * LANES, load(before, c * labels.size + at))
            store(strips, strip + 3 * LANES, own)
            area += total(own)
        for i in range(_STRIPS):
            at = ((label * _STRIPS + i) * 4 + 3) * LANES
            store(strips, at, load(strips, at) * (np.float32(1) / area))

    def error(label: int, dx: float, dy: float) -> float:
        right, lower = math.floor(dx), math.floor(dy)
        across, down, summed = np.float32(dx - right), np.float32(dy - lower), filled(0)
        for i in range(_STRIPS):
            x = min(max(starts[np.uint32(label), i, 1] + MARGIN + right, 0), stride - LANES - 1)
            y = starts[np.uint32(label), i, 0] + lower
            top, bottom = min(max(y, 0), height - 1), min(max(y + 1, 0), height - 1)
            strip, misfit = (label * _STRIPS + i) * 4 * LANES, filled(0)
            for c in range(3):
                p, q = (c * height + top) * stride + x, (c * height + bottom) * stride + x
                above, below = load(after, p), load(after, q)
                above += across * (load(after, p + 1) - above)
                below += across * (load(after, q + 1) - below)
                misfit += absolute(above + down * (below - above) - load(strips, strip + c * LANES))
            summed += minimum(misfit, HIDDEN) * load(strips, strip + 3 * LANES)
        return total(summed)  # type: ignore[no-any-return]

    def offer(label: int, dx: float, dy: float, least_step: float, ratio: float) -> None:
        limit = errors[label] * ratio - _SLACK
        if limit > 0 and abs(dx - motions[label, 0]) + abs(dy - motions[label, 1]) > least_step:
            found = error(label, dx, dy)
            if found < limit:
                errors[label], motions[label, 0], motions[label, 1] = found, dx, dy

    for label in range(len(motions)):
        errors[label] = error(label, motions[label, 0], motions[label, 1])
        offer(label, last[label, 0], last[label, 1], 0.3, _LOYALTY)

    def seek(team: Ints) -> None:
        lead, before = team[0], errors[team].sum()
        x, y = best_x, best_y = motions[lead, 0], motions[lead, 1]
        least = before * np.float32(_LOYALTY)
        for step, across, down in _FAR:
            for dy in range(-down, down + 1, step):
                for dx in range(-across, across + 1, step):
                    found = error(lead, x + dx, y + dy)
                    if found < errors[lead]:
                        for label in team[1:]:
                            found += error(label, x + dx, y + dy)
                        if found < least:
                            least, best_x, best_y = found, x + dx, y + dy
            x, y = best_x, best_y
        for label in team[: len(team) if least < _FOUND_FAR * before else 0]:
            offer(label, x, y, 0.0, _LOYALTY)

    for sweep in range(2):
        for e in range(len(pairs)):
            index = len(pairs) - 1 - e if sweep else e
            a, b = pairs[index, 1 - sweep], pairs[index, sweep]
            offer(a, motions[b, 0], motions[b, 1], 0.3, _LOYALTY)
        for label in range(len(motions) if sweep == 0 else 0):
            x, y = motions[label, 0], motions[label, 1]
            for i in range(len(_SEARCH) if errors[label] > _LOST else 0):
                offer(label, x + _SEARCH[i, 0], y + _SEARCH[i, 1], 0.0, _FOUND)
        if sweep == 0:
            for team in _lost_teams(errors, pairs):
                seek(team)
    for label in range(len(motions)):
        for _ in range(4):
            start = errors[label]
            for dx, dy in ((0.5, 0.0), (-0.5, 0.0), (0.0, 0.5), (0.0, -0.5)):
                offer(label, motions[label, 0] + dx, motions[label, 1] + dy, 0.0, _LOYALTY)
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
                    found = _distance(after, y, x, before, -dx, -dy) / HIDDEN
                    last_dx, last_dy = dx, dy
                out[y, x, k] = found
