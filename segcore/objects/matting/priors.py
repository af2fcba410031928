"""What a pixel's alpha is expected to be, from its place alone.

Lengths are in pixels of an 854×480 frame. The figures were fitted on generated scenes like those of
the matte benchmark, and on DAVIS frames.
"""

import numpy as np

from segcore._util.arrays import Floats

SOLID, CLEAR, MIXED, EXPECTED, STRENGTH = range(5)
"""Columns: the odds of alpha being 1, 0 or between; its likeliest value; and how firmly that holds.

A value a is less likely than the expected one by a factor of 1 + strength (a − expected)².
"""

_STEPS, _FARTHEST = 8, 32


def _odds_by_depth() -> Floats:
    depth = (np.arange(-_STEPS * _FARTHEST, _STEPS * _FARTHEST) + 0.5) / _STEPS
    inside, far = depth > 0, np.abs(depth)
    # Hair stands far out from a mask, but the background seldom shows deep inside one.
    stray = np.where(inside, 0.05 * np.exp(-far / 2.5), 0.1 * np.exp(-far / 8))
    other_side = np.exp(-far / 0.3) + 0.2 * stray
    mixed = 0.8 * (np.exp(-far / 1.2) + stray)
    odds = [np.where(inside, 1, other_side), np.where(inside, other_side, 1), mixed]
    return np.column_stack(odds).astype(np.float32)


_ODDS = _odds_by_depth()


def priors_at(
    depth: Floats, blur: Floats | float, haze: Floats | float = 0, trust: float = 0
) -> Floats:
    """(N, 5) for pixels at (N,) depths inside the mask.

    `blur` is the width of the motion blur there, and `haze` that of any other softness, such as
    fine hair. `trust`, from 0 to 1, says how far the mask can be taken to the pixel.
    """
    width, far = np.add(blur, haze), np.abs(depth)
    beyond = np.copysign(np.maximum(far - width / 2, 0), depth)
    priors = np.empty((len(depth), 5), np.float32)
    rows = ((beyond + _FARTHEST) * _STEPS).astype(np.intp)
    priors[:, :EXPECTED] = _ODDS.take(rows, axis=0, mode="clip")
    priors[:, EXPECTED] = ramp(depth, width)
    priors[:, STRENGTH] = (
        (4 + 8 * trust) * np.exp(-far / 3 - haze / 4)
        + 30 * np.minimum(haze / 6, 1)
        + 600 * np.minimum(blur / 6, 1) ** 2
    )
    return priors


def ramp(depth: Floats, width: Floats) -> Floats:
    """The alpha of a straight edge that is so wide, and at least a pixel."""
    return np.asarray((0.5 + depth / np.maximum(width, 1)).clip(0, 1), np.float32)
