"""Pictures as PNG and JPEG files."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from segcore._util.arrays import Bytes


def encode_png(picture: Bytes | NDArray[np.uint16]) -> bytes:
    """From grey, RGB or RGBA. It has no colour profile, so browsers keep the values."""
    # Flat regions mostly repeat the row above, which leaves long runs of zeros.
    options = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]
    return _encode(".png", picture, options)


def encode_indexed_png(indices: Bytes) -> bytes:
    """From (H, W) indices, with the palette of PASCAL VOC and DAVIS."""
    bits = np.unpackbits(
        np.arange(256, dtype=np.uint8)[:, None], axis=1, count=9, bitorder="little"
    )
    image = Image.fromarray(indices)
    image.putpalette(np.packbits(bits.reshape(256, 3, 3), axis=1).tobytes())
    image.save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def encode_jpeg(picture: Bytes) -> bytes:
    """From (H, W, 3) RGB."""
    return _encode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])


def _encode(suffix: str, picture: Bytes | NDArray[np.uint16], options: list[int]) -> bytes:
    swap = cv2.COLOR_RGBA2BGRA if picture.shape[-1] == 4 else cv2.COLOR_RGB2BGR
    bgr = cv2.cvtColor(picture, swap) if picture.ndim == 3 else picture
    return cv2.imencode(suffix, bgr, options)[1].tobytes()
