"""Read the image files that a render's options hold."""

import base64
import binascii
import io
from functools import lru_cache

import cv2
import numpy as np

from segcore._util.arrays import Bytes
from segcore._util.sizes import Size
from segcore.errors import ResultError, VideoError
from segcore.results.styles.options import PaintedFrame
from segcore.results.styles.rasters import resized, size_of
from segcore.video.reader import VideoReader


@lru_cache(maxsize=2)
def read_background(text: str, size: Size) -> Bytes:
    """(H, W, 3) the middle of an image, scaled to fill a frame. Callers share it."""
    image = _read(text, "The background image")[..., :3]
    scale = min(image.shape[1] / size[0], image.shape[0] / size[1])
    left, top = (
        int(have - scale * want) // 2 for have, want in zip(size_of(image), size, strict=True)
    )
    return resized(image[top : len(image) - top, left : image.shape[1] - left].copy(), size)


def read_paint(painted: PaintedFrame, size: Size) -> Bytes:
    """(H, W, 4) RGBA at the frame's size, with the colour multiplied by alpha."""
    name = f"The paint for frame {painted.frame}"
    image = _read(painted.png, name)
    width, height = size_of(image)
    if abs(width * size[1] / (height * size[0]) - 1) > 0.02:
        message = f"{name} is {width}×{height}, but frames are {size[0]}×{size[1]}."
        raise ResultError("bad_image", message)
    return resized(image, size)


def _read(text: str, name: str) -> Bytes:
    """Upright sRGB with alpha, by which the colour is multiplied."""
    try:
        content = base64.b64decode(text.rpartition(",")[2])  # A browser gives a data URL.
        with VideoReader(io.BytesIO(content)) as reader:
            frame = next(reader.frames())
            rgba = cv2.cvtColor(frame.rgb(matted=False), cv2.COLOR_RGB2RGBA)
            alpha = frame.alpha()
    except (binascii.Error, ValueError, VideoError) as error:
        raise ResultError("bad_image", f"{name} cannot be read: {error}") from error
    rgba[..., 3] = 255 if alpha is None else alpha
    return np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), np.uint8)
