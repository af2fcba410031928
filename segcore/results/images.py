"""Pictures as PNG and JPEG files."""

import io
import struct

import cv2
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from PIL import Image

from segcore._util.arrays import Bytes

_PNG_KINDS = {1: 0, 3: 2, 4: 6}  # By the number of channels.


def encode_png(picture: Bytes | NDArray[np.uint16]) -> bytes:
    """From grey, RGB or RGBA. It has no colour profile, so browsers keep the values.

    The libraries that write PNG use zlib, which takes four times as long as ISA-L.
    """
    height, width, channels = np.atleast_3d(picture).shape
    octets = (
        np.ascontiguousarray(picture, f">u{picture.itemsize}").reshape(height, -1).view(np.uint8)
    )
    # Filter 2 stores each row less the one above, which flat and smooth pictures nearly repeat.
    rows = np.empty((height, 1 + octets.shape[1]), np.uint8)
    rows[:, 0], rows[0, 1:] = 2, octets[0]
    np.subtract(octets[1:], octets[:-1], out=rows[1:, 1:])
    header = struct.pack(
        ">2I5B", width, height, 8 * picture.itemsize, _PNG_KINDS[channels], 0, 0, 0
    )
    chunks = b"IHDR" + header, b"IDAT" + isal_zlib.compress(rows.data, 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))
        for chunk in chunks
    )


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
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
