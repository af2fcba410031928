"""A run of records as arrays over the cells of the frame, judged where the picture is live."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Floats, Mask
from segcore.video.edits.novelty import detail, novelty
from segcore.video.edits.record import CELLS

NEAR = 20
"""A cell is live if it changes within this many frames. Bars, captions and logos do not."""

LEAST_LIVE = 0.12
"""The share of the cells that must be live for anything to be an edit."""

_LEVELS = 6  # Of each channel, in a palette.


class Cells:
    """Arrays are (frames, 3, cells) for colours, and else (frames, cells) or (frames,)."""

    def __init__(self, records: NDArray[Any]) -> None:
        self.records = records
        count = len(records)
        colours, residual = (
            np.ascontiguousarray(records[name].reshape(count, -1, 3).transpose(0, 2, 1))
            for name in ("colours", "residual")
        )
        window = np.ones((2 * NEAR + 1, 1), np.uint8)
        spans = cv2.morphologyEx(colours.reshape(count, -1), cv2.MORPH_GRADIENT, window)
        changes = spans.reshape(colours.shape).max(axis=1) > 8
        # A row or column of cells that is next to a bar holds part of it.
        grid = changes.reshape(count, *CELLS[::-1])
        rows, columns = (_inner(grid.mean(axis=axis) > 0.25) for axis in (2, 1))
        self.live: Mask = (grid & rows[:, :, None] & columns[:, None, :]).reshape(count, -1)
        self._weights = self.live / np.maximum(self.live.sum(axis=1, keepdims=True), 1, dtype="f4")
        self.colours: Floats = colours.astype(np.float32)
        self.centred = self._centred(self.colours)
        self.contrast = self.mean(np.abs(self.centred).mean(axis=1))
        self.raw_residual: Floats = residual.astype(np.float32)
        # A change of light scales each channel and adds to it.
        residual = self._centred(self.raw_residual)
        picture = (self.centred + np.concatenate([self.centred[:1], self.centred[:-1]])) / 2
        gain = np.einsum("tkc,tkc->tk", residual, picture) / (np.sum(picture**2, axis=2) + 200)
        self.residual: Floats = residual - gain[..., None] * picture
        """What neither motion nor light explains of the change since the frame before."""
        self.steps = self.mean(np.abs(self.residual).mean(axis=1)) / (self.contrast + 2)
        """Its size, in units of the contrast."""

    def mean(self, values: Floats, frames: Any = slice(None)) -> Floats:
        """Over the cells that are live in these frames."""
        return np.asarray(np.einsum("tc,tc->t", values, self._weights[frames]))

    def within_shot(self, before: int, after: int, reach: int) -> tuple[int, int]:
        """The frames up to `reach` further out than these two, short of any hard cut."""
        cuts = self.records["found"]
        earlier = (at for at in range(before, max(before - reach, 0), -1) if cuts[at])
        end = min(after + reach, len(cuts) - 1)
        later = (at for at in range(after, end) if cuts[at + 1])
        return next(earlier, max(before - reach, 0)), next(later, end)

    def detail(self, frame: int, coarse: bool) -> Floats:
        """The energy in each cell of the finest detail, or of `coarse` detail above its grain."""
        grey = self.records["grey"][frame].astype(np.float32)
        if coarse:
            band = 2 * (cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 2))
            return _by_cell(np.square(band))
        return _by_cell(np.square(grey - cv2.blur(grey, (3, 3))))

    def palettes_differ(self, one: int, other: int, live: Mask) -> bool:
        """Whether the frames hold other colours, wherever those lie."""
        pair = self.colours[[one, other]][..., live]
        pair = (pair - pair.min()) * np.float32((_LEVELS - 1) / max(float(np.ptp(pair)), 32))
        # Each colour is shared between the levels nearest to it.
        shares = np.maximum(1 - np.abs(pair[..., None] - np.arange(_LEVELS)), 0)
        red, green, blue = shares.transpose(1, 0, 2, 3)
        both = (red[..., None] * green[..., None, :]).reshape(2, -1, _LEVELS**2)
        first, second = both.transpose(0, 2, 1) @ blue
        return bool(np.abs(first - second).sum() / 2 > 0.15 * live.sum())

    def is_new(self, one: int, other: int, live: Mask) -> bool:
        """Whether the live part of one frame is not found in the other."""
        greys = self.records["grey"][[one, other]]
        # A scene of which much stays in its place has only been partly covered.
        old, new = (detail(grey)[0] for grey in greys)
        shared, *own = (_by_cell(product) for product in (old * new, old * old, new * new))
        if np.mean((shared > 0.6 * np.sqrt(own[0] * own[1]) + 0.01)[live]) > 0.3:
            return False
        box = cv2.boundingRect(live.reshape(CELLS[::-1]).view(np.uint8))
        left, top, width, height = np.multiply(box, greys.shape[2] // CELLS[0])
        before, after = np.ascontiguousarray(greys[:, top : top + height, left : left + width])
        return novelty(before, after) > 0.4

    def _centred(self, values: Floats) -> Floats:
        means = np.einsum("tkc,tc->tk", values, self._weights)
        return np.asarray((values - means[..., None]) * self.live[:, None])


def _by_cell(values: Floats) -> Floats:
    return np.asarray(cv2.resize(values, CELLS, interpolation=cv2.INTER_AREA), np.float32).ravel()


def _inner(lines: Mask) -> Mask:
    """Of (frames, lines), those whose neighbours are set too."""
    return np.asarray(cv2.erode(lines.view(np.uint8), np.ones((1, 3), np.uint8)) > 0)
