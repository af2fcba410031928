"""SIFT flow (Liu, Yuen and Torralba): dense SIFT descriptors matched by belief propagation.

The flow (u, v) is in whole pixels, and minimises over pixels p and their four neighbours q

    Σ min(|s₁(p) − s₂(p + (u, v))|₁, t) + η (|u| + |v|)
        + Σ min(α |u(p) − u(q)|, d) + min(α |v(p) − v(q)|, d).

u and v are two layers of nodes that only the data term joins, so a message between neighbours
has the length of the search window's side and not of its area.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.kernels import kernel

Shorts = NDArray[np.int16]

# α, d and η, for descriptors of length 255. Liu's α = 510 and d = 10,200 are for aligning different
# scenes; between neighbouring frames they smooth limbs away.
SMOOTHNESS = 255
SMOOTHNESS_LIMIT = 2040
LENGTH_COST = 1

_CELL = 3
"""Side in pixels of each of a descriptor's 4 × 4 cells."""
_FAINT = 8.0
"""Added to a descriptor's length before dividing by it, so that sensor noise stays faint."""
_LOWEST_LIMIT = 1020
_OUTSIDE = 32767
"""The distance to a match beyond the frame."""
_LEVELS = 4
_SMALLEST_SIDE = 12
_TOP_RADIUS, _TOP_SWEEPS = 10, 8
_RADIUS, _SWEEPS = 2, 3


def sift_flow(before: Bytes, after: Bytes) -> Floats:
    """(H, W, 2) flow (dx, dy) from `before` to `after`, both (H, W, 3) RGB.

    It finds displacements of up to 94 pixels, and less in frames under 96 pixels on a side.
    """
    if before.shape != after.shape or before.shape[2:] != (3,):
        raise ValueError(f"need two (H, W, 3) frames; got {before.shape}, {after.shape}")
    pyramid = [(dense_sift(before), dense_sift(after))]
    while len(pyramid) < _LEVELS and min(pyramid[-1][0].shape[:2]) >= 2 * _SMALLEST_SIDE:
        source, target = pyramid[-1]
        pyramid.append((cast(Bytes, cv2.pyrDown(source)), cast(Bytes, cv2.pyrDown(target))))

    flow = np.zeros((*pyramid[-1][0].shape[:2], 2), np.int32)
    radius, sweeps = _TOP_RADIUS, _TOP_SWEEPS
    for level, (source, target) in reversed(list(enumerate(pyramid))):
        height, width = source.shape[:2]
        flow = np.ascontiguousarray((2 * flow).repeat(2, 0).repeat(2, 1)[:height, :width])
        # Blurred descriptors differ less, so coarse levels weigh their data more.
        flow = minimise((level + 1) * _data_term(source, target, flow, radius), flow, sweeps)
        radius, sweeps = _RADIUS, _SWEEPS
    return flow.astype(np.float32)


def dense_sift(rgb: Bytes) -> Bytes:
    """(H, W, 128) descriptors: 4 rows × 4 columns of cells × 8 directions, clockwise from +x."""
    image = rgb.astype(np.float32)
    dx = cast(Floats, cv2.Sobel(image, cv2.CV_32F, 1, 0, scale=1 / 8))
    dy = cast(Floats, cv2.Sobel(image, cv2.CV_32F, 0, 1, scale=1 / 8))
    votes = np.zeros((*rgb.shape[:2], 8), np.float32)
    _vote(dx, dy, votes)
    tent = 1 - np.abs(np.arange(1 - _CELL, _CELL, dtype=np.float32)) / _CELL
    cells = cv2.sepFilter2D(votes, -1, tent / _CELL, tent / _CELL)
    lead = 3 * _CELL // 2
    padded = np.pad(cells, [(lead, 3 * _CELL - lead)] * 2 + [(0, 0)], "edge")
    descriptors = np.empty((*rgb.shape[:2], 128), np.uint8)
    _gather(cast(Floats, padded), descriptors)
    return descriptors


@kernel
def _vote(dx: Floats, dy: Floats, votes: Floats) -> None:
    """Share the gradient of each pixel's steepest channel between the two nearest directions."""
    for y, x in np.ndindex(votes.shape[:2]):
        gx = gy = np.float32(0)
        for c in range(3):
            if dx[y, x, c] ** 2 + dy[y, x, c] ** 2 > gx**2 + gy**2:
                gx, gy = dx[y, x, c], dy[y, x, c]
        length = np.sqrt(gx**2 + gy**2)
        direction = np.arctan2(gy, gx) * (4 / np.pi) + 8
        lower = int(direction)
        votes[y, x, lower % 8] = length * (lower + 1 - direction)
        votes[y, x, (lower + 1) % 8] = length * (direction - lower)


