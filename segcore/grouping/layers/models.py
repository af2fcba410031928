"""A layer's motion in one frame, fitted to uncertain motions of supervoxels, and their cost.

The motion is that of a plane: affine, with two terms for perspective. Labels stray from it by the
layer's own *slack*, which is small for a rigid thing and large for a dancer, and by the
uncertainty of their measurement. Misses follow Student's t distribution.
"""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Longs
from segcore._util.kernels import kernel

SIZE = 9
"""Numbers in a model: shift (2), linear terms (4), perspective (2), and the slack squared."""
SLACK = 8

_FREEDOM = 2.0  # Of the t distribution.

# Each parameter moves a point in a direction, (1, 0), (0, 1) or (x, y), by 1, x or y times itself.
_DIRECTIONS, _POWERS = np.array([0, 1, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 1, 2, 1, 2, 1, 2])
_PAIRS = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # Numbers the products of two of three.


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
def _add_moments(
    x: float,
    y: float,
    dx: float,
    dy: float,
    xx: float,
    xy: float,
    yy: float,
    weight: float,
    moments: Doubles,
) -> None:
    """Add a match to the sums that the normal equations are made of: each pair of powers, times
    the precision between each pair of directions and between each direction and the match."""
    gx, gy, mx, my = xx * x + xy * y, xy * x + yy * y, xx * dx + xy * dy, xy * dx + yy * dy
    terms = xx, xy, gx, yy, gy, gx * x + gy * y, mx, my, mx * x + my * y
    powers = weight, weight * x, weight * y, weight * x * x, weight * x * y, weight * y * y
    for a in range(6):
        for b in range(9):
            moments[a, b] += powers[a] * terms[b]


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
    normal, moments = np.empty((8, 9)), np.empty((6, 9))
    for group in range(len(models)):
        for way in range(2):
            model = models[group, way]
            model[SLACK] = 100
            for step in range(7):
                moments[:] = 0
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
                    _add_moments(x, y, match[0], match[1], xx, xy, yy, trust, moments)
                for a in range(8):
                    normal[a, 8] = moments[_POWERS[a], 6 + _DIRECTIONS[a]]
                    for b in range(8):
                        power = _PAIRS[_POWERS[a], _POWERS[b]]
                        normal[a, b] = moments[power, _PAIRS[_DIRECTIONS[a], _DIRECTIONS[b]]]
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
