"""Hold a drawing still wherever its source holds still, along the optical flow."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore.results.styles.motion import destinations
from segcore.results.styles.rasters import Raster, halved, resized, size_of, warped

K = dict(mem=0.5, fade=9, gain=1.5, noise=3, cb=3)


class Link:
    """How a frame follows from the one drawn before it."""

    def __init__(self, flow: Floats, grey: Bytes, before: Bytes) -> None:
        """From the flow back to that frame, and the two as (H, W) grey."""
        self._flow, self._origins = flow, {size_of(grey): destinations(flow, size_of(grey))}
        change = resized(cv2.absdiff(grey, self.carried(before)), halved(size_of(grey)))
        self._change = cv2.blur(change, (int(K["cb"]),) * 2)

    def carried(self, before: Raster) -> Raster:
        """Anything of the earlier frame, at any size, moved along the flow."""
        size = size_of(before)
        origins = self._origins.get(size)
        return warped(before, destinations(self._flow, size) if origins is None else origins)

    def averaged(self, field: Floats, before: Floats) -> Floats:
        """Blend an (H, W) field with its own past, and less so where the source changed."""
        memory = (K["mem"] * np.exp(-((np.arange(256) / 9) ** 2))).astype(np.float32)
        blend = self.carried(before)
        blend -= field
        blend *= resized(cv2.LUT(self._change, memory), size_of(field))
        blend += field
        return blend

    def faded_in(self, picture: Bytes, before: Bytes) -> Bytes:
        """Let no pixel change much faster than its source does, so that marks never pop.

        Unlike an average, a limit leaves no trace once it is not reached, so lines stay sharp.
        """
        allowance = K["fade"] + K["gain"] * np.maximum(np.arange(256) - K["noise"], 0) ** 1.3
        allowed = cv2.LUT(self._change, allowance.clip(0, 255).astype(np.uint8))
        allowed = resized(allowed, size_of(picture))
        allowed = cv2.merge([allowed] * 3) if picture.ndim == 3 else allowed
        carried = self.carried(before)
        low, high = cv2.subtract(carried, allowed), cv2.add(carried, allowed)
        return np.asarray(cv2.min(cv2.max(picture, low), high), np.uint8)
