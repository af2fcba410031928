"""Affine motion that most of a set of points share."""

import numpy as np

from segcore._util.arrays import Doubles, Floats


def dominant_motion(points: Floats, motions: Floats, weights: Floats) -> Doubles:
    """Fit (N, 2) motions at (N, 2) points robustly. Returns a (3, 2) map of [x, y, 1]."""
    centre = points.mean(0)
    design = np.column_stack([points - centre, np.ones(len(points))])
    model = np.zeros((3, 2))
    model[2] = np.median(motions, axis=0)
    for _ in range(6):
        misses = np.square(motions - design @ model) @ np.ones(2)
        scale = np.partition(misses, len(misses) // 2)[len(misses) // 2] + 0.01
        weighted = design.T * (weights / (1 + misses / scale) ** 2)
        # The ridge keeps a few points, or points on a line, from inventing a zoom.
        ridge = np.diag([1.0, 1.0, 1e-9]) * weighted[2].sum()
        model = np.linalg.solve(weighted @ design + ridge, weighted @ motions)
    model[2] -= centre @ model[:2]
    return model


def motion_at(model: Doubles, points: Floats) -> Floats:
    """Evaluate a (3, 2) model at (N, 2) points."""
    return np.asarray(points @ model[:2] + model[2], np.float32)
