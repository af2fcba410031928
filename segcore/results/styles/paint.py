"""Paint that sticks to what it covers in one frame, and is hidden when that is hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from segcore._util.arrays import Arrays, Bytes, Doubles, Floats, Mask
from segcore.formats.frame_regions import find
from segcore.results.styles.affine import about_origin, modelled
from segcore.results.styles.following import completed, nearest, registered, step_back
from segcore.results.styles.maps import followed, model_errors
from segcore.results.styles.rasters import gradients, grid, ramp, size_of, warped
from segcore.results.styles.small_frame import SmallFrame

_FOUND = 24  # The mean error under which a lost region has been found again.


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

    def arrays(self) -> Arrays:
        return dict(vars(self))

    def planes(self) -> Floats:
        """(h, w, 3) offsets, and how visible each pixel is from 0 to 255."""
        return np.dstack([self.offsets, 255 * self.visible])

    def advanced(self, now: SmallFrame, before: SmallFrame, key: SmallFrame) -> Self:
        """For the next frame away from the painted one, which is `key`."""
        flow, followable = step_back(now, before)
        carried = warped(self.visible, now.places(flow), cv2.INTER_NEAREST)
        known = followable & (carried > 0.5)
        offsets, rigid, models = completed(followed(self.offsets, flow), known, now)
        offsets = registered(offsets, rigid, now, lambda map_: warped(key.rgb, now.places(map_)))
        offsets = _found_again(offsets, models, known, now, key)

        # A surface that was followed all the way may change as it likes. Any other must look as it
        # did in the painted frame, and the more so if its region is another.
        places = now.places(offsets)
        errors = now.errors(warped(key.rgb, places)).astype(np.float32)
        same_region = nearest(key.labels, places) == now.labels
        alike = np.where(same_region, ramp(errors, 70, 45), ramp(errors, 18, 10))
        held = carried * followable * (same_region | (errors < 60))
        visible = (
            cv2.medianBlur(np.maximum(held, alike), 3) * now.inside(places) * _unsmeared(offsets)
        )
        return type(self)(offsets, np.asarray(visible, np.float32))


def _unsmeared(offsets: Floats) -> Floats:
    """0 where the map has failed, and would blow a speck of paint up into a blot."""
    (a, b), (c, d) = map(gradients, cv2.split(offsets))
    areas = cv2.medianBlur(np.abs((1 + a) * (1 + d) - b * c), 5)
    return ramp(areas / (np.median(areas[::8, ::8]) + 1e-6), 0.06, 0.16)


def _found_again(
    offsets: Floats, models: Doubles, known: Mask, now: SmallFrame, key: SmallFrame
) -> Floats:
    """Try each region that has come out of hiding with the others' maps, and with its old place."""
    regions, seen = now.regions, now.shares(known)
    models = about_origin(models, now.centres)
    lost = np.zeros(len(seen), bool)
    was_there, old_places = find(key.regions.ids, regions.ids)
    homes = np.zeros_like(models)
    homes[was_there, 2] = key.centres[old_places] - now.centres[was_there]
    candidates, boxes = models[seen > 0.5], regions.shapes()[1]
    for region in np.flatnonzero((seen < 0.3) & (regions.area >= 12)):
        left, top, width, height = boxes[region]
        box = regions.index[top : top + height, left : left + width]
        pixels = (np.argwhere(box == region)[:, ::-1] + (left, top)).astype(np.int32)
        tried = np.concatenate([models[region][None], homes[region][None], candidates])
        errors = model_errors(tried, pixels, now.rgb, key.rgb)
        best = int(errors.argmin())
        # One plain patch matches any other, so only its texture or its id can vouch for a match.
        colours = now.rgb[pixels[:, 1], pixels[:, 0]]
        textured = errors[best] < 0.6 * np.abs(colours - colours.mean(axis=0)).mean()
        x, y = pixels[len(pixels) // 2] @ (tried[best, :2] + np.eye(2)) + tried[best, 2]
        width, height = size_of(key.labels)
        at_home = (
            0 <= x < width and 0 <= y < height and key.labels[int(y), int(x)] == regions.ids[region]
        )
        if errors[best] < min(0.7 * errors[0], _FOUND) and (textured or at_home):
            models[region], lost[region] = tried[best], True
    if not lost.any():
        return offsets
    rigid = modelled(models, regions.index, np.zeros_like(now.centres))
    return np.where(lost[regions.index, None], rigid, offsets)


def painted_over(source: Bytes, layers: Sequence[tuple[Bytes, Floats, float]]) -> Bytes:
    """Lay paint on an (H, W, 3) frame.

    Each layer is premultiplied RGBA, the (H, W, 3) planes of its attachment, and a weight above 0.
    Where one layer's surface is hidden the others take its share.
    """
    total = np.zeros((*source.shape[:2], 4), np.float32)
    weights, shown = np.zeros((2, *source.shape[:2]), np.float32)
    for rgba, planes, weight in layers:
        across, down, visible = cv2.split(planes)
        visible = cv2.blur(visible, (3, 3)) / np.float32(255)
        paint = warped(rgba, cv2.merge([across, down]) + grid(size_of(source)))
        total += cv2.multiply(paint, cv2.merge([visible * weight] * 4), dtype=cv2.CV_32F)
        weights, shown = weights + visible * weight, np.maximum(shown, visible)
    paint = cv2.convertScaleAbs(total * cv2.merge([shown / (weights + 1e-9)] * 4))
    under = cv2.multiply(source, cv2.merge([255 - paint[..., 3]] * 3), scale=1 / 255)
    return np.asarray(cv2.add(under, cv2.cvtColor(paint, cv2.COLOR_RGBA2RGB)), np.uint8)
