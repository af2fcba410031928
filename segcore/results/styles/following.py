"""Follow every pixel back to where its surface lay in an earlier frame, without drifting."""

from functools import cached_property

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.results.styles.affine import affine_by_region, modelled
from segcore.results.styles.maps import followed, relaxed, spread
from segcore.results.styles.motion import flow_between
from segcore.results.styles.rasters import Size, grid, size_of, warped, working_size

_SAME = 22  # The most by which a patch's colour changes in a frame and is still the same surface.


def following_size(size: Size) -> Size:
    """The size at which frames of `size` are followed."""
    return working_size(size, min(max(size[0] * size[1] // 4, 427 * 240), 640 * 360))


class SmallFrame:
    """A frame's (h, w, 3) source and (h, w) labels at the size at which it is followed."""

    def __init__(self, rgb: Bytes, labels: Ints) -> None:
        self.rgb, self.labels = rgb, labels

    @cached_property
    def regions(self) -> FrameRegions:
        return FrameRegions(self.labels)

    @cached_property
    def centres(self) -> Doubles:
        return self.regions.shapes()[0]

    def places(self, offsets: Floats) -> Floats:
        return offsets + grid(size_of(self.labels))

    def errors(self, other: Bytes) -> Bytes:
        """(h, w) the largest difference of any channel from another picture, averaged nearby."""
        red, green, blue = cv2.split(cv2.absdiff(self.rgb, other))
        return np.asarray(cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3)), np.uint8)

    def shares(self, chosen: Mask) -> Doubles:
        """(N,) how much of each region is chosen."""
        counts = np.add.reduceat(chosen.ravel(), self.regions.run_starts, dtype=np.int32)
        return np.asarray(np.bincount(self.regions.run_places, counts) / self.regions.area)

    def inside(self, places: Floats) -> Mask:
        """Which of (h, w, 2) places lie in the frame."""
        width, height = size_of(self.labels)
        return np.asarray(cv2.inRange(places, (-0.5, -0.5), (width - 0.5, height - 0.5)) > 0)

    def fitted(self, flow: Floats, known: Mask | None = None) -> tuple[Doubles, Floats]:
        """Each region's affine model of a flow or a map, and the (h, w, 2) that they give."""
        models = affine_by_region(flow, self.regions.index, self.centres, known, step=3)
        return models, modelled(models, self.regions.index, self.centres)


def nearest(raster: Ints, places: Floats) -> Ints:
    """Whole numbers, such as labels, at (h, w, 2) places."""
    return warped(raster.astype(np.float32), places, cv2.INTER_NEAREST).astype(np.int32)


def step_back(now: SmallFrame, before: SmallFrame) -> tuple[Floats, Mask]:
    """The flow to the frame before, and where that frame shows the same surface.

    Optical flow smears motion over outlines, and invents it where there is no texture. So each
    region's affine motion is taken wherever it explains the picture about as well.
    """
    flow = flow_between(now.rgb, before.rgb)
    errors = now.errors(warped(before.rgb, now.places(flow)))
    _, rigid = now.fitted(flow)
    rigid_errors = now.errors(warped(before.rgb, now.places(rigid)))
    better = (cv2.subtract(rigid_errors, errors) <= 2).view(np.uint8)
    cv2.copyTo(rigid, better, flow)
    cv2.copyTo(rigid_errors, better, errors)

    places = now.places(flow)
    same_region = nearest(before.labels, places) == now.labels
    renamed = (now.shares(same_region) < 0.3)[now.regions.index]
    return flow, (errors < _SAME) & now.inside(places) & (same_region | renamed)


def completed(offsets: Floats, known: Mask, now: SmallFrame) -> tuple[Floats, Doubles]:
    """Extend a map over the unknown pixels of each region. Also returns the regions' models."""
    index = now.regions.index
    sampled = np.bincount(index[::3, ::3][known[::3, ::3]], minlength=len(now.centres))
    known = known | (sampled < 3)[index]  # With nothing to extend, the flow's guess is the best.
    models, rigid = now.fitted(offsets, known)
    residuals = np.asarray(cv2.copyTo(offsets - rigid, known.view(np.uint8)), np.float32)
    spread(residuals, known, index)
    return relaxed(rigid + residuals, index), models


def registered(offsets: Floats, now: SmallFrame, expected: Bytes) -> Floats:
    """Take the drift out of a map, given the earlier frame as the map shows it.

    Errors of the flow add up from frame to frame; those of a comparison with that frame do not.
    """
    errors = now.errors(expected)
    # What that frame did not show would pull its surroundings astray.
    expected = expected.copy()
    cv2.copyTo(now.rgb, (errors > 3 * _SAME).view(np.uint8), expected)
    drift = flow_between(now.rgb, expected)
    after = now.errors(warped(expected, now.places(drift)))
    gains = cv2.blur(cv2.subtract(errors, after, dtype=cv2.CV_32F), (7, 7))
    helps = (gains > 0.2) & (after < _SAME) & (cv2.magnitude(*cv2.split(drift)) < 4)
    drift = np.asarray(cv2.copyTo(drift, helps.view(np.uint8)), np.float32)
    return followed(offsets, np.asarray(0.7 * cv2.blur(drift, (5, 5)), np.float32))
