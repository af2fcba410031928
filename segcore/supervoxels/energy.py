"""The terms of eq. 4, on each pixel's few candidate labels.

Candidates are (H, W, K) labels, packed to the front and padded with -1. Costs have that shape too.
"""

from collections.abc import Sequence

import numpy as np

from segcore._util.arrays import Floats, Ints, Real
from segcore._util.kernels import kernel
from segcore.params.regions import Energy

NEIGHBOURS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)], np.int32)
"""(dy, dx) of the pixels that pairwise weights lead to."""

_PRIOR_FLOOR = 0.01
_WORST = 4.0  # Most that a pixel adds to a superpixel's mean, as where the label is no candidate.
_SLOTS = 8  # Labels that one superpixel keeps sums for.


def unaries(
    candidates: Ints,
    densities: Floats,
    colour: Floats,
    texture: Floats,
    mismatch: Floats,
    weights: Energy,
    unexplained: int,
    novelty: float,
) -> tuple[Ints, Floats]:
    """Weigh the terms of eq. 13, measured from each pixel's best.

    Where no candidate's colour fits, the label `unexplained` is offered at the cost `novelty`.
    """
    candidates, costs = candidates.copy(), np.empty(candidates.shape, np.float32)
    scales = np.array([weights.colour, weights.texture, weights.prior, weights.motion], np.float32)
    _weigh(candidates, densities, colour, texture, mismatch, scales, unexplained, novelty, costs)
    return candidates, costs


def with_consistency(
    candidates: Ints, costs: Floats, maps: Sequence[Ints], weight: float, strictness: float
) -> Floats:
    """Add each label's mean cost over the superpixels that hold the pixel (eq. 18 to 21).

    The (H, W) maps share `weight` by their superpixel's quality, which falls with the variance
    of its best label's costs.
    """
    if not maps or not weight:
        return costs
    added = np.zeros_like(costs)
    shares = np.zeros(costs.shape[:2], np.float32)
    for ids in maps:
        _add_means(candidates, costs, ids, int(ids.max()) + 1, strictness, added, shares)
    _blend(costs, np.float32(weight), shares, added)
    return added


def pairwise_weights(lab: Floats, weight: float, diagonals: bool) -> Floats:
    """Cost of a boundary between each pixel and its `NEIGHBOURS` (eq. 16): (2 or 4, H, W)."""
    height, width = lab.shape[:2]
    distances = np.zeros((4 if diagonals else 2, height, width), np.float32)
    _squared_steps(lab, distances)
    distances *= np.float32(-0.5 / max(float(distances.mean()), 1.0))  # Eq. 17, with a floor.
    weights = np.exp(distances, out=distances)
    # Diagonals share the weight, so that a straight boundary costs the same either way.
    weights *= np.float32(weight / (1 + np.sqrt(2) * diagonals))
    weights[2:] *= np.float32(np.sqrt(0.5))
    weights[0, :, -1] = weights[1:, -1] = 0
    weights[2:3, :, -1] = weights[3:, :, 0] = 0
    return weights


@kernel
def _weigh(
    candidates: Ints,
    densities: Floats,
    colour: Floats,
    texture: Floats,
    mismatch: Floats,
    scales: Floats,
    unexplained: int,
    novelty: float,
    costs: Floats,
) -> None:
    slots = candidates.shape[2]
    steps = 256
    surprise = -np.log(np.arange(steps + 1) / steps + _PRIOR_FLOOR).astype(np.float32)
    for y in range(candidates.shape[0]):
        for x in range(candidates.shape[1]):
            best = fit = np.float32(np.inf)
            count = 0
            while count < slots and candidates[y, x, count] >= 0:
                share = steps * densities[y, x, count] / (densities[y, x, 0] + np.float32(1e-9))
                cost = scales[0] * colour[y, x, count] + scales[1] * texture[y, x, count]
                cost += scales[2] * surprise[np.uint32(share)] + scales[3] * mismatch[y, x, count]
                costs[y, x, count] = cost
                best, fit = min(best, cost), min(fit, colour[y, x, count])
                count += 1
            if fit > 0.7 * novelty:
                count = min(count, slots - 1)
                candidates[y, x, count], costs[y, x, count] = unexplained, scales[0] * novelty
                best = min(best, costs[y, x, count])
                count += 1
            for k in range(slots):
                costs[y, x, k] = costs[y, x, k] - best if k < count else 0


@kernel
def _add_means(
    candidates: Ints,
    costs: Floats,
    ids: Ints,
    count: int,
    strictness: float,
    added: Floats,
    shares: Floats,
) -> None:
    height, width, slots = candidates.shape
    # For each superpixel, a small hash table of labels with sums of _WORST − cost and its square.
    names = np.full(count * _SLOTS, -1, np.int32)
    gains, squares = np.zeros((2, len(names) + 1), np.float32)
    places = np.empty(candidates.shape, np.uint32)
    areas = np.zeros(count, np.float32)
    for y in range(height):
        for x in range(width):
            c = np.uint32(ids[y, x])
            areas[c] += np.float32(1)
            for k in range(slots):
                label, gain = candidates[y, x, k], np.float32(_WORST) - costs[y, x, k]
                places[y, x, k] = len(names)
                if label < 0 or gain <= 0:
                    continue
                for probe in range(_SLOTS):
                    place = np.uint32(c * _SLOTS + ((label + probe) & (_SLOTS - 1)))
                    if (names[place] == label) | (names[place] < 0):
                        names[place], places[y, x, k] = label, place
                        gains[place] += gain
                        squares[place] += gain * gain
                        break
    quality = np.empty(count, np.float32)
    for s in range(count):
        best, share = s * _SLOTS, np.float32(1) / max(areas[s], np.float32(1))
        for slot in range(s * _SLOTS, (s + 1) * _SLOTS):
            best = slot if gains[slot] > gains[best] else best
        variance = squares[best] * share - (gains[best] * share) ** 2
        quality[s] = np.exp(-strictness * variance)  # The cap on costs keeps this from underflow.
        for slot in range(s * _SLOTS, (s + 1) * _SLOTS):
            gains[slot] *= quality[s] * share
    for y in range(height):
        for x in range(width):
            own = quality[np.uint32(ids[y, x])]
            shares[y, x] += own
            for k in range(slots):
                added[y, x, k] += own * np.float32(_WORST) - gains[places[y, x, k]]


@kernel
def _blend(costs: Floats, weight: Real, shares: Floats, added: Floats) -> None:
    for y in range(costs.shape[0]):
        for x in range(costs.shape[1]):
            scale = weight / shares[y, x]
            for k in range(costs.shape[2]):
                added[y, x, k] = costs[y, x, k] + scale * added[y, x, k]


@kernel
def _squared_steps(lab: Floats, distances: Floats) -> None:
    height, width = lab.shape[:2]
    for n in range(len(distances)):
        dy, dx = NEIGHBOURS[n]
        first, last = max(-dx, 0), width - max(dx, 0)
        for y in range(height - dy):
            here, there = lab[y, first:last], lab[y + dy, first + dx : last + dx]
            out = distances[n, y, first:last]
            for x in range(last - first):
                total = np.float32(0)
                for c in range(3):
                    total += (here[x, c] - there[x, c]) * (here[x, c] - there[x, c])
                out[x] = total
