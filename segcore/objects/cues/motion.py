"""What the motion between two frames of a window says about an object."""

from dataclasses import replace

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Longs
from segcore._util.kernels import kernel
from segcore.cues.affine import dominant_motion
from segcore.objects.cues.histograms import contrast, histogram, smoothed
from segcore.objects.cues.window import FrameWindow, bounding_box

_PATCH, _LEAST_SIDE = 8, 64
_UNITS = np.array([14, 5, 5, 8], np.float32)[:, None, None]  # A just telling step in each feature.
_SPEEDS = 24
_THUMBNAIL, _WORST = 900, 90  # Pixels, and the most that one which differs can cost.


def _rings(radii: tuple[int, ...], count: int) -> list[tuple[int, int]]:
    turns = [
        (r, 2 * np.pi * (k + i / 2) / count) for i, r in enumerate(radii) for k in range(count)
    ]
    return [(round(r * np.cos(angle)), round(r * np.sin(angle))) for r, angle in turns]


_VOTERS = np.array([(0, 0), *_rings((2, 4, 7, 12), 8)], np.int64)
_PAD = int(_VOTERS.max())


class WindowMotion:
    """Where each pixel of one frame lies in another. Both are as `describe` gives them."""

    def __init__(self, now: Floats, other: Floats, fine: bool = False) -> None:
        height, width = now.shape[1:]
        self._grid = np.empty((height, width, 2), np.float32)
        self._grid[..., 0], self._grid[..., 1] = np.arange(width), np.arange(height)[:, None]
        self.flow = _flow(now[0], other[0], fine)
        """(H, W, 2) as (dx, dy), to the other frame."""
        self._places = self._grid + self.flow
        self._now, self._other = now / _UNITS, other / _UNITS
        self._carried = np.stack([self.carry(plane) for plane in self._other])
        self._error = self._mismatch(self._carried)
        self.trust: Floats = np.reciprocal(1 + self._error**2)
        """(H, W) near 1 where the flow explains the picture."""

    def carry(self, values: Floats) -> Floats:
        """Bring (H, W) values of the other frame to this one."""
        return _sampled(values, self._places)

    def mean_flow(self, weights: Floats) -> Doubles:
        total = weights.ravel() @ self.flow.reshape(-1, 2)
        return np.asarray(total / (weights.sum() + 1e-6), np.float64)

    def votes(self, carried: Floats) -> Floats:
        """The mean of carried values round each pixel, over those that had its colour."""
        border = (_PAD,) * 4
        *others, values = (
            cv2.copyMakeBorder(plane, *border, cv2.BORDER_REPLICATE)
            for plane in (*self._carried, carried)
        )
        sums = np.zeros((2, *carried.shape), np.float32)
        _vote(self._now, np.stack([*others, values]), _VOTERS + _PAD, sums)
        return np.asarray(sums[0] / (sums[1] + np.float32(0.05)))

    def evidence(self, inside: Floats, around: Floats) -> tuple[Floats, Floats]:
        """Two (H, W) scores from -1 to 1, given weights for the object and for its surroundings.

        The first says whether a pixel moves as the object does. The second says whether its own
        flow explains it better than the motion of the scene.
        """
        sparse = (slice(2, None, 7),) * 2
        outside = (inside[sparse] < 0.1) & (around[sparse] > 0)
        scene = np.zeros_like(self.flow)
        if outside.sum() > 10:
            points, motions = self._grid[sparse][outside], self.flow[sparse][outside]
            model = dominant_motion(points, motions, np.ones(len(points), np.float32))
            scene = np.asarray(cv2.transform(self._grid, model.T.astype(np.float32)), np.float32)
        own = self.flow - scene
        speed = np.hypot(own[sparse][..., 0], own[sparse][..., 1])
        pace = (speed * inside[sparse]).sum() / (inside[sparse].sum() + 1e-3)
        noise = np.median(speed[outside]) if outside.any() else 1
        steps = np.arcsinh(own * np.float32(1 / (0.3 + noise + 0.15 * pace)))
        cells = np.clip(3 * steps + _SPEEDS // 2, 0, _SPEEDS - 1).astype(np.int32)
        bins, shape = cells[..., 0] * _SPEEDS + cells[..., 1], (_SPEEDS, _SPEEDS)
        counts = smoothed(smoothed(histogram(bins, inside, around, shape), 0.25), 0.25)

        places = self._grid + scene
        error = self._mismatch(np.stack([_sampled(plane, places) for plane in self._other[:3]]))
        return contrast(counts, 1e-4).take(bins), (error - self._error) / (
            error + self._error + 0.5
        )

    def _mismatch(self, carried: Floats) -> Floats:
        return np.asarray(cv2.blur(np.abs(carried[:3] - self._now[:3]).sum(0), (3, 3)), np.float32)


def best_shift(
    last: Bytes, rgb: Bytes, window: FrameWindow, inside: Floats, expected: Doubles, doubt: float
) -> Doubles:
    """How far an object has moved, by matching a thumbnail of it. It reaches further than flow.

    `inside` is on the window's grid. A shift by its own size from the `expected` one must match
    better by the share `doubt`.
    """
    frame, box = (rgb.shape[1], rgb.shape[0]), window.in_frame(bounding_box(inside > 0.5))
    size = max(np.sqrt(box[2] * box[3]), 1)
    thing = FrameWindow.around(box, 1, frame, _THUMBNAIL)
    area = FrameWindow.around(box, max(0.5 * size, 0.06 * max(frame), 1), frame, 1).moved(
        expected, frame
    )
    steps = np.array([thing.width / thing.columns, thing.height / thing.rows])
    area = replace(area, columns=round(area.width / steps[0]), rows=round(area.height / steps[1]))
    weights = thing.taken_from(window, inside)
    costs = np.zeros((area.rows - thing.rows + 1, area.columns - thing.columns + 1), np.float32)
    _match(_planes(thing.crop(last)), _planes(area.crop(rgb)), weights, costs)
    rows, columns = np.indices(costs.shape)
    shifts = np.dstack([columns, rows]) * steps + (area.left - thing.left, area.top - thing.top)
    surprise = np.linalg.norm(shifts - expected, axis=2) / size
    best = ((costs + weights.sum()) * (1 + doubt * surprise)).argmin()
    return np.asarray(shifts.reshape(-1, 2)[best])


def _planes(rgb: Bytes) -> Floats:
    return rgb.transpose(2, 0, 1).astype(np.float32, order="C")


@kernel
def _match(thing: Floats, area: Floats, weights: Floats, costs: Floats) -> None:
    for y, x in np.ndindex(weights.shape):
        if weights[y, x] > 0.5:
            red, green, blue = thing[0, y, x], thing[1, y, x], thing[2, y, x]
            for v in range(len(costs)):
                reds, greens, blues = area[0, y + v, x:], area[1, y + v, x:], area[2, y + v, x:]
                row = costs[v]
                for u in range(len(row)):
                    gap = abs(reds[u] - red) + abs(greens[u] - green) + abs(blues[u] - blue)
                    row[u] += min(gap, np.float32(_WORST))


def _sampled(values: Floats, places: Floats) -> Floats:
    edge = cv2.BORDER_REPLICATE
    return np.asarray(
        cv2.remap(values, places, None, cv2.INTER_LINEAR, borderMode=edge), np.float32
    )


def _flow(first: Floats, second: Floats, fine: bool) -> Floats:
    height, width = first.shape
    padding = 0, max(_LEAST_SIDE - height, 0), 0, max(_LEAST_SIDE - width, 0)
    pair = [
        cv2.copyMakeBorder(grey.astype(np.uint8), *padding, cv2.BORDER_REPLICATE)
        for grey in (first, second)
    ]
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setPatchSize(_PATCH)
    search.setFinestScale(0 if fine else 1)
    search.setPatchStride(3)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(2)
    return np.ascontiguousarray(search.calc(*pair, None)[:height, :width], np.float32)  # type: ignore[call-overload]


@kernel
def _vote(now: Floats, padded: Floats, corners: Longs, sums: Floats) -> None:
    height, width = now.shape[1:]
    one = np.float32(1)
    for y in range(height):
        light, red, blue, rough = now[0, y], now[1, y], now[2, y], now[3, y]
        votes, weights = sums[0, y], sums[1, y]
        for k in range(len(corners)):
            u, v = corners[k, 0], y + corners[k, 1]
            lights, reds, blues = padded[0, v, u:], padded[1, v, u:], padded[2, v, u:]
            roughs, values = padded[3, v, u:], padded[4, v, u:]
            for x in range(width):
                gap = one + (light[x] - lights[x]) ** 2 + (red[x] - reds[x]) ** 2
                gap += (blue[x] - blues[x]) ** 2 + (rough[x] - roughs[x]) ** 2
                weight = one / (gap * gap)
                votes[x] += weight * values[x]
                weights[x] += weight