@kernel
def _gather(cells: Floats, descriptors: Bytes) -> None:
    values = np.empty(128, np.float32)
    for y, x in np.ndindex(descriptors.shape[:2]):
        for cell in range(16):
            histogram = cells[y + cell // 4 * _CELL, x + cell % 4 * _CELL]
            for k in range(8):
                values[8 * cell + k] = histogram[k]
        energy = np.float32(0)
        for k in range(128):
            energy += values[k] * values[k]
        scale = np.float32(255 / (np.sqrt(energy) + _FAINT))
        for k in range(128):
            descriptors[y, x, k] = np.int32(values[k] * scale)


def _data_term(source: Bytes, target: Bytes, centres: Ints, radius: int) -> Shorts:
    """(H, W, v, u) distances in the window round each centre, truncated at their median."""
    side = 2 * radius + 1
    costs = np.full((*source.shape[:2], side, side), _OUTSIDE, np.int16)
    _distances(source, target, centres, costs)
    sample = costs[::3, ::3]
    # Where most of the frame is flat the median is 0, and would hide the part that is not.
    limit = max(int(np.median(sample[sample != _OUTSIDE])), _LOWEST_LIMIT)
    return costs.clip(max=limit)


@kernel
def _distances(source: Bytes, target: Bytes, centres: Ints, costs: Shorts) -> None:
    height, width, side = costs.shape[:3]
    for y, x in np.ndindex(height, width):
        top, left = y + centres[y, x, 1] - side // 2, x + centres[y, x, 0] - side // 2
        for v in range(max(0, -top), min(side, height - top)):
            for u in range(max(0, -left), min(side, width - left)):
                total = np.int16(0)
                for k in range(128):
                    a, b = source[y, x, k], target[top + v, left + u, k]
                    total = np.int16(total + np.uint8(max(a, b) - min(a, b)))
                costs[y, x, v, u] = total


def minimise(costs: Shorts, centres: Ints, sweeps: int) -> Ints:
    """The (H, W, 2) flow of low energy, given (H, W, v, u) data costs round (H, W, 2) centres.

    A sweep sends messages down the frame in reading order and back up, so that evidence crosses
    the whole frame each time. A node gives its row and its column half of its belief each, as in
    Kolmogorov's tree reweighting: given the whole, the first pixels' guess floods the frame.
    """
    height, width, side = costs.shape[:3]
    inbox = np.zeros((height, width, 2, 4, side), np.int16)
    flow = np.empty_like(centres)
    for step in (1, -1) * sweeps:
        _pass_messages(costs, centres, inbox, step, flow)
    return flow


@kernel
def _pass_messages(costs: Shorts, centres: Ints, inbox: Shorts, step: int, flow: Ints) -> None:
    """Visit the pixels forwards (`step` 1) or backwards (-1), noting each one's best flow.

    `inbox[y, x, layer]` holds the messages from the left, above, the right and below.
    """
    height, width, side = costs.shape[:3]
    radius = side // 2
    behind, ahead = (0, 2) if step > 0 else (2, 0)
    own = np.empty((2, side), np.int32)
    across = np.empty((2, side), np.int32)
    envelope = np.empty(side, np.int32)
    for row, column in np.ndindex(height, width):
        y, x = (row, column) if step > 0 else (height - 1 - row, width - 1 - column)
        for layer in range(2):
            for i in range(side):
                total = LENGTH_COST * abs(centres[y, x, layer] + i - radius)
                for sender in range(4):
                    total += inbox[y, x, layer, sender, i]
                own[layer, i] = total
                across[layer, i] = 1 << 30

        best = 1 << 30
        for v in range(side):
            lowest = 1 << 30
            for u in range(side):
                cost = costs[y, x, v, u]
                across[0, u] = min(across[0, u], cost + own[1, v])
                lowest = min(lowest, cost + own[0, u])
            across[1, v] = lowest
            if lowest + own[1, v] < best:
                best = lowest + own[1, v]
                flow[y, x, 1] = centres[y, x, 1] + v - radius
        for u in range(side):
            if across[0, u] + own[0, u] == best:
                flow[y, x, 0] = centres[y, x, 0] + u - radius

        for axis in range(2):
            to_y, to_x = y + step * axis, x + step * (1 - axis)
            if not (0 <= to_y < height and 0 <= to_x < width):
                continue
            for layer in range(2):
                # The lower envelope of cones of slope α, in two scans (Felzenszwalb, Huttenlocher).
                lowest = level = 1 << 30
                for i in range(side):
                    share = (own[layer, i] + across[layer, i]) // 2
                    belief = share - inbox[y, x, layer, ahead + axis, i]
                    lowest = min(lowest, belief)
                    level = envelope[i] = min(belief, level + SMOOTHNESS)
                for i in range(side - 2, -1, -1):
                    level = envelope[i] = min(envelope[i], level + SMOOTHNESS)
                shift = centres[to_y, to_x, layer] - centres[y, x, layer]
                for i in range(side):
                    nearest = min(max(i + shift, 0), side - 1)
                    message = envelope[nearest] - lowest + SMOOTHNESS * abs(i + shift - nearest)
                    inbox[to_y, to_x, layer, behind + axis, i] = min(message, SMOOTHNESS_LIMIT)
