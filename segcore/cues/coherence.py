"""How far flow can be trusted, judged by the agreement of its directions (eq. 6)."""

import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore._util.kernels import kernel

_STILL = 0.4  # Pixels a frame, under which a vector's angle is noise.
_RADIUS = 2


def motion_coherence(flow: Floats, angles: int) -> Floats:
    """Give each 2×2 cell of an (H, W, 2) flow 1 − H / log N, from its 5×5 window's directions.

    Returns (⌈H/2⌉, ⌈W/2⌉) values from 0 (every direction) to 1 (one direction, or stillness).
    """
    turns = 2 * np.pi * np.arange(angles) / angles
    bins = np.empty(flow.shape[:2], np.uint8)
    _quantise(flow, np.cos(turns).astype(np.float32), np.sin(turns).astype(np.float32), bins)
    counts = np.arange((2 * _RADIUS + 1) ** 2 + 1)
    shares = counts / counts[-1]
    entropy = -shares * np.log(np.maximum(shares, 1e-9)) / np.log(angles + 1)
    coherence = np.empty(bins[::2, ::2].shape, np.float32)
    _window_coherence(np.pad(bins, _RADIUS, "edge"), entropy, angles + 1, coherence)
    return coherence


@kernel
def _quantise(flow: Floats, cosines: Floats, sines: Floats, bins: Bytes) -> None:
    vectors, flat = flow.reshape(-1), bins.reshape(-1)
    best = np.full(flat.size, _STILL, np.float32)
    flat[:] = len(cosines)
    for k in range(len(cosines)):
        cosine, sine = cosines[k], sines[k]
        for i in range(flat.size):
            along = vectors[2 * i] * cosine + vectors[2 * i + 1] * sine
            flat[i] = k if along > best[i] else flat[i]
            best[i] = max(best[i], along)


@kernel
def _window_coherence(bins: Bytes, entropy: Floats, size: int, coherence: Floats) -> None:
    side = 2 * _RADIUS + 1
    histogram = np.zeros(size, np.uint8)
    for y in range(coherence.shape[0]):
        for x in range(coherence.shape[1]):
            others = 0
            for dy in range(side):
                for dx in range(side):
                    others |= bins[2 * y + dy, 2 * x + dx] ^ bins[2 * y, 2 * x]
            total = 0.0
            if others:
                for dy in range(side):
                    for dx in range(side):
                        histogram[bins[2 * y + dy, 2 * x + dx]] += 1
                for k in range(size):
                    total += entropy[histogram[k]]
                    histogram[k] = 0
            coherence[y, x] = 1 - total
