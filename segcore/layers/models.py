"""A layer's motion in one frame, fitted to uncertain motions of fine labels, and their cost.

The motion is that of a plane: affine, with two terms for perspective. Labels stray from it by the
layer's own *slack*, which is small for a rigid thing and large for a dancer, and by the
uncertainty of their measurement. Misses follow Student's t distribution.
"""

import numpy as np

from segcore.arrays import Floats, Ints, Longs
from segcore.kernels import kernel

SIZE = 9
"""Numbers in a model: shift (2), linear terms (4), perspective (2), and the slack squared."""
SLACK = 8

_FREEDOM = 2.0  # Of the t distribution.


def fit(
    places: Floats,
    matches: Floats,
    weights: Floats,
    members: Ints | Longs,
    starts: Longs,
    prior: Floats,
) -> Floats:
    """Fit a model in each direction of time to each group of labels. Returns (G, 2, SIZE).

    `places` is (N, 2) about the frame's middle, in units of its size, and `matches` (N, 2, 6) as
    `align` gives them, forward then backward. Group g is `members[starts[g] : starts[g + 1]]`.
    `prior` is the least slack, its growth with speed, and the ridges on linear and
    perspective terms.
    """
    models = np.zeros((len(starts) - 1, 2, SIZE), np.float32)
    _fit(places, matches, weights, members.astype(np.int32), starts.astype(np.int32), prior, models)
    return models


def costs(places: Floats, matches: Floats, frames: Ints, models: Floats) -> Floats:
    """Negative log likelihood (N, K) of each label's matches under (T, K, 2, SIZE) models.

    It is measured from that of a perfect fit with no slack, so it is 0 for a label with no
    motion to show.
    """
    out = np.empty((len(places), models.shape[1]), np.float32)
    _costs(places, matches, frames, np.ascontiguousarray(models), out)
    return out


@kernel
def _miss(place: Floats, match: Floats, model: Floats) -> tuple[float, float, float, float, float]:
    """A match's miss in x and y, and xx, xy and yy of the precision that it is judged by."""
    x, y = place[0], place[1]
    tilt = model[6] * x + model[7] * y
    dx = match[0] - (model[0] + model[2] * x + model[3] * y + tilt * x)
    dy = match[1] - (model[1] + model[4] * x + model[5] * y + tilt * y)
    xx, xy, yy = match[2] + model[SLACK], match[3], match[4] + model[SLACK]
    scale = np.float32(1) / max(xx * yy - xy * xy, model[SLACK] * (xx + yy - model[SLACK]))
    return dx, dy, yy * scale, -xy * scale, xx * scale


@kernel
def _costs(places: Floats, matches: Floats, frames: Ints, models: Floats, out: Floats) -> None:
    one, freedom = np.float32(1), np.float32(_FREEDOM)
    for i in range(len(places)):
        for k in range(models.shape[1]):
            total = np.float32(0)
            for way in range(2):
                match, model = matches[i, way], models[frames[i], k, way]
                dx, dy, xx, xy, yy = _miss(places[i], match, model)
                tail = one + max(dx * (xx * dx + xy * dy) + dy * (xy * dx + yy * dy), 0) / freedom
                own = max(match[2] * match[4] - match[3] * match[3], np.float32(1e-12))
                width = one + model[SLACK] * (match[2] + match[4] + model[SLACK]) / own
                total += match[5] * np.log(np.float32(tail * tail * np.sqrt(width)))
            out[i, k] = total


@kernel
def _fit(
    places: Floats,
    matches: Floats,
    weights: Floats,
    members: Ints,
    starts: Ints,
    prior: Floats,
    models: Floats,
) -> None:
    normal, rows = np.empty((8, 9)), np.zeros((2, 9))
    rows[0, 0] = rows[1, 1] = 1
    for group in range(len(models)):
        for way in range(2):
            model = models[group, way]
            model[SLACK] = 100
            for step in range(7):
                normal[:] = 0
                spread = expected = speed = total = 1e-9
                for i in members[starts[group] : starts[group + 1]]:
                    match, x, y = matches[i, way], places[i, 0], places[i, 1]
                    dx, dy, xx, xy, yy = _miss(places[i], match, model)
                    u, v, weight = xx * dx + xy * dy, xy * dx + yy * dy, weights[i] * match[5]
                    trust = weight * (_FREEDOM + 2) / (_FREEDOM + max(u * dx + v * dy, 0))
                    spread += trust * (u * u + v * v)
                    expected += weight * (xx + yy)
                    speed += trust * (abs(match[0]) + abs(match[1]))
                    total += trust
                    rows[0, 2] = rows[1, 4] = x
                    rows[0, 3] = rows[1, 5] = y
                    rows[0, 6], rows[0, 7], rows[1, 6], rows[1, 7] = x * x, x * y, x * y, y * y
                    rows[0, 8], rows[1, 8] = match[0], match[1]
                    for a in range(8):
                        p = trust * (xx * rows[0, a] + xy * rows[1, a])
                        q = trust * (xy * rows[0, a] + yy * rows[1, a])
                        for b in range(9):
                            normal[a, b] += p * rows[0, b] + q * rows[1, b]
                for a in range(8):
                    ridge = 1e-9 if a < 2 else prior[2] if a < 6 else prior[3]
                    normal[a, a] += ridge / model[SLACK]
                for a in range(8):  # Gauss-Jordan; the matrix is positive definite.
                    for b in range(8):
                        factor = normal[b, a] / normal[a, a] * (a != b)
                        for c in range(9):
                            normal[b, c] -= factor * normal[a, c]
                for a in range(8):
                    model[a] = normal[a, 8] / normal[a, a]
                least = (prior[0] + prior[1] * speed / total) ** 2
                if step:
                    model[SLACK] = max(model[SLACK] * (spread / expected) ** 1.3, least)
