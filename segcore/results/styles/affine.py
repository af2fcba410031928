"""Fit an affine map to the motion of each region."""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Mask
from segcore._util.kernels import kernel


def affine_by_region(
    flow: Floats, index: Ints, centres: Doubles, known: Mask | None = None, step: int = 2
) -> Doubles:
    """Fit the flow of each region of an (H, W) index, robustly, at every `step`-th known pixel.

    Returns (N, 3, 2) models: [x - cx, y - cy, 1] @ model is the motion near a region's centre.
    """
    known = np.ones(index.shape, bool) if known is None else known
    if not flow.shape[:2] == index.shape == known.shape or index.max() >= len(centres):
        raise ValueError(f"flow {flow.shape} and {len(centres)} centres do not fit the index")
    models = np.zeros((len(centres), 3, 2))
    for tolerance in (np.inf, 1.0, 0.4, 0.2):
        moments = np.zeros((len(centres), 3, 5))
        _add_moments(flow, index, known, step, centres, models, tolerance, moments)
        # The ridge keeps a small or thin region from inventing a zoom.
        ridge = moments[:, 2, 2, None, None] * np.diag([1.0, 1.0, 0.0]) + 1e-12 * np.eye(3)
        models = np.linalg.solve(moments[..., :3] + ridge, moments[..., 3:]).astype(np.float64)
    return models


def modelled(models: Doubles, index: Ints, centres: Doubles) -> Floats:
    """(H, W, 2) the flow that the regions' models give."""
    flow = np.empty((*index.shape, 2), np.float32)
    _evaluate(about_origin(models, centres), index, flow)
    return flow


def about_origin(models: Doubles, centres: Doubles) -> Doubles:
    """The same models for [x, y, 1]."""
    moved = models.copy()
    moved[:, 2] -= np.einsum("ni,nij->nj", centres, models[:, :2])
    return moved


@kernel
def _evaluate(models: Doubles, index: Ints, flow: Floats) -> None:
    for y, x in np.ndindex(index.shape):
        region = index[y, x]
        for axis in range(2):
            linear = x * models[region, 0, axis] + y * models[region, 1, axis]
            flow[y, x, axis] = linear + models[region, 2, axis]


@kernel
def _add_moments(
    flow: Floats,
    index: Ints,
    known: Mask,
    step: int,
    centres: Doubles,
    models: Doubles,
    tolerance: float,
    moments: Doubles,
) -> None:
    """Weighted sums of [x, y, 1] times [x, y, 1, dx, dy]."""
    for y in range(0, index.shape[0], step):
        for x in range(0, index.shape[1], step):
            if not known[y, x]:
                continue
            region = index[y, x]
            u, v = x - centres[region, 0], y - centres[region, 1]
            terms = (u, v, 1.0, np.float64(flow[y, x, 0]), np.float64(flow[y, x, 1]))
            miss = 0.0
            for axis in range(2):
                fitted = u * models[region, 0, axis] + v * models[region, 1, axis]
                miss += (fitted + models[region, 2, axis] - flow[y, x, axis]) ** 2
            weight = 1 / (1 + miss / tolerance**2)
            for row in range(3):
                for column in range(5):
                    moments[region, row, column] += weight * terms[row] * terms[column]
