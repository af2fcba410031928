"""Colour as sharp as brightness. Most video stores it at half size, which smears it off a hair."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats

_SMEAR = 1.2  # Pixels.
_WINDOW = (7, 7)


def with_sharp_chroma(rgb: Bytes) -> Bytes:
    """(H, W, 3) YCrCb in which chroma follows luma in fine detail as it does in coarse.

    A picture that has its full colour already is left about as it is.
    """
    planes = list(cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)))
    coarse, fine = _bands(np.asarray(planes[0], np.uint8))
    mean = _local(coarse)
    variance = _local(coarse * coarse) - mean * mean
    share = variance / (_local(fine * fine) + 2)
    step = 1.2 * fine / (variance + 5)
    for channel in (1, 2):
        broad, narrow = _bands(np.asarray(planes[channel], np.uint8))
        # Slopes against luma, times its variance: what the coarse band has and the fine one lacks.
        missing = _local(coarse * broad) - mean * _local(broad) - share * _local(fine * narrow)
        planes[channel] = cv2.add(planes[channel], missing * step, dtype=cv2.CV_8U)
    return np.asarray(cv2.merge(planes), np.uint8)


def _bands(plane: Bytes) -> tuple[Floats, Floats]:
    values = plane.astype(np.float32)
    coarse = np.asarray(cv2.GaussianBlur(values, (7, 7), _SMEAR), np.float32)
    return coarse, values - coarse


def _local(values: Floats) -> Floats:
    return np.asarray(cv2.blur(values, _WINDOW), np.float32)
