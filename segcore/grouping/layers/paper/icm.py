"""The potentials of eq. 15, and a sweep of iterated conditional modes for each field (eq. 20).

Frames are (H, W) grey levels. The motion `d` is (H, W, 2): a pixel was at x - d in the frame
before, and will be at x + d in the next. Sweeps go in reading order and return new arrays.
"""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints
from segcore._util.kernels import kernel


@dataclass(frozen=True)
class Frames:
    """Three consecutive frames. A neighbour that does not exist is an empty array."""

    before: Floats
    now: Floats
    after: Floats
    correlation: float
    """ρ"""

    def differences(self, motion: Floats) -> Floats:
        """U1 of eq. 8b for each pixel."""
        _check(self.now, motion)
        return _differences(self.before, self.now, self.after, self.correlation, motion)


def clique_sums(
    motion: Floats, segments: Ints, layers: Ints, distances: Floats, alpha: float, radius: int
) -> Doubles:
    """The totals of eq. 12, 13 and 14 over all pairs of neighbours, the last in the form of 21."""
    _check(motion, segments, layers, distances)
    return _clique_sums(motion, segments, layers, distances, alpha, radius)


def motion_sweep(
    frames: Frames, motion: Floats, layers: Ints, weight: float, radius: int
) -> Floats:
    """Eq. 20a, with λ3 as `weight`. The energy never rises.

    A pixel tries its own vector, its four neighbours', its layer's local mean, and a Gauss-Newton
    step from the best of those.
    """
    _check(frames.now, motion, layers)
    motion, pictures = motion.copy(), (frames.before, frames.now, frames.after)
    _motion_sweep(*pictures, frames.correlation, motion, layers, weight, radius)
    return motion


def segment_sweep(
    costs: Floats,
    segments: Ints,
    layers: Ints,
    distances: Floats,
    weight: float,
    pull: float,
    radius: int,
) -> Ints:
    """Eq. 20b, with λ1 U2 as (H, W, K) `costs`, λ2 as `weight` and λ4 α as `pull`.

    A label changes DT everywhere. A pixel is charged only for the change at itself and at its
    neighbours, which become boundary pixels where they differ from it.
    """
    _check(costs, segments, layers, distances)
    if not 0 <= segments.min() <= segments.max() < costs.shape[2]:
        raise ValueError(f"segments must be below {costs.shape[2]}")
    segments = segments.copy()
    _segment_sweep(costs, segments, layers, distances, weight, pull, radius)
    return segments


def layer_sweep(
    motion: Floats,
    layers: Ints,
    distances: Floats,
    motion_weight: float,
    weight: float,
    alpha: float,
    radius: int,
) -> Ints:
    """Eq. 20c, with λ3 as `motion_weight`, λ4 as `weight`, and the one-sided θ of eq. 14b.

    A pixel chooses among its own layer and its neighbours'.
    """
    _check(motion, layers, distances)
    if layers.min() < 0:
        raise ValueError("layers count from 0")
    layers = layers.copy()
    _layer_sweep(motion, layers, distances, motion_weight, weight, alpha, radius)
    return layers


def _check(*fields: Floats | Ints) -> None:
    if len({field.shape[:2] for field in fields}) > 1:
        raise ValueError(f"fields differ in size: {[field.shape for field in fields]}")


@kernel
def _sample(picture: Floats, u: float, v: float) -> tuple[bool, float, float, float]:
    """Whether a point is in the picture, and the interpolated value and slopes there."""
    height, width = picture.shape
    if not (0 <= u <= width - 1 and 0 <= v <= height - 1):
        return False, 0.0, 0.0, 0.0
    left, top = int(u), int(v)
    right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
    u, v = u - left, v - top
    upper_slope = picture[top, right] - picture[top, left]
    lower_slope = picture[bottom, right] - picture[bottom, left]
    upper, lower = picture[top, left] + u * upper_slope, picture[bottom, left] + u * lower_slope
    slope = upper_slope + v * (lower_slope - upper_slope)
    return True, upper + v * (lower - upper), slope, lower - upper


