"""Changes of light over the whole frame: fades, flashes and steps in exposure."""

import numpy as np

from segcore.arrays import Bytes

_BLACK = 6  # RGB level that nothing in a black frame passes.
_LEAST_CHANGE = 0.03  # The colour models follow anything slower by themselves.


def is_black(rgb: Bytes) -> bool:
    return int(rgb.max()) <= _BLACK


def fade_gain(rgb: Bytes) -> float:
    """A guess at the factor that undoes a frame's fade: most footage has some near-white in it."""
    return max(240 / max(float(np.percentile(rgb[::7, ::7], 98)), 1), 1)


def light_change(before: Bytes, after: Bytes) -> float:
    """The factor by which the second (H, W, 3) frame is brighter, or 1.

    Dark and bright parts must agree on it, which they do not when something merely comes into view.
    """
    old, new = (np.sort(rgb[::7, ::7].max(2), axis=None) for rgb in (before, after))
    ranks = (np.array([0.15, 0.35, 0.55, 0.75, 0.9]) * len(old)).astype(int)
    old, new = old[ranks], new[ranks]
    telling = (np.minimum(old, new) > 1) & (np.maximum(old, new) < 255)
    ratios = new[telling] / old[telling]
    if len(ratios) > 2 and (ratios.min() > 1 + _LEAST_CHANGE or ratios.max() < 1 - _LEAST_CHANGE):
        return float(np.median(ratios))
    return 1.0
