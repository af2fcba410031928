"""Work on a window's pixels that both trackers share: features, distances and smoothing."""

from collections.abc import Sequence

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Mask
from segcore._util.kernels import kernel
from segcore.objects.cues.window import FrameWindow, bounding_box

CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))

_EDGE = 30.0  # The step in colour that lets 1/e of a score through.
_FINEST = 1_000_000  # Pixels of a window, past which an outline is only interpolated.


def describe(rgb: Bytes) -> Floats:
    """(4, H, W) for a picture: L, a and b from 0 to 255 as OpenCV has them, and roughness."""
    features = np.empty((4, *rgb.shape[:2]), np.float32)
    features[:3] = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).transpose(2, 0, 1)
    detail = np.abs(features[0] - cv2.blur(features[0], (3, 3)))
    features[3] = 12 * np.sqrt(blurred(detail, 1.5))
    return features


def blurred(values: Floats, sigma: float) -> Floats:
    side = 2 * int(2.5 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(values, (side, side), sigma), np.float32)


def edge_strength(features: Floats, usual: Mask) -> Floats:
    """(H, W) from 0 to 1, against the texture of the `usual` pixels. An edge is 3 pixels wide."""
    slopes = np.zeros(usual.shape, np.float32)
    for plane, weight in zip(features, (1, 2, 2), strict=False):
        plane = blurred(plane, 0.8)
        slopes += weight / 8 * np.hypot(cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1))
    slopes = np.asarray(cv2.dilate(slopes, CROSS), np.float32)
    return np.asarray(slopes / (slopes + 2 * np.median(slopes[usual]) + 1), np.float32)


def weighed(bias: float, cues: Sequence[tuple[float, Floats]]) -> Floats:
    """The sum of (H, W) cues, each with its weight."""
    total = np.full(cues[0][1].shape, bias, np.float32)
    for weight, cue in cues:
        total += np.float32(weight) * cue
    return total


def distance_to(mask: Mask) -> Floats:
    """Each pixel's distance from the nearest one of an (H, W) mask; far, if that is empty."""
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(np.minimum(distance, 1e4), np.float32)


def pieces_at(mask: Mask, seeds: Mask) -> Mask:
    """The connected pieces of a mask that hold a seed."""
    count, pieces = cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))
    kept = np.zeros(count, bool)
    kept[np.asarray(pieces, np.int32)[seeds & mask]] = True
    return np.asarray(kept.take(np.asarray(pieces, np.int32)))


class EdgeFilter:
    """Spreads values within areas of one colour: the domain transform (Gastal and Oliveira)."""

    def __init__(self, channels: Floats, edge: float = _EDGE) -> None:
        """`channels` is (3 or more, H, W), beginning with Lab."""
        steps = np.zeros((2, *channels.shape[1:]), np.float32)
        _colour_steps(np.ascontiguousarray(channels), steps)
        passed = np.exp(steps * np.float32(-1 / edge))
        self._across, self._down = cv2.transpose(passed[0]), passed[1]

    def __call__(self, values: Floats, reach: float, sharpness: int = 1) -> Floats:
        """Smooth (H, W) values. `reach`, below 1, is what passes between pixels of one colour."""
        for passed in (self._across, self._down):
            values = np.asarray(cv2.transpose(values), np.float32)
            _down_and_up(values, np.float32(reach) * passed**sharpness)
        return values


class Geodesic:
    """Distances through some pixels, in which an edge is long and the usual texture is short."""

    def __init__(self, channels: Floats, passable: Mask) -> None:
        """`channels` is (3 or more, H, W), beginning with Lab."""
        steps = np.zeros((2, *passable.shape), np.float32)
        _colour_steps(np.stack([blurred(plane, 0.8) for plane in channels[:3]]), steps)
        usual = float(np.median(steps))
        self._steps = steps**2 / (steps + 2 * usual + 0.5) + (0.1 * usual + 0.05)
        self._steps[:, ~passable] = 1e4

    def __call__(self, seeds: Mask) -> Floats:
        """From the nearest seed, along paths that wind no more than a few times."""
        distances = np.where(seeds, np.float32(0), np.float32(1e6))
        _sweep(distances, *self._steps)
        return distances


def snapped_mask(scores: Floats, window: FrameWindow, rgb: Bytes) -> Mask:
    """The frame's mask of the positive scores on a grid, with its edges on the picture's own."""
    frame = rgb.shape[1], rgb.shape[0]
    scores = np.tanh(scores)
    while window.scale < 0.6 and window.columns * window.rows < _FINEST:
        if not (scores > 0).any():
            break
        box, zoom = window.in_frame(bounding_box(scores > 0)), min(2 * window.scale, 1)
        finer = FrameWindow.around(box, 2 / window.scale, frame, 4 * _FINEST, zoom)
        lab = cv2.cvtColor(finer.crop(rgb), cv2.COLOR_RGB2Lab).transpose(2, 0, 1)
        scores = finer.taken_from(window, scores)
        scores = EdgeFilter(lab.astype(np.float32, order="C"))(scores, 0.7)
        scores, window = np.tanh(2 * blurred(scores, 0.8)), finer
    return window.paste(scores, frame)


@kernel
def _colour_steps(lab: Floats, steps: Floats) -> None:
    """From each pixel's left neighbour, and from its upper one. Hue counts double."""
    _, height, width = lab.shape
    for channel in range(3):
        weight = np.float32(2 if channel else 1)
        for y in range(height):
            row, above = lab[channel, y], lab[channel, max(y - 1, 0)]
            after, across, down = row[1:], steps[0, y, 1:], steps[1, y]
            for x in range(width - 1):
                across[x] += weight * abs(after[x] - row[x])
            for x in range(width):
                down[x] += weight * abs(row[x] - above[x])


@kernel
def _down_and_up(values: Floats, passed: Floats) -> None:
    height, width = values.shape
    for turn in range(2 * height - 2):
        y = turn + 1 if turn < height - 1 else 2 * height - 3 - turn
        source = y - 1 if turn < height - 1 else y + 1
        row, other, share = values[y], values[source], passed[max(y, source)]
        for x in range(width):
            row[x] += share[x] * (other[x] - row[x])


@kernel
def _sweep(distances: Floats, across: Floats, down: Floats) -> None:
    height, width = distances.shape
    for _ in range(3):
        for turn in range(2 * height - 1):
            y = turn if turn < height else 2 * height - 2 - turn
            source = max(y - 1, 0) if turn < height else y + 1
            row, other, steps = distances[y], distances[source], down[max(y, source)]
            for x in range(width):
                row[x] = min(row[x], other[x] + steps[x])
            for x in range(1, width):
                row[x] = min(row[x], row[x - 1] + across[y, x])
            for x in range(width - 1, 0, -1):
                row[x - 1] = min(row[x - 1], row[x] + across[y, x])
