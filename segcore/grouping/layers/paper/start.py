"""First estimates of the intensity and motion fields (section 3.2)."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore.grouping.layers.paper.icm import Frames, clique_sums, motion_sweep, segment_sweep
from segcore.params.layers import Joint

_SMALLEST = 12  # Shorter side of the top of the pyramid.


def first_segments(grey: Floats, params: Joint) -> Ints:
    """K-means on intensity, and then under the spatial constraint of eq. 12."""
    means = np.quantile(grey, (np.arange(params.levels) + 0.5) / params.levels).astype(np.float32)
    for _ in range(8):
        segments = np.searchsorted((means[1:] + means[:-1]) / 2, grey).astype(np.int32)
        means = np.sort(segment_means(grey, segments, params.levels))
    flat, still = np.zeros_like(segments), np.zeros((*grey.shape, 2), np.float32)
    apart = clique_sums(still, segments, flat, grey, 0.0, params.radius)[0]
    weight = float(np.square(grey - means[segments]).sum() / max(apart, 1))
    for _ in range(3):
        costs = intensity_costs(grey, segments, params.levels)
        segments = smoothed(costs, segments, weight, params.radius)
    return segments


def segment_means(grey: Floats, segments: Ints, count: int) -> Floats:
    """μ for each of `count` segments. An empty one has the frame's mean."""
    sums, sizes = (np.bincount(segments.ravel(), values, count) for values in (grey.ravel(), None))
    return np.where(sizes, sums / np.maximum(sizes, 1), grey.mean()).astype(np.float32)


def intensity_costs(grey: Floats, segments: Ints, count: int) -> Floats:
    """U2 of eq. 10b for each pixel and segment: (H, W, count)."""
    return np.asarray(np.square(grey[..., None] - segment_means(grey, segments, count)))


def smoothed(costs: Floats, labels: Ints, weight: float, radius: int) -> Ints:
    """A sweep of ICM on (H, W, K) costs under eq. 12 alone."""
    flat = np.zeros_like(labels)
    return segment_sweep(costs, labels, flat, flat.astype(np.float32), weight, 0.0, radius)


def first_motion(frames: Frames, params: Joint) -> Floats:
    """The MAP motion under global smoothness, which is eq. 20a with one layer, coarse to fine."""
    height, width = frames.now.shape
    motion, sweeps = np.zeros((height, width, 2), np.float32), 12
    if min(height, width) >= 2 * _SMALLEST:
        before, now, after = (
            np.asarray(cv2.pyrDown(picture), np.float32) if picture.size else picture
            for picture in (frames.before, frames.now, frames.after)
        )
        coarse = first_motion(Frames(before, now, after, frames.correlation), params)
        motion = 2 * np.asarray(cv2.pyrUp(coarse, dstsize=(width, height)), np.float32)
        sweeps = 4 if height * width > 50_000 else 10
    one_layer = np.zeros((height, width), np.int32)
    for _ in range(sweeps):
        motion = motion_sweep(frames, motion, one_layer, params.start_smoothness, params.radius)
    return motion
