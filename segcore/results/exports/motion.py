"""How regions move from one frame to the next, measured again from the source at a small size."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints
from segcore._util.kernels import kernel
from segcore.cues.flow import dense_flow
from segcore.params.regions import Flow

_FLOW = Flow(algorithm="dis", level=0, stride=6, refinements=0)


def working_size(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """(width, height), shrunk if need be to about so many pixels."""
    scale = min(1.0, (pixels / (size[0] * size[1])) ** 0.5)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrink_labels(labels: Ints, size: tuple[int, int]) -> Ints:
    """The label at the centre of each pixel of a smaller frame."""
    return np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), np.int32)


def flow_between(before: Bytes, after: Bytes) -> Floats:
    """(H, W, 2): where each pixel of one RGB frame goes in the other, as (dx, dy)."""
    return dense_flow(before, after, _FLOW)


def affine_by_region(flow: Floats, index: Ints, centres: Doubles) -> Doubles:
    """Fit the flow of each region of an (H, W) index, robustly.

    Returns (N, 3, 2) models: [x - cx, y - cy, 1] @ model is the motion near a region's centre.
    """
    if flow.shape[:2] != index.shape or index.max() >= len(centres):
        raise ValueError(f"flow {flow.shape} and {len(centres)} centres do not fit the index")
    models = np.zeros((len(centres), 3, 2))
    for tolerance in (np.inf, 1.0, 0.4, 0.2):
        moments = np.zeros((len(centres), 3, 5))
        _add_moments(flow, index, centres, models, tolerance, moments)
        # The ridge keeps a small or thin region from inventing a zoom.
        ridge = moments[:, 2, 2, None, None] * np.diag([1.0, 1.0, 0.0]) + 1e-12 * np.eye(3)
        models = np.linalg.solve(moments[..., :3] + ridge, moments[..., 3:]).astype(np.float64)
    return models


@kernel
def _add_moments(
    flow: Floats, index: Ints, centres: Doubles, models: Doubles, tolerance: float, moments: Doubles
) -> None:
    """Weighted sums of [x, y, 1] times [x, y, 1, dx, dy], over every second pixel and row."""
    for y in range(0, index.shape[0], 2):
        for x in range(0, index.shape[1], 2):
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
