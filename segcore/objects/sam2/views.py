"""Showing the model a window of a frame. A close-up gives a small object all of its pixels."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Mask
from segcore._util.sizes import Size
from segcore.objects.cues.pixels import snapped_mask
from segcore.objects.cues.window import Box, FrameWindow
from segcore.objects.sam2.model import SIDE, Memory, Point, Proposal, Sam2

_LEAST = 0.3  # Of the frame's shorter side, so that the model sees some of the scene.
_WIDEST = 1.5


def whole_frame(frame: Size) -> FrameWindow:
    return FrameWindow(0, 0, *frame, SIDE, SIDE)


def close_up(box: Box, frame: Size, margin: float = 0.3) -> FrameWindow:
    """`margin` is on each side, as a share of the box's size."""
    left, top, width, height = box
    margin *= np.sqrt(width * height)
    least = max(_LEAST * min(frame), (max(width, height) + 2 * margin) / _WIDEST)
    wide, high = (round(max(side + 2 * margin, least)) for side in (width, height))
    grown = left - (wide - width) // 2, top - (high - height) // 2, wide, high
    return replace(FrameWindow.around(grown, 0, frame, SIDE**2), columns=SIDE, rows=SIDE)


class EncodedWindow:
    """An encoded window. Its calls take and give the frame's own pixels."""

    def __init__(self, model: Sam2, rgb: Bytes, window: FrameWindow) -> None:
        self.window, self._model, self._rgb = window, model, rgb
        self._encoding = model.encode(window.crop(rgb))

    def decode(self, points: Sequence[Point], mask: Mask | None = None) -> list[Proposal]:
        """As `Sam2.decode`."""
        across, down, _ = np.linalg.inv(self.window.to_frame)
        placed = [(float(across @ (x, y, 1)), float(down @ (x, y, 1)), k) for x, y, k in points]
        logits = None
        if mask is not None:
            quarter = replace(self.window, columns=SIDE // 4, rows=SIDE // 4)
            logits = (2 * quarter.cover(mask) - 1) * np.float32(6)
        return self._model.decode(self._encoding, placed, logits)

    def recall(self, memories: Sequence[tuple[Memory, int]]) -> list[Proposal]:
        return self._model.recall(self._encoding, memories)

    def remember(self, mask: Mask) -> Memory:
        return self._model.remember(self._encoding, self.window.cover(mask))

    def remember_proposal(self, proposal: Proposal) -> Memory:
        cover = (1 + np.tanh(_enlarged(proposal.logits, SIDE) / 2)) / 2
        return self._model.remember(self._encoding, cover, proposal.pointer)

    def mask(self, proposal: Proposal) -> Mask:
        """Its edges are moved onto the picture's, where that is sharper than the model's grid."""
        grid = replace(self.window, columns=SIDE // 2, rows=SIDE // 2)
        return snapped_mask(_enlarged(proposal.logits, SIDE // 2) / np.float32(3), grid, self._rgb)

    def cuts_off(self, mask: Mask) -> bool:
        """Whether a mask runs into a side of the window that is not the frame's."""
        part, window = mask[self.window.slices], self.window
        sides = (
            (window.top > 0, part[:2]),
            (window.left > 0, part[:, :2]),
            (window.top + window.height < mask.shape[0], part[-2:]),
            (window.left + window.width < mask.shape[1], part[:, -2:]),
        )
        return any(inner and edge.mean() > 0.04 for inner, edge in sides)


def _enlarged(logits: Floats, side: int) -> Floats:
    return np.asarray(cv2.resize(logits, (side, side)), np.float32)
