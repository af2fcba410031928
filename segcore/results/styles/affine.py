"""Fit an affine map to the motion of each region."""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Mask
from segcore._util.kernels import kernel

_THIN = 40  # The variance, in square pixels, of a region's extent that is only half believed.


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
        models = _solved(moments)
    return models


def _solved(moments: Doubles) -> Doubles:
    """Least squares, drawn towards a plain turn and zoom where a region is too thin to say more."""
    means = moments / (moments[:, 2:, 2:3] + 1e-12)
    centred = means[:, :2] - means[:, :2, 2:3] * means[:, 2:]
    spread, motion = centred[..., :2], centred[..., 3:]
    size = spread[:, 0, 0] + spread[:, 1, 1] + 4
    zoom = (motion[:, 0, 0] + motion[:, 1, 1]) / size
    turn = (motion[:, 0, 1] - motion[:, 1, 0]) / size
    similarity = np.stack([zoom, turn, -turn, zoom], axis=1).reshape(-1, 2, 2)
    linear = np.linalg.solve(spread + _THIN * np.eye(2), motion + _THIN * similarity)
    shift = means[:, 2:, 3:] - means[:, 2:, :2] @ linear
    return np.concatenate([linear, shift], axis=1)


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
        region = np.uint32(index[y, x])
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
