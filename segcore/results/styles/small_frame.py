"""A frame at the size at which surfaces are followed, and what it says about motion."""

from functools import cached_property

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Longs, Mask
from segcore._util.sizes import Size
from segcore.formats.frame_regions import FrameRegions
from segcore.results.styles.affine import affine_by_region, modelled
from segcore.results.styles.filters import flattened
from segcore.results.styles.rasters import (
    filter_size,
    gradients,
    magnitude,
    ramp,
    scale_of,
    square,
)

SAME = 22
"""The most by which a patch's colour changes in a frame, if it is still the same surface."""


def following_size(size: Size, pixels: int) -> Size:
    """The size at which frames are followed: so many pixels at 480p, and more for larger frames."""
    return filter_size(size, round(pixels * min(max(scale_of(size) ** 2, 1), 2.25)))


class SmallFrame:
    """A frame's (h, w, 3) source and (h, w) labels at the size at which it is followed."""

    def __init__(self, rgb: Bytes, labels: Ints) -> None:
        self.rgb, self.labels = rgb, labels

    @cached_property
    def regions(self) -> FrameRegions:
        return FrameRegions(self.labels)

    @cached_property
    def _shapes(self) -> tuple[Doubles, Longs]:
        return self.regions.shapes()

    @property
    def centres(self) -> Doubles:
        return self._shapes[0]

    def pixels(self, region: int) -> Ints:
        """(N, 2) x and y of the pixels of the region at a place in `regions`."""
        left, top, width, height = self._shapes[1][region]
        box = self.regions.index[top : top + height, left : left + width]
        return np.asarray(np.argwhere(box == region)[:, ::-1] + (left, top), np.int32)

    @cached_property
    def slopes(self) -> Floats:
        planes = cv2.split(self.rgb)
        red, green, blue = (magnitude(*gradients(plane.astype(np.float32))) for plane in planes)
        return np.asarray(cv2.max(cv2.max(red, green), blue), np.float32)

    @cached_property
    def _outlines(self) -> Floats:
        """The picture's slope on the borders between regions, and 0 elsewhere."""
        borders = cv2.morphologyEx(self.labels.astype(np.float32), cv2.MORPH_GRADIENT, square(3))
        return self.slopes * (borders > 0)

    @cached_property
    def near_outline(self) -> Mask:
        """Within reach of a strong edge between regions. Only one side moves with such an edge."""
        strong = (self._outlines > 6).view(np.uint8)
        return np.asarray(cv2.dilate(strong, square(9)) > 0)

    def interpolated(self, flow: Floats, errors: Bytes) -> Floats:
        """Spread a flow from where texture vouches for it, but not across outlines."""
        texture = ramp(self.slopes, 0.7, 4) ** 2 + np.float32(0.001)
        weights = texture * np.where(self.near_outline, np.float32(0.0003), 1)
        weights = weights * ramp(errors.astype(np.float32), SAME, 6) + np.float32(1e-9)
        planes = [weights * flow[..., 0], weights * flow[..., 1], weights]
        barriers = cv2.min((self._outlines / 7) ** 2 + self.slopes / 60, 4.0)
        across, down, total = flattened(planes, np.asarray(barriers, np.float32), 100)
        return np.asarray(cv2.merge([across / total, down / total]), np.float32)

    def errors(self, other: Bytes) -> Bytes:
        """(h, w) the largest difference of any channel from another picture, averaged nearby."""
        red, green, blue = cv2.split(cv2.absdiff(self.rgb, other))
        return np.asarray(cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3)), np.uint8)

    def shares(self, chosen: Mask) -> Doubles:
        """(N,) how much of each region is chosen."""
        counts = np.add.reduceat(chosen.ravel(), self.regions.run_starts, dtype=np.int32)
        return np.asarray(np.bincount(self.regions.run_places, counts) / self.regions.area)

    def fitted(self, flow: Floats, known: Mask | None = None) -> tuple[Doubles, Floats]:
        """Each region's affine model of a flow or a map, and the (h, w, 2) that they give."""
        models = affine_by_region(flow, self.regions.index, self.centres, known, step=3)
        return models, modelled(models, self.regions.index, self.centres)
