"""Tell texture, which a drawing leaves out, from detail, which it keeps."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore.formats.frame_regions import FrameRegions
from segcore.results.styles.rasters import (
    blurred,
    box_mean,
    halved,
    magnitude,
    ramp,
    resized,
    shrink_labels,
    size_of,
)


def texture_of(detail: Bytes, hues: list[Floats], tensor: Floats, index: Ints) -> Floats:
    """At a quarter of the size: 0 for a face or a sign, about 1 for fabric, and 2 for foliage.

    Texture is fine detail that fills its region, in one hue. Foliage is also strong, and runs all
    ways. `detail` is the (H, W) strength of the finest band of lightness, in 32nds of a level.
    `hues` are Cr and Cb, and `tensor` is the structure tensor.
    """
    size = halved(halved(size_of(detail)))
    runs = FrameRegions(shrink_labels(index, size))
    places = runs.run_places

    def busy(limit: float, side: int) -> Floats:
        """A pixel counts only up to the limit, so that a few strong lines make no texture."""
        limited = cv2.threshold(detail, 32 * limit, 0, cv2.THRESH_TRUNC)[1]
        counted = resized(resized(limited, halved(size_of(detail))).astype(np.float32), size) / 32
        sums = np.bincount(places, np.add.reduceat(counted.ravel(), runs.run_starts))
        means = np.repeat((sums / runs.area).astype(np.float32)[places], runs.run_lengths)
        nearby: Floats = np.minimum(means.reshape(counted.shape), 1.1 * box_mean(counted, side))
        # A region can hold both a blank wall and a knitted sleeve.
        nearby = np.maximum(nearby, np.float32(0.95) * box_mean(counted, 2 * side + 1))
        return blurred(np.asarray(nearby, np.float32), 0.7)

    red, blue = (resized(plane, size) - 128 for plane in hues)
    chroma = magnitude(red, blue) + 4
    variety = sum(box_mean(c * c, 13) - box_mean(c, 13) ** 2 for c in (red / chroma, blue / chroma))
    a, b, energy = np.moveaxis(blurred(resized(tensor, size), 0.7), 2, 0)
    coherence = box_mean(magnitude(a, b) / (energy + 1), 11)

    fabric = ramp(busy(2, 9), 0.65, 1.35) * (0.65 + 0.55 * ramp(np.asarray(variety), 0.2, 0.04))
    foliage = ramp(busy(6, 21), 2.1, 3.0) * ramp(coherence, 0.54, 0.42)
    return fabric + np.float32(0.8) * foliage
