"""Textons: a small code for the texture round each pixel (section V-A2)."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore._util.kernels import kernel

STRENGTHS = 6
"""A gradient texton is its strength, plus this times its direction."""
GRADIENT_TEXTONS = 4 * STRENGTHS
_STEPS = tuple(np.array([0.4, 0.8, 1.5, 2.8, 4.8], np.float32))  # From one strength to the next.


def gradient_textons(lab: Floats) -> Bytes:
    """Code an (H, W, 3) Lab image by its gradients: six strengths, in three directions or none.

    Needs no codebook, so it holds through a shot that opens on a black frame.
    """
    height, width = lab.shape[:2]
    tensor = np.zeros(((height + 1) // 2, (width + 1) // 2, 3), np.float32)
    _structure_tensor(lab, tensor)
    textons = np.empty(tensor.shape[:2], np.uint8)
    _quantise(np.asarray(cv2.blur(tensor, (3, 3)), np.float32), textons)
    doubled = cv2.resize(textons, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return np.ascontiguousarray(doubled[:height, :width], np.uint8)


def learn_codebook(responses: Floats, count: int) -> Floats:
    """Cluster (H, W, R) filter responses into at most `count` textons: (count, R)."""
    samples = responses.reshape(-1, responses.shape[2])
    samples = samples[:: max(len(samples) // 20_000, 1)]
    centres = samples[np.linspace(0, len(samples) - 1, count).astype(int)]
    for _ in range(10):
        nearest = nearest_textons(samples, centres)
        sums = np.zeros_like(centres)
        np.add.at(sums, nearest, samples)
        members = np.bincount(nearest, minlength=count)[:, None]
        centres = np.where(members, sums / np.maximum(members, 1), centres).astype(np.float32)
    return np.asarray(centres, np.float32)


def nearest_textons(responses: Floats, codebook: Floats) -> Bytes:
    """Give each of (..., R) responses the index of its nearest codebook entry."""
    flat = np.ascontiguousarray(responses).reshape(-1, codebook.shape[1])
    return _nearest(flat, np.ascontiguousarray(codebook.T)).reshape(responses.shape[:-1])


@kernel
def _nearest(responses: Floats, columns: Floats) -> Bytes:
    nearest = np.empty(len(responses), np.uint8)
    distances = np.empty(columns.shape[1], np.float32)
    for i in range(len(responses)):
        distances[:] = 0
        for r in range(columns.shape[0]):
            value = responses[i, r]
            for k in range(len(distances)):
                distances[k] += (columns[r, k] - value) * (columns[r, k] - value)
        nearest[i] = distances.argmin()
    return nearest


@kernel
def _structure_tensor(lab: Floats, tensor: Floats) -> None:
    height, width = lab.shape[:2]
    for v in range(tensor.shape[0]):
        for u in range(tensor.shape[1]):
            y, x, below, right = 2 * v, 2 * u, min(2 * v + 1, height - 1), min(2 * u + 1, width - 1)
            falling = lab[below, right, 0] - lab[y, x, 0]
            rising = lab[y, right, 0] - lab[below, x, 0]
            dx, dy = (falling + rising) / 2, (falling - rising) / 2
            # Dividing by the length keeps one strong edge from swamping the texture beside it.
            length = np.sqrt(dx * dx + dy * dy) + 1e-6
            tensor[v, u, 0] = min(length, 8)
            tensor[v, u, 1] = (dx * dx - dy * dy) / length**2 * tensor[v, u, 0]
            tensor[v, u, 2] = 2 * dx * dy / length**2 * tensor[v, u, 0]


@kernel
def _quantise(tensor: Floats, textons: Bytes) -> None:
    for y in range(len(textons)):
        row, codes = tensor[y].reshape(-1), textons[y]
        for x in range(len(codes)):
            strength, upright, slanted = row[3 * x], row[3 * x + 1], row[3 * x + 2]
            level = np.int32(0)
            for step in _STEPS:
                level += np.int32(strength > step)
            direction = 3 if abs(slanted) > abs(upright) else 1 + (upright > 0)
            directed = upright * upright + slanted * slanted > 0.3 * strength * strength + 0.05
            codes[x] = level + STRENGTHS * direction * directed
