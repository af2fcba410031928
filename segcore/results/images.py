"""Pictures as PNG and JPEG files."""

import cv2

from segcore._util.arrays import Bytes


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
