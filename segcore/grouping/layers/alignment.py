"""Each supervoxel's motion to a neighbouring frame, to a fraction of a pixel, and its certainty."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel

_RIM = 0.1  # Weight of a label's outermost pixels, whose gradients belong to whatever is in front.
_NOISE = 0.3  # Squared Lab units that even a true match is assumed to leave.
_JAGGED = 0.05  # Share of an edge's squared gradient that its steps may add along it,
_SOFT = 40.0  # beyond this much, up to which an edge is too soft to have steps.
_VAGUEST = 1e-3  # Least precision, so that a flat label still has a covariance.


def with_gradients(lab: Floats) -> Floats:
    """An (H, W, 3) picture with its derivatives in x and in y: (H, W, 9)."""
    slopes = [cv2.Sobel(lab, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))]
    return np.asarray(cv2.merge([lab, *slopes]), np.float32)


def align(source: Floats, target: Floats, labels: Ints, motions: Floats, steps: int = 2) -> Floats:
    """Polish the (N, 2) motions of (H, W) labels between two pictures `with_gradients`.

    Returns (N, 6): dx and dy; xx, xy and yy of their covariance; and the share of the label's
    contrast that the match explains. A label that is flat, or hidden in `target`, has a wide
    covariance, and one that holds a single edge is certain only across it.
    """
    if source.shape != target.shape or source.shape != (*labels.shape, 9):
        raise ValueError(f"shapes differ: {source.shape}, {target.shape}, {labels.shape}")
    motions = motions.astype(np.float64)
    for _ in range(steps):
        sums = np.zeros((len(motions), 20), np.float32)
        _sum_products(source, target, labels, motions.astype(np.float32), sums)
        means = sums[:, 1:].astype(np.float64) / (sums[:, :1] + 1e-3)
        # Taking out each channel's mean error forgives a change of light.
        value, error, dx, dy = means[:, :12].reshape(-1, 3, 4).transpose(2, 0, 1)
        products = [(value, value), (error, error), (dx, error), (dy, error)]
        products += [(dx, dx), (dx, dy), (dy, dy)]
        contrast, misfit, pull_x, pull_y, xx, xy, yy = (
            means[:, 12 + n] - (a * b).sum(1) for n, (a, b) in enumerate(products)
        )
        xx, yy = np.maximum(xx, 0), np.maximum(yy, 0)
        xy = np.clip(xy, -np.sqrt(xx * yy), np.sqrt(xx * yy))
        noise = np.maximum(misfit, 0) + _NOISE
        gain = _inverse(xx + 0.3 * noise, xy, yy + 0.3 * noise)
        motions[:, 0] -= np.clip(gain[0] * pull_x + gain[1] * pull_y, -1, 1)
        motions[:, 1] -= np.clip(gain[1] * pull_x + gain[2] * pull_y, -1, 1)
    # The steps of a slanting edge repeat, so they say nothing of the motion along it.
    middle, radius = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    jagged = np.minimum(middle - radius, _JAGGED * (middle + radius - _SOFT)).clip(0)
    xx, yy, scale = xx - jagged, yy - jagged, sums[:, 0] / noise
    covariance = _inverse(xx * scale + _VAGUEST, xy * scale, yy * scale + _VAGUEST)
    contrast = np.maximum(contrast, 0)
    return np.column_stack([motions, *covariance, contrast / (contrast + noise)]).astype(np.float32)


def _inverse(xx: Floats, xy: Floats, yy: Floats) -> Floats:
    return np.stack([yy, -xy, xx]) / (xx * yy - xy * xy)  # type: ignore[no-any-return]


@kernel
def _sum_products(
    source: Floats, target: Floats, labels: Ints, motions: Floats, sums: Floats
) -> None:
    height, width = labels.shape
    there = np.empty(9, np.float32)
    for y in range(1, height - 1):
        for x in range(1 + y % 2, width - 1, 2):
            label = labels[y, x]
            u, v = np.float32(x) + motions[label, 0], np.float32(y) + motions[label, 1]
            if not (0 <= u < width - 1 and 0 <= v < height - 1):
                continue
            rim = (labels[y - 1, x] ^ label) | (labels[y + 1, x] ^ label)
            rim |= (labels[y, x - 1] ^ label) | (labels[y, x + 1] ^ label)
            weight = np.float32(_RIM if rim else 1)
            left, top, row = np.uint32(u), np.uint32(v), np.uint32(label)
            right, bottom = left + np.uint32(1), top + np.uint32(1)
            u, v = u - np.float32(left), v - np.float32(top)
            for c in range(9):
                upper = target[top, left, c] + u * (target[top, right, c] - target[top, left, c])
                lower = target[bottom, left, c]
                lower += u * (target[bottom, right, c] - lower)
                there[c] = upper + v * (lower - upper)
            sums[row, 0] += weight
            half = np.float32(0.5)
            for c in range(3):
                value, own_dx, own_dy = source[y, x, c], source[y, x, 3 + c], source[y, x, 6 + c]
                error = there[c] - value
                dx, dy = half * (own_dx + there[3 + c]), half * (own_dy + there[6 + c])
                for n, term in enumerate((value, error, dx, dy)):
                    sums[row, 1 + 4 * c + n] += weight * term
                # Gradients of one frame times the other's: noise, and a false match, cancel.
                terms = (
                    value * value,
                    error * error,
                    dx * error,
                    dy * error,
                    own_dx * there[3 + c],
                    half * (own_dx * there[6 + c] + own_dy * there[3 + c]),
                    own_dy * there[6 + c],
                )
                for n, term in enumerate(terms):
                    sums[row, 13 + n] += weight * term
