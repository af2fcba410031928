"""Telling an object from look-alikes that pass it, by how they move against it."""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints
from segcore.objects.cues.histograms import histogram, smoothed

_SHAPE = (17, 17)
_OWN_RATE, _FADING = 0.1, 0.97
_FLOOR = 0.004  # A missed limb is too small to count as a rival.

NO_RIVALS: Floats = np.zeros((*_SHAPE, 2), np.float32)
"""By motion against the object's: the share of it that moves so, and its rivals' area in units
of its own."""


def relative_bins(flow: Floats, own: Doubles, size: float) -> Ints:
    """Each pixel's place in the histogram, given the flow of an object of this size."""
    steps = np.arcsinh((flow - own.astype(np.float32)) * np.float32(40 / (size + 40)))
    cells = np.clip(2.5 * steps + _SHAPE[0] / 2, 0, _SHAPE[0] - 1).astype(np.int32)
    return np.asarray(cells[..., 0] * _SHAPE[1] + cells[..., 1])


def rivalry(counts: Floats, bins: Ints) -> Floats:
    """From 0 to 1: whether a pixel moves as only the rivals have."""
    own, rivals = counts.reshape(-1, 2).T
    return np.asarray((rivals / (rivals + 3 * own + _FLOOR)).take(bins))


def updated(counts: Floats, bins: Ints, inside: Floats, rivals: Floats) -> Floats:
    # A rival that has got into the mask must not make its motion the object's own.
    now = smoothed(histogram(bins, inside * (1 - rivalry(counts, bins)) ** 4, rivals, _SHAPE), 0.25)
    own = counts[..., 0] + (_OWN_RATE if counts.any() else 1) * (now[..., 0] - counts[..., 0])
    others = np.maximum(_FADING * counts[..., 1], now[..., 1] * rivals.sum() / (inside.sum() + 1))
    return np.asarray(np.dstack([own, others]).round(6), np.float32)
