"""Changes of light over the whole frame: fades, flashes and steps in exposure."""

import numpy as np

from segcore._util.arrays import Bytes, Floats

_BLACK = 6  # RGB level that nothing in a black frame passes.
_LEAST_CHANGE = 0.03  # The colour models follow anything slower by themselves.
_MEMORY = 300  # Frames after which a new light is the usual one. It bounds the drift of errors.


def is_black(rgb: Bytes) -> bool:
    return int(rgb.max()) <= _BLACK


def fade_gain(rgb: Bytes) -> float:
    """A guess at the factor that undoes a frame's fade: most footage has some near-white in it."""
    return max(240 / max(float(np.percentile(rgb[::7, ::7], 98)), 1), 1)


def exposure_after(exposure: float, before: Floats, after: Floats) -> float:
    """Follow a slow change of light, given the (N,) lightness of the same labels in two frames.

    Exposure is the factor by which a frame is brighter than the shot has lately been.
    """
    steps = np.log((after + 1) / (before + 1))
    steps = steps[np.abs(steps) < 2 * _LEAST_CHANGE]  # The others changed for reasons of their own.
    # Labels must agree, which they do not when the camera merely moves on to something darker.
    agreed = len(steps) > 0 and abs(steps.mean()) > 0.4 * steps.std()
    step = steps.mean() if agreed else 0.0
    return float(np.clip(exposure ** (1 - 1 / _MEMORY) * np.exp(step), 0.4, 2.5))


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
