"""Hold a drawing still wherever its source holds still, along the optical flow."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats
from segcore.results.styles.motion import destinations, flow_between
from segcore.results.styles.rasters import (
    Raster,
    box_mean,
    filter_size,
    halved,
    resized,
    scale_of,
    size_of,
    square,
    warped,
)

_FLOW_PIXELS = 360 * 202


class _Seen(NamedTuple):
    grey: Bytes
    small: Bytes


class Link:
    """How a frame follows from the one drawn before it."""

    def __init__(self, now: _Seen, before: _Seen) -> None:
        self.flow = flow_between(now.small, before.small)
        """(h, w, 2) back to that frame."""
        self._origins = lru_cache(3)(partial(destinations, self.flow))
        half = size_of(now.grey)
        lightness = cv2.absdiff(now.grey, self.carried(before.grey))
        red, green, blue = cv2.split(
            cv2.subtract(now.small, self.carried(before.small), dtype=cv2.CV_16S)
        )
        hue = cv2.convertScaleAbs(
            cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green)), alpha=0.8
        )
        self.change = box_mean(cv2.max(lightness, resized(hue, half)), 3)
        """At half size: by how many levels the source differs from that frame, along the flow."""
        self._plain = cv2.morphologyEx(now.grey, cv2.MORPH_GRADIENT, square(3)) < 5

    def carried(self, before: Raster, method: int = cv2.INTER_LINEAR) -> Raster:
        """Anything of the earlier frame, at any size, moved along the flow."""
        return warped(before, self._origins(size_of(before)), method)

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
        allowance = 10 + 1.3 * np.maximum(np.arange(256) - 4, 0) ** 1.3
        allowed = cv2.LUT(self.change, (pace * allowance).clip(0, 255).astype(np.uint8))
        # Where the source is blank, a strong mark can only be one that the flow has led astray.
        lingering = np.where(self._plain, np.uint8(40), np.uint8(255))
        allowed, lingering = (resized(each, size_of(picture)) for each in (allowed, lingering))
        # Beyond 480p, where speed matters less, a sharper interpolation keeps moving lines crisp.
        method = cv2.INTER_CUBIC if scale_of(size_of(picture)) > 1.2 else cv2.INTER_LINEAR
        return _within(picture, _within(self.carried(before, method), picture, lingering), allowed)


def _within(picture: Bytes, other: Bytes, reach: NDArray[Any]) -> Bytes:
    """The picture, brought to within an (H, W) reach of another."""
    spread = cv2.cvtColor(reach, cv2.COLOR_GRAY2RGB) if picture.ndim == 3 else reach
    low, high = cv2.subtract(other, spread), cv2.add(other, spread)
    return np.asarray(cv2.min(cv2.max(picture, low), high), np.uint8)


class Linker:
    """Links each frame of a shot that it is given to the one before."""

    def __init__(self) -> None:
        self._latest: _Seen | None = None

    def link(self, rgb: Bytes) -> Link | None:
        """None for the first frame."""
        grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        now = _Seen(
            resized(grey, halved(size_of(grey))),
            resized(rgb, filter_size(size_of(rgb), _FLOW_PIXELS)),
        )
        before, self._latest = self._latest, now
        return None if before is None else Link(now, before)
