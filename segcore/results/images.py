"""Pictures as PNG and JPEG files."""

import cv2
import numpy as np

from segcore.arrays import Bytes, Ints


def labels_as_rgb(labels: Ints) -> Bytes:
    """(H, W) ids as an (H, W, 3) picture in which id = R + 256 G + 65536 B."""
    channels = np.ascontiguousarray(labels, "<i4").view(np.uint8).reshape(*labels.shape, 4)
    return np.asarray(cv2.cvtColor(channels, cv2.COLOR_RGBA2RGB), np.uint8)


def encode_png(picture: Bytes) -> bytes:
    """From (H, W) grey or (H, W, 3) RGB. It has no colour profile, so browsers keep the values."""
    # Flat regions mostly repeat the row above, which leaves long runs of zeros.
    options = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]
    return _encode(".png", picture, options)


def encode_jpeg(picture: Bytes) -> bytes:
    """From (H, W, 3) RGB."""
    return _encode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])


def _encode(suffix: str, picture: Bytes, options: list[int]) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(suffix, bgr, options)[1].tobytes()
