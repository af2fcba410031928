"""The paper's texture filters: edges and bars at six angles and three scales, and two blobs.

The paper gives no sizes. The oriented filters are those of Varma and Zisserman's root filter set.
Its blobs have σ = 10, which smears colour far across a boundary, so ours are smaller.
"""

from functools import cache

import cv2
import numpy as np

from segcore._util.arrays import Doubles, Floats

SCALES = (1, 2, 4)
"""σ in pixels across an edge or bar. Along it, σ is three times as large."""
ANGLES = 6
BLOB_SCALE = 2
_MAX_RADIUS = 24


def filter_responses(lab: Floats) -> Floats:
    """(H, W, 40) responses to an (H, W, 3) CIELab frame, in its units.

    0 to 17 are edges and 18 to 35 bars in L, by scale and then by angle, starting from upright.
    36 is L's Laplacian of Gaussian, and 37 to 39 are L, a and b under a Gaussian.
    """
    if lab.shape[2:] != (3,):
        raise ValueError(f"need lab (H, W, 3); got {lab.shape}")
    lightness = np.ascontiguousarray(lab[..., 0])
    planes = [cv2.filter2D(lightness, -1, weights) for weights in _filters()]
    planes += cv2.split(cv2.GaussianBlur(lab, (0, 0), BLOB_SCALE))
    return np.asarray(cv2.merge(planes), np.float32)


@cache
def _filters() -> list[Floats]:
    edges, bars = [], []
    for scale in SCALES:
        for angle in np.arange(ANGLES) * np.pi / ANGLES:
            x, y = _grid(min(9 * scale, _MAX_RADIUS))
            across = (x * np.cos(angle) + y * np.sin(angle)) / scale
            along = (y * np.cos(angle) - x * np.sin(angle)) / (3 * scale)
            bell = np.exp(-(across**2 + along**2) / 2)
            edges.append(across * bell)
            bars.append((across**2 - 1) * bell)
    squared = (np.hypot(*_grid(4 * BLOB_SCALE)) / BLOB_SCALE) ** 2
    laplacian = (squared - 2) * np.exp(-squared / 2)
    return [_normalised(weights) for weights in (*edges, *bars, laplacian)]


def _grid(radius: int) -> tuple[Doubles, ...]:
    steps = np.arange(-radius, radius + 1, dtype=np.float64)
    return np.meshgrid(steps, steps)


def _normalised(weights: Doubles) -> Floats:
    """Blind to a constant, and of unit L1 norm, so that all scales respond alike."""
    centred = weights - weights.mean()
    return np.asarray(centred / np.abs(centred).sum(), np.float32)