@kernel
def _likelihood(
    before: Floats, now: Floats, after: Floats, rho: float, y: int, x: int, dx: float, dy: float
) -> tuple[float, float, float, float, float, float]:
    """U1, half its gradient in x and y, and xx, xy and yy of half its Gauss-Newton Hessian."""
    was, earlier, bx, by = _sample(before, x - dx, y - dy)
    will, later, fx, fy = _sample(after, x + dx, y + dy)
    b, f, fx, fy = (now[y, x] - earlier) * was, (now[y, x] - later) * will, -fx, -fy
    # A difference that cannot be seen is integrated out, which leaves (1 - ρ²) of the other.
    own, cross = (1.0, rho) if was and will else (1 - rho * rho, 0.0)
    p, q = own * b - cross * f, own * f - cross * b
    return (
        p * b + q * f,
        p * bx + q * fx,
        p * by + q * fy,
        own * (bx * bx + fx * fx) - 2 * cross * bx * fx,
        own * (bx * by + fx * fy) - cross * (bx * fy + by * fx),
        own * (by * by + fy * fy) - 2 * cross * by * fy,
    )


@kernel
def _differences(before: Floats, now: Floats, after: Floats, rho: float, motion: Floats) -> Floats:
    out = np.empty_like(now)
    for y, x in np.ndindex(now.shape):
        dx, dy = float(motion[y, x, 0]), float(motion[y, x, 1])
        out[y, x] = _likelihood(before, now, after, rho, y, x, dx, dy)[0]
    return out


@kernel
def _closeness(radius: int) -> Doubles:
    """1 / r² over the neighbourhood, and 0 in its middle."""
    table = np.zeros((2 * radius + 1, 2 * radius + 1))
    for v, u in np.ndindex(table.shape):
        if v != radius or u != radius:
            table[v, u] = 1 / ((v - radius) ** 2 + (u - radius) ** 2)
    return table


@kernel
def _clique_sums(
    motion: Floats, segments: Ints, layers: Ints, distances: Floats, alpha: float, radius: int
) -> Doubles:
    (height, width), closeness = layers.shape, _closeness(radius)
    apart = rough = cut = 0.0
    for y, x in np.ndindex(layers.shape):
        for v in range(y, min(y + radius + 1, height)):
            for u in range(max(x - radius, 0) if v > y else x + 1, min(x + radius + 1, width)):
                near = closeness[v - y + radius, u - x + radius]
                apart += near * (segments[y, x] != segments[v, u])
                if layers[y, x] == layers[v, u]:
                    dx, dy = motion[y, x, 0] - motion[v, u, 0], motion[y, x, 1] - motion[v, u, 1]
                    rough += near * (dx * dx + dy * dy)
                else:
                    cut += near * (1 + alpha / 2 * (distances[y, x] != distances[v, u]))
    return np.array([apart, rough, cut])


