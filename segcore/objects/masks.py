"""Read a mask in whichever way a paint program or an annotation tool saved it."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from segcore._util.arrays import Mask
from segcore.errors import ResultError
from segcore.formats.manifest import Manifest
from segcore.objects.painted import Ambiguous, border_share, painted

MAX_PIXELS = 8192 * 8192
MAX_TOTAL_PIXELS = 1 << 30
"""In all the masks of one request."""

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")
_VOID = (224, 224, 192)  # How PASCAL VOC and DAVIS draw index 255, the pixels without a label.


class MaskFile(Protocol):
    """An image file in base64, for one frame."""

    @property
    def frame(self) -> int: ...

    @property
    def png(self) -> str: ...

    @property
    def index(self) -> int | None: ...


def check_masks(masks: Sequence[MaskFile], manifest: Manifest) -> int:
    """Refuse masks for what their headers say, decoding none. Returns their number of pixels."""
    pixels = 0
    for mask in masks:
        with _opened(mask) as image:
            _check_shape(mask, image, manifest)
            pixels += image.width * image.height
    if pixels > MAX_TOTAL_PIXELS:
        message = f"The masks have {pixels:,} pixels together; the limit is {MAX_TOTAL_PIXELS:,}."
        raise ResultError("bad_mask", message)
    return pixels


def read_mask(mask: MaskFile, manifest: Manifest) -> Mask:
    """The (H, W) pixels of the thing, or of the one with `mask.index`, at the result's size."""
    size = manifest.width, manifest.height
    with _opened(mask) as file:
        _check_shape(mask, file, manifest)
        image = _decoded(file, 2 * max(size))
    if mask.index is not None:
        chosen = _values(image) == mask.index
    elif (indices := _indices(image)) is not None:
        chosen = indices > 0
    else:
        try:
            chosen = painted(_channels(image))
        except Ambiguous as error:
            raise _bad(mask, str(error)) from error
    scaled = cv2.resize(chosen.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA)
    if scaled.max() > 127:
        return np.asarray(scaled > 127)
    if mask.index is not None:
        raise _bad(mask, f"has no pixel with index {mask.index}")
    raise _bad(mask, "is empty: paint the thing white on black, or opaque on transparent")


def mask_indices(mask: MaskFile) -> list[int]:
    """The indices of the objects in a label map, rising. Any other mask has none."""
    with _opened(mask) as file:
        indices = _indices(_decoded(file, 4096))
    return (
        [] if indices is None else (np.flatnonzero(np.bincount(indices.ravel())[1:]) + 1).tolist()
    )


def mask_text(mask: Mask) -> str:
    """(H, W) pixels as base64 of a PNG of 0 and 1, which can mean nothing else."""
    return base64.b64encode(cv2.imencode(".png", mask.view(np.uint8))[1].tobytes()).decode()


@contextmanager
def _opened(mask: MaskFile) -> Iterator[Image.Image]:
    try:
        content = base64.b64decode(mask.png.rpartition(",")[2])  # A browser gives a data URL.
        with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise _bad(mask, f"has more than {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise _bad(mask, "is not a readable PNG, JPEG, WebP, BMP, GIF or TIFF image") from error


def _check_shape(mask: MaskFile, image: Image.Image, manifest: Manifest) -> None:
    # A PNG's own method would decode the picture, to look for EXIF data after it.
    turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    width, height = image.size[::-1] if turned else image.size
    shapes = [(manifest.width, manifest.height)]
    if stored := manifest.source.stored_size:  # An anamorphic video, as a paint program shows it.
        shapes.append(stored)
    if all(abs(width * rows / (height * columns) - 1) > 0.02 for columns, rows in shapes):
        raise _bad(mask, f"is {width}×{height}, but frames are {manifest.width}×{manifest.height}")


def _bad(mask: MaskFile, fault: str) -> ResultError:
    return ResultError("bad_mask", f"The mask for frame {mask.frame} {fault}.")


def _decoded(file: Image.Image, longest: int) -> Image.Image:
    """Upright, and sampled down to a longest side."""
    ImageOps.exif_transpose(file, in_place=True)
    scale = min(1, longest / max(file.size))
    width, height = (max(1, round(side * scale)) for side in file.size)
    return file.resize((width, height), Image.Resampling.NEAREST)


def _values(image: Image.Image) -> NDArray[Any]:
    """(H, W) palette indices or grey values."""
    return np.asarray(
        image if len(image.getbands()) == 1 and image.mode != "1" else image.convert("L")
    )


def _channels(image: Image.Image) -> NDArray[np.uint8]:
    """(H, W, 4) RGBA. Deep grey is stretched to 8 bits."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        image = Image.fromarray(cv2.convertScaleAbs(values, alpha=255 / max(values.max(), 1e-9)))
    return np.asarray(image.convert("RGBA"))


def _indices(image: Image.Image) -> NDArray[np.uint16] | None:
    """(H, W) if the image is a label map: flat areas, numbered from 0 for the background."""
    if image.mode not in ("P", "L") and not image.mode.startswith("I"):
        return None
    values = (
        np.asarray(image).clip(0, 255 if image.mode in ("P", "L") else 65_535).astype(np.uint16)
    )
    if image.mode == "P":
        colours = np.resize(image.getpalette() or [0], (256, 3))
        if tuple(colours[255]) == _VOID:
            values[values == 255] = 0
    counts = np.bincount(values.ravel())
    used = np.flatnonzero(counts)
    if image.mode == "P":
        on_black = not colours[0].any() and colours[used].min(axis=1).max() < 224
        numbered = on_black or border_share(values == 0) > 0.5
    else:
        numbered = used[-1] < (128 if image.mode == "L" else 32_768)
    if not (numbered and counts[0]):
        return None
    # The shades of a soft edge are thin. So may a few objects be, but not most.
    square = np.ones((3, 3), np.uint8)
    flat = np.bincount(
        values[cv2.erode(values, square) == cv2.dilate(values, square)], minlength=len(counts)
    )
    return (
        values if len(used) <= 2 or (flat[used[1:]] > counts[used[1:]] / 4).mean() > 0.6 else None
    )
