"""Hold a drawing still wherever its source holds still, along the optical flow."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats
from segcore.results.styles.motion import destinations, flow_between
from segcore.results.styles.rasters import (
    Raster,
    box_mean,
    halved,
    resized,
    size_of,
    square,
    warped,
    working_size,
)

_FLOW_PIXELS = 360 * 202


class Link:
    """How a frame follows from the one drawn before it."""

    def __init__(self, flow: Floats, grey: Bytes, before: Bytes) -> None:
        """From the flow back to that frame, and the two as (H, W) grey."""
        self.flow, self._origins = flow, destinations(flow, size_of(grey))
        change = resized(cv2.absdiff(grey, self.carried(before)), halved(size_of(grey)))
        self.change = box_mean(change, 3)
        self._plain = (
            cv2.morphologyEx(resized(grey, size_of(change)), cv2.MORPH_GRADIENT, square(3)) < 5
        )

    def carried(self, before: Raster) -> Raster:
        """Anything of the earlier frame, at any size, moved along the flow."""
        size = size_of(before)
        is_own = size == size_of(self._origins)
        return warped(before, self._origins if is_own else destinations(self.flow, size))

    def averaged(self, field: Floats, before: Floats) -> Floats:
        """Blend an (H, W) field with its own past, and less so where the source changed."""
        memory = (0.5 * np.exp(-((np.arange(256) / 9) ** 2))).astype(np.float32)
        blend = self.carried(before)
        blend -= field
        blend *= resized(cv2.LUT(self.change, memory), size_of(field))
        blend += field
        return blend

    def faded_in(self, picture: Bytes, before: Bytes, pace: float = 1) -> Bytes:
        """Let no pixel change much faster than its source does, so that marks never pop.

        Unlike an average, a limit leaves no trace once it is not reached, so lines stay sharp.
        """
        allowance = 10 + 1.4 * np.maximum(np.arange(256) - 4, 0) ** 1.3
        allowed = cv2.LUT(self.change, (pace * allowance).clip(0, 255).astype(np.uint8))
        # Where the source is blank, a strong mark can only be one that the flow has led astray.
        lingering = np.where(self._plain, np.uint8(40), np.uint8(255))
        allowed, lingering = (resized(each, size_of(picture)) for each in (allowed, lingering))
        return _within(picture, _within(self.carried(before), picture, lingering), allowed)


def _within(picture: Bytes, other: Bytes, reach: NDArray[Any]) -> Bytes:
    """The picture, brought to within an (H, W) reach of another."""
    spread = cv2.cvtColor(reach, cv2.COLOR_GRAY2RGB) if picture.ndim == 3 else reach
    low, high = cv2.subtract(other, spread), cv2.add(other, spread)
    return np.asarray(cv2.min(cv2.max(picture, low), high), np.uint8)


class Linker:
    """Links each frame of a shot that it is given to the one before."""

    def __init__(self) -> None:
        self.grey: Bytes = np.empty((0, 0), np.uint8)
        """The latest frame."""
        self._small: Bytes | None = None

    def link(self, rgb: Bytes) -> Link | None:
        """None for the first frame."""
        small, grey = self._small, self.grey
        self._small = resized(rgb, working_size(size_of(rgb), _FLOW_PIXELS))
        self.grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        return None if small is None else Link(flow_between(self._small, small), self.grey, grey)
