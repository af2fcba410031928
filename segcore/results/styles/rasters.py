"""OpenCV's operations on pictures and fields, with the types and borders that the styles need."""

from typing import Any, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats, Ints, Mask
from segcore._util.kernels import kernel
from segcore._util.sizes import Size, working_size

Raster = TypeVar("Raster", bound=NDArray[Any])


def size_of(raster: NDArray[Any]) -> Size:
    return raster.shape[1], raster.shape[0]


def scale_of(size: Size) -> float:
    """How much larger than at 854×480 to draw, so that marks keep their share of the picture."""
    return float(max(0.6, (size[0] * size[1] / 409_920) ** 0.5))


def filter_size(size: Size, pixels: int) -> Size:
    """The working size, with a tiny side enlarged: OpenCV takes a few elements for a scalar."""
    width, height = working_size(size, pixels)
    return max(width, 20), max(height, 20)


def halved(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def resized(raster: Raster, size: Size) -> Raster:
    """Averaged if `size` is much smaller, and else interpolated."""
    if size_of(raster) == size:
        return raster
    while raster.shape[1] > 2.5 * size[0] and min(raster.shape[:2]) > 1:
        raster = cast(Raster, cv2.resize(raster, None, fx=0.5, fy=0.5))
    return cast(Raster, cv2.resize(raster, size))


def shrink_labels(labels: Ints, size: Size) -> Ints:
    """The label at the centre of each pixel of a smaller frame."""
    return np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), np.int32)


def blurred(raster: Raster, sigma: float) -> Raster:
    side = 2 * int(2.2 * sigma + 0.5) + 1
    return cast(Raster, cv2.GaussianBlur(raster, (side, side), sigma))


def box_mean(raster: Raster, side: int) -> Raster:
    return cast(Raster, cv2.blur(raster, (side, side)))


def gradients(field: NDArray[Any]) -> tuple[Floats, Floats]:
    """The change for each pixel across and down."""
    across, down = (cv2.Sobel(field, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return cast(Floats, across), cast(Floats, down)


def magnitude(across: Floats, down: Floats) -> Floats:
    """OpenCV's own rounds differently with an array's address, so that runs would differ."""
    total = across * across
    total += down * down
    np.sqrt(total, out=total)
    return total


def lengths(vectors: NDArray[Any]) -> Floats:
    """(H, W) of (H, W, 2)."""
    return magnitude(*cast(tuple[Floats, Floats], cv2.split(vectors)))


def warped(raster: Raster, offsets: Floats, method: int = cv2.INTER_LINEAR) -> Raster:
    """For each pixel, the raster at the place that (H, W, 2) offsets lead to."""
    return _remapped(raster, offsets, method | cv2.WARP_RELATIVE_MAP)


def _remapped(raster: Raster, places: Floats, flags: int) -> Raster:
    is_linear = flags & cv2.INTER_MAX == cv2.INTER_LINEAR
    if is_linear and raster.shape[2:] == (3,) and raster.dtype == np.uint8:  # Four are quicker.
        wider = _remapped(cv2.cvtColor(raster, cv2.COLOR_RGB2RGBA), places, flags)
        return cast(Raster, cv2.cvtColor(wider, cv2.COLOR_RGBA2RGB))
    return cast(Raster, cv2.remap(raster, places, None, flags, None, cv2.BORDER_REPLICATE))


def stays_inside(offsets: Floats) -> Mask:
    """(H, W) which pixels are still in the frame at the place that (H, W, 2) offsets lead to."""
    inside = np.empty(offsets.shape[:2], bool)
    _mark_inside(offsets.reshape(len(offsets), -1), inside)
    return inside


@kernel
def _mark_inside(offsets: Floats, inside: Mask) -> None:
    height, width = inside.shape
    for y in range(height):
        row, out = offsets[y], inside[y]
        for x in range(width):
            u, v = row[2 * x] + np.float32(x + 0.5), row[2 * x + 1] + np.float32(y + 0.5)
            out[x] = (u >= 0) & (u <= width) & (v >= 0) & (v <= height)


def scaled(points: Floats, size: Size, to: Size) -> Floats:
    """(N, 2) points of a frame of one size in a frame of another. Broadcasting is far slower."""
    result = np.empty(points.shape, np.float32)
    for axis in range(2):
        np.multiply(points[:, axis], to[axis] / size[axis], out=result[:, axis])
    return result


def sampled(raster: Raster, points: Floats) -> Raster:
    """The raster at (N, 2) points of curves, which count from the frame's corner."""
    rows = np.zeros((len(points) // 1024 * 1024 + 1024, 2), np.float32)
    np.subtract(points, np.float32(0.5), out=rows[: len(points)])
    values = _remapped(raster, rows.reshape(-1, 1024, 2), cv2.INTER_LINEAR)
    return cast(Raster, values.reshape(-1, *raster.shape[2:])[: len(points)])


def packed(colours: Bytes) -> Ints:
    """(N, 3) colours as (N,) words, which kernels move in one piece."""
    words = np.zeros((len(colours), 4), np.uint8)
    words[:, :3] = colours
    return words.view(np.int32).ravel()


def unpacked(words: Ints, shape: tuple[int, ...]) -> Bytes:
    """The (H, W, 3) picture in the first H × W such words."""
    pixels = words[: shape[0] * shape[1]].view(np.uint8).reshape(*shape[:2], 4)
    return cast(Bytes, cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB))


def shifted(picture: Bytes, before: Bytes, after: Bytes) -> Bytes:
    """Change a picture's colours by as much as those of another have changed."""
    change = cv2.subtract(after, before, dtype=cv2.CV_16S)
    return np.asarray(cv2.add(picture, change, dtype=cv2.CV_8U), np.uint8)


def ramp(values: NDArray[Any], low: float, high: float) -> Floats:
    """0 up to `low`, 1 from `high` on, and linear between."""
    shares: Floats = np.subtract(values, low, dtype=np.float32)
    shares /= high - low
    return shares.clip(0, 1, out=shares)


def square(side: int) -> Bytes:
    """A shape to dilate or erode with."""
    return np.ones((side, side), np.uint8)
