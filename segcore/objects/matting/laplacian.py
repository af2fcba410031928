"""Closed-form matting (Levin, Lischinski and Weiss, 2008), pulled towards estimates of alpha."""

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel

_EPSILON = np.float32(2)  # Regularises each window's line in colour space, on the scale 0 to 255.
_SWEEPS = 12


def smooth_alpha(picture: Bytes, alpha: Floats, pixels: Longs, weights: Floats) -> Floats:
    """Minimise αᵀLα + Σ weight (α − estimate)² over N pixels of an (H, W) estimate. Returns (N,).

    `pixels` are flat indices. Those within two of the picture's border keep their estimates.
    """
    height, width = alpha.shape
    rows, columns = np.divmod(pixels, width)
    inside = (rows >= 2) & (rows < height - 2) & (columns >= 2) & (columns < width - 2)
    free = pixels[inside]
    places = np.full(alpha.size, -1, np.int32)
    places[free] = np.arange(len(free))
    stencils = np.zeros((len(free), 25), np.float32)
    _add_windows(picture.reshape(-1, 3), width, free, places, stencils)
    smoothed = alpha.flatten()
    _relax(stencils, width, free, weights[inside], smoothed)
    return smoothed[pixels]


@kernel
def _add_windows(rgb: Bytes, width: int, pixels: Longs, places: Ints, stencils: Floats) -> None:
    """Each pixel's row of the matting Laplacian, as 5×5 numbers, summed over 3×3 windows."""
    around = np.array([dy * width + dx for dy in range(-1, 2) for dx in range(-1, 2)])
    done = np.zeros(len(places), np.bool_)
    colours = np.empty((3, 9), np.float32)
    for pixel in pixels:
        for centre in around:
            centre += pixel
            if done[centre]:
                continue
            done[centre] = True
            for channel in range(3):
                mean = np.float32(0)
                for i in range(9):
                    colours[channel, i] = rgb[centre + around[i], channel]
                    mean += colours[channel, i]
                for i in range(9):
                    colours[channel, i] -= mean / np.float32(9)
            # Between whitened colours, the affinities are plain dot products.
            _whiten(colours)
            for i in range(9):
                place = places[centre + around[i]]
                if place >= 0:
                    corner = 12 - i // 3 * 5 - i % 3
                    for j in range(9):
                        affinity = np.float32(1 / 9)
                        for channel in range(3):
                            affinity += colours[channel, i] * colours[channel, j]
                        stencils[place, corner + j // 3 * 5 + j % 3] -= affinity
                    stencils[place, 12] += 1


@kernel
def _whiten(colours: Floats) -> None:
    """Multiply (3, 9) centred colours C by the inverse of the Cholesky factor of CCᵀ + εI."""
    xx = yy = zz = _EPSILON
    xy = xz = yz = np.float32(0)
    for i in range(9):
        x, y, z = colours[0, i], colours[1, i], colours[2, i]
        xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
        xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
    a = np.sqrt(xx)
    b, c = xy / a, xz / a
    d = np.sqrt(max(yy - b * b, _EPSILON))
    e = (yz - b * c) / d
    f = np.sqrt(max(zz - c * c - e * e, _EPSILON))
    for i in range(9):
        colours[0, i] /= a
        colours[1, i] = (colours[1, i] - b * colours[0, i]) / d
        colours[2, i] = (colours[2, i] - c * colours[0, i] - e * colours[1, i]) / f


@kernel
def _relax(stencils: Floats, width: int, pixels: Longs, weights: Floats, alpha: Floats) -> None:
    """Successive over-relaxation, keeping alpha between 0 and 1."""
    estimates = alpha[pixels]
    for _ in range(_SWEEPS):
        for n, pixel in enumerate(pixels):
            slope = weights[n] * (alpha[pixel] - estimates[n])
            for dy in range(5):
                start = np.uint64(pixel + (dy - 2) * width - 2)
                for dx in range(5):
                    slope += stencils[n, 5 * dy + dx] * alpha[start + np.uint64(dx)]
            moved = alpha[pixel] - np.float32(1.6) * slope / (stencils[n, 12] + weights[n])
            alpha[pixel] = min(max(moved, np.float32(0)), np.float32(1))
