"""Read a mask in whichever way a paint program saved it."""

import base64
import io

import numpy as np
from PIL import Image, ImageOps

from segcore._util.arrays import Bytes, Mask
from segcore.errors import ResultError
from segcore.results.exports.spec import RoughMask

_MAX_PIXELS = 8192 * 8192


def read_mask(mask: RoughMask, size: tuple[int, int]) -> Mask:
    """The chosen pixels, scaled to a frame of (width, height)."""
    try:
        content = base64.b64decode(mask.png.rpartition(",")[2])  # A browser gives a data URL.
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "BMP", "GIF", "TIFF")) as file:
            if file.width * file.height > _MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(file)
            chosen = _chosen(image, lossy=file.format == "JPEG")
    except Image.DecompressionBombError as error:
        raise _bad(mask, f"has more than {_MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise _bad(mask, "is not a readable PNG, JPEG, BMP, GIF or TIFF image") from error
    width, height = size
    if abs(image.width * height / (image.height * width) - 1) > 0.02:
        raise _bad(mask, f"is {image.width}×{image.height}, but frames are {width}×{height}")
    scaled = np.asarray(Image.fromarray(chosen).convert("L").resize(size, Image.Resampling.BOX))
    if not (scaled > 127).any():
        raise _bad(mask, "is empty: paint the thing white on black, or opaque on transparent")
    return scaled > 127


def _bad(mask: RoughMask, fault: str) -> ResultError:
    return ResultError("bad_mask", f"The mask for frame {mask.frame} {fault}.")


def _chosen(image: Image.Image, lossy: bool) -> Mask:
    if image.mode.startswith(("I", "F")):
        return _above_backdrop(np.asarray(image), lossy)
    rgba = np.asarray(image.convert("RGBA"))
    alpha = rgba[..., 3]
    if alpha.min() < alpha.max() / 2 or not alpha.any():
        return np.asarray(alpha > alpha.max() / 2)
    brightest = rgba[..., :3].max(axis=2)
    if image.mode == "P" and not (brightest == 0).any():
        return np.asarray(image) > 0  # A label map whose background is drawn in some colour.
    return _above_backdrop(brightest, lossy)


def _above_backdrop(values: Bytes, lossy: bool) -> Mask:
    """A few distinct values are labels, of which all but 0 count. Many are a soft brush."""
    levels = np.unique(values)
    labelled = not lossy and len(levels) <= 12 and levels[0] == 0
    threshold = 0 if labelled else (float(levels[0]) + float(levels[-1])) / 2
    return np.asarray(values > (threshold if len(levels) > 1 else 0))
