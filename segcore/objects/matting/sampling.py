"""Each unknown pixel's alpha, from samples of the foreground and the background round it.

A pixel is foreground, background, or a mixture of one sample of each. Every such account is weighed
by how well it fits the colour, and by how likely it is at that distance from the mask's outline.
"""

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore.objects.matting.trimap import BACKGROUND, FOREGROUND, UNKNOWN, nearest

_SAMPLES = 16
_PAIRED = 8  # The nearest of one side's samples are mixed with all of the other's.


def sampled_alpha(
    rgb: Bytes, trimap: Bytes, depth: Floats, scale: float, P, reach, first
) -> tuple[Longs, Floats]:
    unknown = np.flatnonzero(trimap == UNKNOWN)
    turns = np.arange(_SAMPLES)
    spiral = reach * scale * (turns / (_SAMPLES - 1)) ** P.power * np.exp(2.399963j * turns)
    offsets = np.rint([spiral.imag, spiral.real]).astype(np.int32)
    sides = nearest(trimap, unknown, FOREGROUND), nearest(trimap, unknown, BACKGROUND)
    d = np.arange(-256, 256) / 8 + 1 / 16
    x = np.abs(d)
    tail = np.where(d < 0, P.tail_out * np.exp(-x / P.len_out), P.tail_in * np.exp(-x / P.len_in))
    other = np.exp(-x / P.wrong) + P.pure * tail
    mixed = P.mixed * (np.exp(-x / P.soft) + tail)
    priors = np.stack([np.where(d < 0, other, 1), np.where(d < 0, 1, other), mixed], 1).astype(
        np.float32
    )
    places = (depth.ravel()[unknown] * (8 / scale) + 256).clip(0, 511).astype(np.intp)
    estimates = np.empty((len(unknown), 2), np.float32)
    k = np.array([P.noise**2, P.spread, P.odd, P.tilt, P.temper], np.float32)
    _sample(rgb.reshape(-1, 3), unknown, *sides, offsets, priors[places], k, estimates)
    return unknown, estimates


@kernel
def _gather(rgb: Bytes, side: Ints, y: int, x: int, offsets: Ints, samples: Floats) -> None:
    height, width = side.shape
    pixel = y * width + x
    for k in range(_SAMPLES):
        row, column = y + offsets[0, k], x + offsets[1, k]
        place = side[min(max(row, 0), height - 1), min(max(column, 0), width - 1)]
        if place < 0:
            row, column = y - offsets[0, k] // 2, x - offsets[1, k] // 2
            place = side[min(max(row, 0), height - 1), min(max(column, 0), width - 1)]
        if place < 0:
            place = side[y, x]
        for channel in range(3):
            samples[channel, k] = np.int32(rgb[place, channel]) - np.int32(rgb[pixel, channel])


@kernel
def _variance(samples: Floats, k: Floats) -> np.float32:
    total = np.float32(0)
    for channel in range(3):
        first = second = np.float32(0)
        for i in range(_SAMPLES):
            first += samples[channel, i]
            second += samples[channel, i] ** 2
        total += second / np.float32(_SAMPLES) - (first / np.float32(_SAMPLES)) ** 2
    return k[0] + k[1] * total


@kernel
def _pure(samples: Floats, variance: np.float32) -> np.float32:
    total = np.float32(0)
    for i in range(_SAMPLES):
        fit = variance / (variance + samples[0, i] ** 2 + samples[1, i] ** 2 + samples[2, i] ** 2)
        total += fit * fit * fit
    return total / (np.float32(_SAMPLES) * variance * np.sqrt(variance))


@kernel
def _sample(
    rgb: Bytes,
    unknown: Longs,
    fore: Ints,
    back: Ints,
    offsets: Ints,
    priors: Floats,
    k: Floats,
    estimates: Floats,
) -> None:
    one, zero = np.float32(1), np.float32(0)
    f, b = np.empty((3, _SAMPLES), np.float32), np.empty((3, _SAMPLES), np.float32)
    for n, pixel in enumerate(unknown):
        y, x = divmod(pixel, fore.shape[1])
        if fore[y, x] < 0 or back[y, x] < 0:
            estimates[n, 0], estimates[n, 1] = priors[n, 0] > priors[n, 1], 0
            continue
        _gather(rgb, fore, y, x, offsets, f)
        _gather(rgb, back, y, x, offsets, b)
        vf, vb = _variance(f, k), _variance(b, k)
        mass = mean = square = zero
        lean = k[3] * (priors[n, 0] - priors[n, 1])
        for j in range(_PAIRED):
            f0, f1, f2 = f[0, j], f[1, j], f[2, j]
            for i in range(_SAMPLES):
                d0, d1, d2 = f0 - b[0, i], f1 - b[1, i], f2 - b[2, i]
                reciprocal = one / (d0 * d0 + d1 * d1 + d2 * d2 + vf + vb)
                a = min(
                    max(
                        -(b[0, i] * d0 + b[1, i] * d1 + b[2, i] * d2)
                        / (d0 * d0 + d1 * d1 + d2 * d2 + one),
                        zero,
                    ),
                    one,
                )
                miss = (b[0, i] + a * d0) ** 2 + (b[1, i] + a * d1) ** 2 + (b[2, i] + a * d2) ** 2
                variance = a * vf + (one - a) * vb
                fit = one / (variance + miss)
                weight = (
                    fit
                    * fit
                    * fit
                    * variance
                    * variance
                    * np.sqrt(reciprocal)
                    * (one + lean * (a + a - one))
                )
                mass += weight
                mean += weight * a
                square += weight * (a * a + np.float32(0.1) * variance * reciprocal)
        mixed = (priors[n, 2] * mass / np.float32(_PAIRED * _SAMPLES)) ** k[4]
        solid = (priors[n, 0] * (_pure(f, vf) + k[2])) ** k[4]
        clear = (priors[n, 1] * (_pure(b, vb) + k[2])) ** k[4]
        total = mixed + solid + clear
        alpha = (solid + mixed * mean / mass) / total
        estimates[n, 0] = alpha
        estimates[n, 1] = max((solid + mixed * square / mass) / total - alpha * alpha, zero)
