"""Hold a drawing still wherever its source holds still, along the optical flow."""

from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats
from segcore._util.kernels import kernel
from segcore.results.styles.motion import enlarged, flow_between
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

_FLOW_PIXELS = 284 * 160
_MEMORY_BY_CHANGE = (0.5 * np.exp(-((np.arange(256) / 9) ** 2))).astype(np.float32)


class _Seen(NamedTuple):
    grey: Bytes
    small: Bytes


class Warp:
    """How a frame follows from the one drawn before it."""

    def __init__(self, now: _Seen, before: _Seen) -> None:
        self.flow = flow_between(now.small, before.small)
        """(h, w, 2) back to that frame."""
        self._flow_at = cache(partial(enlarged, self.flow))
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
        return warped(before, self._flow_at(size_of(before)), method)

    @cached_property
    def _memory(self) -> Floats:
        return np.asarray(cv2.LUT(self.change, _MEMORY_BY_CHANGE), np.float32)

    def averaged(self, field: Floats, before: Floats) -> Floats:
        """Blend an (H, W) field with its own past, and less so where the source changed."""
        blend = self.carried(before)
        shares = resized(self._memory, size_of(field))
        _mix(field.ravel(), shares.ravel(), blend.reshape(-1))
        return blend

    def faded_in(self, picture: Bytes, before: Bytes, pace: float = 1) -> Bytes:
        """Let no pixel change much faster than its source does, so that marks never pop.

        Unlike an average, a limit leaves no trace once it is not reached, so lines stay sharp.
        """
        allowance = 10 + 1.3 * np.maximum(np.arange(256) - 4, 0) ** 1.3
        allowed = cv2.LUT(self.change, (pace * allowance).clip(0, 255).astype(np.uint8))
        # Where the source is blank, a strong mark can only be one that the flow has led astray.
        lingering = 255 - np.uint8(215) * self._plain
        # Beyond 480p, where speed matters less, a sharper interpolation keeps moving lines crisp.
        method = cv2.INTER_CUBIC if scale_of(size_of(picture)) > 1.2 else cv2.INTER_LINEAR
        faded = self.carried(before, method)
        limits = _for_each_value(lingering, picture), _for_each_value(allowed, picture)
        _fade(picture.ravel(), *limits, faded.reshape(-1))
        return faded


def _for_each_value(levels: NDArray[Any], picture: Bytes) -> Bytes:
    """Enlarged, repeated for each of the picture's channels, and flat."""
    full = resized(levels, size_of(picture))
    spread = cv2.cvtColor(full, cv2.COLOR_GRAY2RGB) if picture.ndim == 3 else full
    return np.asarray(spread, np.uint8).ravel()


@kernel
def _mix(field: Floats, shares: Floats, blend: Floats) -> None:
    for i in range(len(field)):
        blend[i] = field[i] + shares[i] * (blend[i] - field[i])


@kernel
def _fade(picture: Bytes, lingering: Bytes, allowed: Bytes, faded: Bytes) -> None:
    """Bring the earlier picture to within `lingering` of this one, and then `allowed` nearer."""
    for i in range(len(picture)):
        now = np.int16(picture[i])
        apart = np.int16(np.int16(faded[i]) - now)
        left = max(
            np.int16(min(np.int16(abs(apart)), np.int16(lingering[i])) - np.int16(allowed[i])),
            np.int16(0),
        )
        faded[i] = now + (left if apart > 0 else -left)


class Linker:
    """Links each frame of a shot that it is given to the one before."""

    def __init__(self) -> None:
        self._latest: _Seen | None = None

    def link(self, rgb: Bytes) -> Warp | None:
        """None for the first frame."""
        grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        now = _Seen(
            resized(grey, halved(size_of(grey))),
            resized(rgb, filter_size(size_of(rgb), _FLOW_PIXELS)),
        )
        before, self._latest = self._latest, now
        return None if before is None else Warp(now, before)
