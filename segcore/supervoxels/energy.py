"""The terms of eq. 4 that tie pixels together: pairs of neighbours, and superpixels."""

from collections.abc import Sequence

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel

NEIGHBOURS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)], np.int32)
"""(dy, dx) of the pixels that pairwise weights lead to."""

_WORST = 4.0  # Most that a pixel adds to a superpixel's mean, as where the label is no candidate.
_TABLE = 1 << 17  # Sums that one map's superpixels share out.


def with_consistency(
    candidates: Ints, costs: Floats, maps: Sequence[Ints], weight: float, strictness: float
) -> Floats:
    """Add each label's mean cost over the superpixels that hold the pixel (eq. 18 to 21).

    `candidates` and `costs` are (K, H, W), as `unaries` gives them. The (H, W) maps share `weight`
    by their superpixel's quality, which falls with the variance of its best label's costs. What
    all of a pixel's candidates would pay alike is left out.
    """
    if not maps or not weight:
        return costs
    flat, revised = (len(costs), -1), costs.copy()
    labels, own = candidates.reshape(flat), costs.reshape(flat)
    tables = [_gains(labels, own, ids.ravel(), int(ids.max()) + 1, False) for ids in maps]
    shares = [np.full(own.shape[1], weight, np.float32)]
    if len(maps) > 1:
        qualities = [
            _quality(labels, own, ids.ravel(), table, strictness)
            for ids, table in zip(maps, tables, strict=True)
        ]
        shares = list(np.float32(weight) * np.array(qualities) / sum(qualities))
    for ids, table, share in zip(maps, tables, shares, strict=True):
        _reward(labels, ids.ravel(), table, share, revised.reshape(flat))
    return revised


def _quality(labels: Ints, costs: Floats, ids: Ints, gains: Floats, strictness: float) -> Floats:
    best = np.arange(len(gains)), gains.argmax(1)
    variance = _gains(labels, costs, ids, len(gains), True)[best] - gains[best] ** 2
    # The cap on costs keeps this from underflow.
    return np.exp(-strictness * variance)[ids]  # type: ignore[no-any-return]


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
def _gains(labels: Ints, costs: Floats, ids: Ints, count: int, squared: bool) -> Floats:
    """(count, S) each superpixel's mean of `_WORST` less a label's cost, by the label's low bits.

    S is larger for larger superpixels. The few labels that meet in a column count as one.
    """
    slots = 16
    while 2 * slots * count <= _TABLE:
        slots *= 2
    gains, areas = np.zeros((count, slots), np.float32), np.zeros(count, np.float32)
    for i in range(len(ids)):
        areas[np.uint32(ids[i])] += np.float32(1)
    for k in range(len(labels)):
        for i in range(len(ids)):
            gain = max(np.float32(_WORST) - costs[k, i], np.float32(0))
            slot = np.uint32(labels[k, i] & (slots - 1))
            gains[np.uint32(ids[i]), slot] += gain * gain if squared else gain
    for s in range(count):
        share = np.float32(1) / max(areas[s], np.float32(1))
        for column in range(slots):
            gains[s, column] *= share
    return gains


@kernel
def _reward(labels: Ints, ids: Ints, gains: Floats, shares: Floats, costs: Floats) -> None:
    for k in range(len(labels)):
        for i in range(len(ids)):
            slot = np.uint32(labels[k, i] & (gains.shape[1] - 1))
            costs[k, i] -= shares[i] * gains[np.uint32(ids[i]), slot]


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
