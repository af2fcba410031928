"""Each unknown pixel's alpha, from samples of the foreground and the background round it.

A pixel is foreground, background, or a mixture of one sample of each. Every such account is weighed
by its prior, and by how well it fits the colour under a heavy-tailed (Student's t) error.
"""

from typing import NamedTuple

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore.objects.matting.priors import CLEAR, EXPECTED, MIXED, SOLID, STRENGTH
from segcore.objects.matting.trimap import BACKGROUND, FOREGROUND, UNKNOWN, nearest

_SAMPLES = 16
_PAIRED = 8  # So many of the foreground's samples, the nearest, are mixed with the background's.
_REACH = 50  # Of the spiral of samples, in pixels at 854×480.

_ZERO, _ONE = np.float32(0), np.float32(1)
_NOISE = np.float32(1.7**2)
_SPREAD = np.float32(0.012)  # The share of the samples' own variance that is added to the noise.
_UNSEEN = np.float32(3e-9)  # The density of colours that no sample shows.


class Estimates(NamedTuple):
    """(N,) for some pixels."""

    alpha: Floats
    variance: Floats
    evidence: Floats
    """How well all accounts together explain the colour, up to a constant factor."""


class Sampler:
    """Estimates alpha in an (H, W, 3) picture, with samples from the sure parts of a trimap."""

    def __init__(self, picture: Bytes, trimap: Bytes, scale: float) -> None:
        self.unknown = np.flatnonzero(trimap == UNKNOWN)
        """Flat indices."""
        self._colours = picture.reshape(-1, 3)
        self._fore = nearest(trimap, self.unknown, FOREGROUND)
        self._back = nearest(trimap, self.unknown, BACKGROUND)
        golden_turns = np.exp(2.399963j * np.arange(_SAMPLES))
        spiral = np.linspace(0, _REACH * scale, _SAMPLES) * golden_turns
        self._offsets = np.rint([spiral.imag, spiral.real]).astype(np.int32)

    def estimate(self, priors: Floats, which: Longs | slice = slice(None)) -> Estimates:
        """For the unknown pixels, or some of them, each with its row of `priors_at`."""
        pixels = self.unknown[which]
        if len(pixels) != len(priors):
            raise ValueError(f"need a prior for each of {len(pixels)} pixels; got {len(priors)}")
        found = np.empty((3, len(pixels)), np.float32)
        _sample(self._colours, pixels, self._fore, self._back, self._offsets, priors, found)
        return Estimates(*found)


@kernel
def _sample(
    colours: Bytes,
    pixels: Longs,
    fore: Ints,
    back: Ints,
    offsets: Ints,
    priors: Floats,
    found: Floats,
) -> None:
    f, b = np.empty((3, _SAMPLES), np.float32), np.empty((3, _SAMPLES), np.float32)
    for n, pixel in enumerate(pixels):
        y, x = divmod(pixel, fore.shape[1])
        expected, strength = priors[n, EXPECTED], priors[n, STRENGTH]
        if fore[y, x] < 0 or back[y, x] < 0:
            found[0, n], found[1, n], found[2, n] = expected, 0, 1
            continue
        f_variance = _gather(colours, fore, y, x, offsets, f)
        b_variance = _gather(colours, back, y, x, offsets, b)
        fit, mean, square = _mixtures(f, b, f_variance, b_variance, expected, strength)
        solid_prior = priors[n, SOLID] / (_ONE + strength * (_ONE - expected) ** 2)
        clear_prior = priors[n, CLEAR] / (_ONE + strength * expected**2)
        root = np.sqrt(strength + np.float32(1e-6))
        breadth = np.arctan2(root, _ONE - strength * expected * (_ONE - expected)) / root
        solid, clear = solid_prior * _pure(f, f_variance), clear_prior * _pure(b, b_variance)
        mixed = priors[n, MIXED] * fit
        all_priors = solid_prior + clear_prior + priors[n, MIXED] * breadth
        found[2, n] = (solid + clear + np.float32(1.5) * mixed) / all_priors
        # Squared, the best account wins outright where the others would leave a faint veil.
        total = solid**2 + clear**2 + mixed**2
        alpha = (solid**2 + mixed**2 * mean) / total
        found[0, n] = alpha
        found[1, n] = max((solid**2 + mixed**2 * square) / total - alpha**2, _ZERO)


@kernel
def _gather(
    colours: Bytes, side: Ints, y: int, x: int, offsets: Ints, samples: Floats
) -> np.float32:
    """Fill in one side's colours, less the pixel's own. Returns the variance of their error."""
    height, width = side.shape
    for k in range(_SAMPLES):
        place = -1
        for factor in (2, -1, 0):  # Where the spiral ends on the other side, try opposite.
            row, column = y + (factor * offsets[0, k] >> 1), x + (factor * offsets[1, k] >> 1)
            place = side[min(max(row, 0), height - 1), min(max(column, 0), width - 1)]
            if place >= 0:
                break
        for channel in range(3):
            own = np.int32(colours[y * width + x, channel])
            samples[channel, k] = np.int32(colours[place, channel]) - own
    spread = _ZERO
    for channel in range(3):
        first = second = _ZERO
        for k in range(_SAMPLES):
            first += samples[channel, k] / np.float32(_SAMPLES)
            second += samples[channel, k] ** 2 / np.float32(_SAMPLES)
        spread += second - first**2
    return _NOISE + _SPREAD * spread


@kernel
def _pure(samples: Floats, variance: np.float32) -> np.float32:
    """The density of the pixel's colour among one side's."""
    total = _ZERO
    for k in range(_SAMPLES):
        fit = variance / (variance + samples[0, k] ** 2 + samples[1, k] ** 2 + samples[2, k] ** 2)
        total += fit * fit * fit
    return np.float32(total / (np.float32(_SAMPLES) * variance * np.sqrt(variance)) + _UNSEEN)


@kernel
def _mixtures(
    f: Floats,
    b: Floats,
    f_variance: np.float32,
    b_variance: np.float32,
    expected: np.float32,
    strength: np.float32,
) -> tuple[np.float32, np.float32, np.float32]:
    """The density of the pixel's colour along the lines between pairs, and the moments of alpha."""
    mass = mean = square = _ZERO
    for j in range(_PAIRED):
        for k in range(_SAMPLES):
            x, y, z = f[0, j] - b[0, k], f[1, j] - b[1, k], f[2, j] - b[2, k]
            length = x * x + y * y + z * z
            along = -(b[0, k] * x + b[1, k] * y + b[2, k] * z) / (length + _ONE)
            a = min(max(along, _ZERO), _ONE)
            miss = (b[0, k] + a * x) ** 2 + (b[1, k] + a * y) ** 2 + (b[2, k] + a * z) ** 2
            variance = a * f_variance + (_ONE - a) * b_variance
            length += f_variance + b_variance
            unlikely = (variance + miss) ** 3 * (_ONE + strength * (a - expected) ** 2)
            weight = variance * variance / (unlikely * np.sqrt(length))
            mass += weight
            mean += weight * a
            square += weight * (a * a + np.float32(0.1) * variance / length)
    return mass / np.float32(_PAIRED * _SAMPLES), mean / mass, square / mass
