"""A rectangle round an object, resampled so that a tracker's cost does not grow with the frame."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask
from segcore._util.sizes import Size

Box = tuple[int, int, int, int]
"""Left, top, width and height."""

_EXTEND = cv2.BORDER_REPLICATE


def bounding_box(mask: Mask) -> Box:
    """Of an (H, W) mask. It has no width if the mask is empty."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return left, top, width, height


def centre_of(mask: Mask) -> Doubles:
    """The mean x and y of a mask that is not empty."""
    moments = cv2.moments(np.ascontiguousarray(mask).view(np.uint8))
    return np.asarray(np.array([moments["m10"], moments["m01"]]) / moments["m00"])


def shifted(mask: Mask, way: Doubles) -> Floats:
    """The share of each pixel that a mask covers, once it has moved by (dx, dy)."""
    move = np.column_stack([np.eye(2), way])
    return np.asarray(cv2.warpAffine(mask.astype(np.float32), move, mask.shape[::-1]), np.float32)


def filled(box: Box, frame: Size) -> Mask:
    """A frame's mask of as much of a box as lies in it."""
    left, top, width, height = box
    mask = np.zeros(frame[::-1], bool)
    mask[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = True
    return mask


def overlap(first: Mask, second: Mask) -> float:
    """Intersection over union, and 1 for two empty masks."""
    union = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / union) if union else 1.0


@dataclass(frozen=True)
class FrameWindow:
    """A box inside the frame, and the grid of `columns` by `rows` on which it is sampled."""

    left: int
    top: int
    width: int
    height: int
    columns: int
    rows: int

    @classmethod
    def around(cls, box: Box, margin: float, frame: Size, pixels: int, zoom: float = 1) -> Self:
        """A box with a margin on each side, on a grid of at most about `pixels`."""
        left, top, width, height = box
        wide, high = (
            min(max(round(side + 2 * margin), 1), limit)
            for side, limit in zip((width, height), frame, strict=True)
        )
        scale = min((pixels / (wide * high)) ** 0.5, zoom)
        grid = max(round(wide * scale), 1), max(round(high * scale), 1)
        centring = np.array([width - wide, height - high]) / 2
        return cls(left, top, wide, high, *grid).moved(centring, frame)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def scale(self) -> float:
        """Cells of the grid for each pixel of the frame."""
        return float(np.sqrt(self.columns * self.rows / (self.width * self.height)))

    @property
    def to_frame(self) -> Doubles:
        """The (3, 3) map from (column, row, 1) on the grid to (x, y, 1) in the frame."""
        x, y = self.width / self.columns, self.height / self.rows
        return np.array(
            [[x, 0, self.left + (x - 1) / 2], [0, y, self.top + (y - 1) / 2], [0, 0, 1]]
        )

    def in_frame(self, box: Box) -> Box:
        """A box of cells, in the frame's pixels."""
        x, y = self.width / self.columns, self.height / self.rows
        left, top = self.left + round(box[0] * x), self.top + round(box[1] * y)
        return left, top, round(box[2] * x), round(box[3] * y)

    def moved(self, shift: Doubles, frame: Size) -> Self:
        """Shifted by (dx, dy) of the frame's pixels, as far as the frame allows."""
        left = min(max(round(self.left + shift[0]), 0), frame[0] - self.width)
        top = min(max(round(self.top + shift[1]), 0), frame[1] - self.height)
        return replace(self, left=left, top=top)

    def crop(self, picture: Bytes) -> Bytes:
        """A frame's picture on the grid."""
        part: NDArray[Any] = picture[self.slices]
        # Linear sampling is nearly an area mean down to half size, and far cheaper.
        while part.shape[1] > 2.2 * self.columns and part.shape[0] > 2.2 * self.rows:
            part = cv2.resize(part, (part.shape[1] // 2, part.shape[0] // 2))
        return np.asarray(cv2.resize(part, (self.columns, self.rows)), np.uint8)

    def cover(self, mask: Mask) -> Floats:
        """The share of each cell that a frame's mask covers."""
        part = np.ascontiguousarray(mask[self.slices]).view(np.uint8) * np.uint8(255)
        whole = FrameWindow(0, 0, self.width, self.height, self.columns, self.rows)
        return whole.crop(part) * np.float32(1 / 255)

    def ids(self, labels: Ints, frame: Size) -> Ints:
        """Labels of the whole frame, at any size, on the grid."""
        xs, ys = (
            ((start + (np.arange(cells) + 0.5) * length / cells) * have / whole).astype(np.intp)
            for start, length, cells, have, whole in (
                (self.left, self.width, self.columns, labels.shape[1], frame[0]),
                (self.top, self.height, self.rows, labels.shape[0], frame[1]),
            )
        )
        return np.asarray(labels[ys].take(xs, axis=1))

    def taken_from(self, other: "FrameWindow", values: Floats, border: int = _EXTEND) -> Floats:
        """Values on another window's grid, on this one's. `border` is OpenCV's, for beyond it."""
        to_other = (np.linalg.inv(other.to_frame) @ self.to_frame)[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        grid = self.columns, self.rows
        return np.asarray(
            cv2.warpAffine(values, to_other, grid, flags=flags, borderMode=border), np.float32
        )

    def paste(self, scores: Floats, frame: Size) -> Mask:
        """The frame's mask of where scores on the grid are above 0."""
        mask = np.zeros(frame[::-1], bool)
        mask[self.slices] = cv2.resize(scores, (self.width, self.height)) > 0
        return mask