@kernel
def _motion_sweep(
    before: Floats,
    now: Floats,
    after: Floats,
    rho: float,
    motion: Floats,
    layers: Ints,
    weight: float,
    radius: int,
) -> None:
    (height, width), closeness = now.shape, _closeness(radius)
    for y, x in np.ndindex(now.shape):
        total = mean_x = mean_y = 0.0
        for v in range(max(y - radius, 0), min(y + radius + 1, height)):
            for u in range(max(x - radius, 0), min(x + radius + 1, width)):
                near = closeness[v - y + radius, u - x + radius] * (layers[v, u] == layers[y, x])
                total += near
                mean_x += near * motion[v, u, 0]
                mean_y += near * motion[v, u, 1]
        # Eq. 13 over the neighbours is, but for a constant, a spring to their mean.
        mean_x, mean_y, spring = (
            mean_x / max(total, 1e-9),
            mean_y / max(total, 1e-9),
            weight * total,
        )
        best_x, best_y, least = float(motion[y, x, 0]), float(motion[y, x, 1]), np.inf
        gx = gy = xx = xy = yy = 0.0
        for trial in range(7):
            if trial < 5:
                v = min(max(y + (trial == 1) - (trial == 2), 0), height - 1)
                u = min(max(x + (trial == 3) - (trial == 4), 0), width - 1)
                dx, dy = float(motion[v, u, 0]), float(motion[v, u, 1])
            elif trial == 5:
                dx, dy = mean_x, mean_y
            else:
                gx, gy = gx + spring * (best_x - mean_x), gy + spring * (best_y - mean_y)
                xx, yy = xx + spring + 1e-3, yy + spring + 1e-3
                scale = 1 / (xx * yy - xy * xy)
                dx, dy = best_x - (yy * gx - xy * gy) * scale, best_y - (xx * gy - xy * gx) * scale
            cost = spring * ((dx - mean_x) ** 2 + (dy - mean_y) ** 2)
            if cost < least:
                fit = _likelihood(before, now, after, rho, y, x, dx, dy)
                if cost + fit[0] < least:
                    least, best_x, best_y = cost + fit[0], dx, dy
                    gx, gy, xx, xy, yy = fit[1:]
        motion[y, x, 0], motion[y, x, 1] = best_x, best_y


@kernel
def _segment_sweep(
    costs: Floats,
    segments: Ints,
    layers: Ints,
    distances: Floats,
    weight: float,
    pull: float,
    radius: int,
) -> None:
    (height, width), closeness = segments.shape, _closeness(radius)
    local, agreeing = np.empty(costs.shape[2]), np.empty(costs.shape[2], np.int32)
    for y, x in np.ndindex(segments.shape):
        top, bottom = max(y - radius, 0), min(y + radius + 1, height)
        left, right = max(x - radius, 0), min(x + radius + 1, width)
        for k in range(len(local)):
            local[k], agreeing[k] = costs[y, x, k], -(k == segments[y, x])
        straddles = False
        for v in range(top, bottom):
            for u in range(left, right):
                local[segments[v, u]] -= weight * closeness[v - y + radius, u - x + radius]
                agreeing[segments[v, u]] += 1
                straddles |= layers[v, u] != layers[y, x]
        for k in range(len(local) if straddles and pull else 0):
            inner = agreeing[k] == (bottom - top) * (right - left) - 1
            own = max(distances[y, x], 1) * inner
            for v in range(top, bottom):
                for u in range(left, right):
                    theirs = distances[v, u] * (segments[v, u] == k)
                    if layers[v, u] != layers[y, x] and own != theirs:
                        local[k] += pull / 2 * closeness[v - y + radius, u - x + radius]
        for k in range(len(local)):
            if local[k] < local[segments[y, x]]:
                segments[y, x] = k


@kernel
def _layer_sweep(
    motion: Floats,
    layers: Ints,
    distances: Floats,
    motion_weight: float,
    weight: float,
    alpha: float,
    radius: int,
) -> None:
    (height, width), closeness = layers.shape, _closeness(radius)
    local, offered = np.empty(layers.max() + 1), np.empty(layers.max() + 1, np.bool_)
    for y, x in np.ndindex(layers.shape):
        local[:], offered[:] = 0, False
        for v in range(max(y - radius, 0), min(y + radius + 1, height)):
            for u in range(max(x - radius, 0), min(x + radius + 1, width)):
                dx, dy = motion[y, x, 0] - motion[v, u, 0], motion[y, x, 1] - motion[v, u, 1]
                # Joining a neighbour's layer pays eq. 13 in place of eq. 14.
                joined = motion_weight * (dx * dx + dy * dy)
                parted = weight * (1 + alpha * (distances[y, x] < distances[v, u]))
                local[layers[v, u]] += closeness[v - y + radius, u - x + radius] * (joined - parted)
                offered[layers[v, u]] = True
        for k in range(len(local)):
            if offered[k] and local[k] < local[layers[y, x]]:
                layers[y, x] = k
