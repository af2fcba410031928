"""Which pixels of a painted mask are the thing, whatever its colours and its backdrop."""

from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Mask

_Value = TypeVar("_Value", np.uint8, np.bool_)

_ALIKE = 12  # Colours this close are one flat colour, spoilt by compression.


class Ambiguous(Exception):
    """The picture does not say which pixels are meant. The message follows "The mask"."""


def painted(rgba: Bytes) -> Mask:
    """(H, W) from an (H, W, 4) picture: what is opaque, or what differs from the backdrop."""
    rgb, alpha = np.ascontiguousarray(rgba[..., :3]), rgba[..., 3]
    opaque: Mask = alpha > alpha.max() / 2
    if opaque.all():
        return _on_backdrop(rgb, opaque)
    if opaque.mean() > 0.75 and _has_shape(rgb, opaque):  # A canvas that was not quite filled.
        return _on_backdrop(rgb, opaque)
    return ~opaque if _is_backdrop(border_share(opaque), "opaque") else opaque


def border_share(mask: Mask) -> float:
    """How much of the frame's border a mask holds."""
    return float(_border(mask).mean())


def _border(picture: NDArray[_Value]) -> NDArray[_Value]:
    """The pixels of a line just inside the frame, where a stray edge does not reach."""
    inset = min(picture.shape[:2]) // 100
    inner = picture[inset : len(picture) - inset, inset : picture.shape[1] - inset]
    return np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])


def _is_backdrop(share: float, look: str) -> bool:
    """Whether the side that is usually the thing holds so much of the border that it is not."""
    if 1 / 2 < share <= 2 / 3:
        raise Ambiguous(
            f"can mean either side: its {look} part holds {share:.0%} of the frame's border. "
            "Save it in grey or with a palette, with 0 for the background and 1 for the thing"
        )
    return share > 1 / 2


def _distance(rgb: Bytes, colour: Bytes) -> Bytes:
    """(H, W): the largest difference of a channel."""
    red, green, blue = cv2.split(cv2.absdiff(rgb, np.full_like(rgb, colour)))
    return np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)


def _usual_colour(pixels: Bytes) -> Bytes:
    colours, counts = np.unique(pixels, axis=0, return_counts=True)
    return np.asarray(colours[counts.argmax()])


def _has_shape(rgb: Bytes, opaque: Mask) -> bool:
    """Whether the opaque part is mostly one flat colour, with something painted on it."""
    other = _distance(rgb, _usual_colour(rgb[opaque][:: 1 + opaque.size // 10_000])) > _ALIKE
    solid = cv2.erode((other & opaque).view(np.uint8), np.ones((3, 3), np.uint8))
    flat = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[opaque] == 0
    return bool(solid.any() and other[opaque].mean() < 0.5 and flat.mean() > 0.8)


def _on_backdrop(rgb: Bytes, opaque: Mask) -> Mask:
    black = np.zeros(3, np.uint8)
    backdrop = _usual_colour(
        _border(rgb)[_border(opaque)] if _border(opaque).any() else rgb[opaque][::97]
    )
    distance = _distance(rgb, backdrop) * opaque
    if not distance.any():
        return opaque & backdrop.any()
    share = border_share(distance <= _ALIKE)
    has_black = ((_distance(rgb, black) <= _ALIKE) & opaque).any()
    if backdrop.max() > _ALIKE and has_black and not _is_backdrop(share, "painted"):
        distance = _distance(rgb, black) * opaque
    if (distance <= _ALIKE).mean() < 0.5 and len(np.unique(_border(distance))) > 64:
        raise Ambiguous("is a picture with no flat background: paint the thing on black")
    return _up_to_edge(distance)


def _up_to_edge(distance: Bytes) -> Mask:
    """What differs from the backdrop, out to half way down a soft edge of any colour."""
    square = np.ones((3, 3), np.uint8)
    differs: Mask = distance > distance.max() / 20
    faint = ((distance > 0) & ~differs).view(np.uint8)
    few = np.count_nonzero(np.bincount(distance.ravel())) <= 12
    if few and cv2.morphologyEx(faint, cv2.MORPH_OPEN, square).sum() > faint.sum() / 2:
        differs = distance > 0  # A label such as 1 beside 200, and not noise.
    depth = cv2.distanceTransform(differs.view(np.uint8), cv2.DIST_C, 3).clip(0, 64).astype(np.intp)
    rim = depth == 1
    if not rim.any() or (distance == cv2.dilate(distance, square))[rim].mean() > 0.8:
        return differs
    profile = np.bincount(depth.ravel(), distance.ravel()) / np.maximum(
        np.bincount(depth.ravel()), 1
    )
    rise = np.diff(profile, append=profile[-1])
    width = int(np.argmax(rise < np.maximum.accumulate(rise) / 4))  # Where the edge levels off.
    reach = 2 * max(width, 8) + 1  # JPEG rings for up to 8 pixels.
    peak = cv2.dilate(distance, np.ones((reach, reach), np.uint8))
    least = np.select([depth < width, depth < width + 4], [peak / 2, peak / 5], 0)
    return np.asarray(differs & (distance > least))
