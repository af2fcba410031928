"""Changes of light over the whole frame: fades, flashes and steps in exposure."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats

_BLACK = 6  # RGB level that nothing in a black frame passes.
_LEAST_CHANGE = 0.03  # The colour models follow anything slower by themselves.
_MEMORY = 300  # Frames after which a new light is the usual one. It bounds the drift of errors.
_RANKS = np.linspace(0.02, 0.98, 25)
_SUDDEN = 1.25, 8  # The ratio, and the levels besides, by which most of a channel must jump.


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


def tones(rgb: Bytes) -> Floats:
    """(3, R) evenly spaced quantiles of each channel of an (H, W, 3) frame."""
    sample = np.ascontiguousarray(rgb[::5, ::5])
    counts = (cv2.calcHist([sample], [c], None, [256], [0, 256]).cumsum() for c in range(3))
    return np.array([np.searchsorted(below, _RANKS * below[-1]) for below in counts], np.float32)


def light_change(before: Floats, after: Floats) -> float:
    """The factor by which a frame is brighter than the one before, or 1, given the `tones` of both.

    Dark and bright parts must agree on it, which they do not when something merely comes into view.
    """
    old, new = (levels.max(0)[3:-1:4] for levels in (before, after))
    telling = (np.minimum(old, new) > 1) & (np.maximum(old, new) < 255)
    ratios = new[telling] / old[telling]
    if len(ratios) > 2 and (ratios.min() > 1 + _LEAST_CHANGE or ratios.max() < 1 - _LEAST_CHANGE):
        return float(np.median(ratios))
    return 1.0


def is_sudden(before: Floats, after: Floats) -> bool:
    """Whether two frames' `tones` differ as they do at a flash or when a coloured lamp comes on."""
    ratio, levels = _SUDDEN
    rises, falls = (new > ratio * old + levels for old, new in ((before, after), (after, before)))
    telling = np.maximum((np.minimum(before, after) < 255 / ratio - levels).sum(1), 5)
    return bool((np.maximum(rises.sum(1), falls.sum(1)) > 0.7 * telling).any())


def with_tones(rgb: Bytes, own: Floats, wanted: Floats) -> Bytes:
    """Pass an (H, W, 3) frame through the curves that turn its `own` tones into those `wanted`."""
    curves = [
        np.interp(np.arange(256), [-1, *old, 256], [0, *new, 255])
        for old, new in zip(own + _RANKS - 0.5, wanted, strict=True)  # Ties must still rise.
    ]
    return np.asarray(cv2.LUT(rgb, np.rint(np.dstack(curves)).astype(np.uint8)), np.uint8)
