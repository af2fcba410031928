"""Paint that sticks to what it covers in one frame, and is hidden when that is hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore.results.styles.finding import found_again
from segcore.results.styles.following import StepBack, completed, nearest, registered
from segcore.results.styles.maps import followed
from segcore.results.styles.rasters import box_mean, gradients, ramp, stays_inside, warped
from segcore.results.styles.small_frame import SmallFrame


@dataclass(frozen=True)
class Attachment:
    """How a small frame lies on the painted one."""

    offsets: Floats
    """(h, w, 2) the (dx, dy) from each pixel to its surface in the painted frame."""
    visible: Floats
    """(h, w) from 1 where that frame shows the same surface, to 0 where it does not."""

    @classmethod
    def fresh(cls, key: SmallFrame) -> Self:
        shape = key.labels.shape
        return cls(np.zeros((*shape, 2), np.float32), np.ones(shape, np.float32))

    def planes(self) -> Floats:
        """(h, w, 3) offsets, and how visible each pixel is from 0 to 255."""
        return np.asarray(cv2.merge([self.offsets, 255 * self.visible]), np.float32)

    def advanced(self, step: StepBack, key: SmallFrame, distance: int) -> Self:
        """For the next frame away from the painted one, which is `key` and so many frames off."""
        now, flow, followable = step
        carried = warped(self.visible, flow, cv2.INTER_NEAREST)
        known = followable & (carried > 0.5)
        offsets, rigid, models = completed(followed(self.offsets, flow), known, now)
        if distance % 2:  # It is costly, and two frames gather little drift.
            offsets = registered(offsets, rigid, now, partial(warped, key.rgb))
        offsets = found_again(offsets, models, known, now, key)

        # A surface that was followed all the way may change as it likes. Any other must look as it
        # did in the painted frame, and the more so if its region is another.
        errors = now.errors(warped(key.rgb, offsets)).astype(np.float32)
        same_region = nearest(key.labels, offsets) == now.labels
        alike = np.where(same_region, ramp(errors, 70, 45), ramp(errors, 18, 10))
        held = carried * followable * (same_region | (errors < 60))
        visible = (
            cv2.medianBlur(np.maximum(held, alike), 3) * stays_inside(offsets) * _unsmeared(offsets)
        )
        return type(self)(offsets, np.asarray(visible, np.float32))


def _unsmeared(offsets: Floats) -> Floats:
    """0 where the map has failed, and would blow a speck of paint up into a blot."""
    (a, b), (c, d) = map(gradients, cv2.split(offsets))
    areas = cv2.medianBlur(np.abs((1 + a) * (1 + d) - b * c), 5)
    return ramp(areas / (np.median(areas[::8, ::8]) + 1e-6), 0.06, 0.16)


def painted_over(source: Bytes, layers: Sequence[tuple[Bytes, Floats, float]]) -> Bytes:
    """Lay paint on an (H, W, 3) frame.

    Each layer is premultiplied RGBA, the (H, W, 3) planes of its attachment, and a weight above 0.
    Where one layer's surface is hidden the others take its share.
    """
    if not layers:
        return source
    laid = [warped(rgba, _offsets(planes)) for rgba, planes, _ in layers]
    covered = reduce(np.maximum, (cv2.extractChannel(each, 3) for each in laid))
    left, top, width, height = cv2.boundingRect(covered)
    if not width:
        return source
    box = np.s_[top : top + height, left : left + width]
    visible = [box_mean(planes[box][..., 2], 3) for _, planes, _ in layers]
    weighted = [shown * np.float32(layer[2]) for shown, layer in zip(visible, layers, strict=True)]
    unit = np.maximum.reduce(visible) / (np.add.reduce(weighted) + np.float32(1e-6))
    paint = np.zeros((height, width, 4), np.uint8)
    for rgba, weight in zip(laid, weighted, strict=True):
        share = cv2.merge([cv2.convertScaleAbs(weight * unit)] * 4)
        cv2.add(paint, cv2.multiply(rgba[box], share, scale=1 / 255), paint)
    under = cv2.multiply(source[box], cv2.merge([255 - paint[..., 3]] * 3), scale=1 / 255)
    picture = source.copy()
    picture[box] = cv2.add(under, cv2.cvtColor(paint, cv2.COLOR_RGBA2RGB))
    return picture


def _offsets(planes: Floats) -> Floats:
    offsets = np.empty((*planes.shape[:2], 2), np.float32)
    cv2.mixChannels([planes], [offsets], [0, 0, 1, 1])
    return offsets
