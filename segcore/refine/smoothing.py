"""Space-time smoothing of labels (section IV-E), along each supervoxel's motion."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints
from segcore._util.kernels import kernel
from segcore.params.regions import Finishing
from segcore.refine.slices import Numbered, Slice
from segcore.refine.vote import NARROW, Voters, elect

_REACH = 2.2  # Of the votes in a pixel's own frame.
_FORESIGHT = 0.25  # The next frame's say, against the last one's.
_APART = 0.7  # Pixels a frame by which two regions' motions differ where that say is halved.
_BESIDE = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def smooth(
    given: Numbered,
    frames: tuple[Slice | None, Slice, Slice | None],
    params: Finishing,
    affinity: float,
) -> Ints:
    """Revise the `given` labels of the middle frame by the vote of `elect`.

    Each round may move an outline by a pixel. The frame before is as it came out of this, so an
    outline stays where it was unless the picture or the supervoxels insist.
    """
    before, now, after = frames
    # At the ends of a shot, the frame stands in for its missing neighbour, with no weight.
    neighbours, present = (before or now, after or now), np.array([bool(before), bool(after)])
    others = given.of_other(neighbours[0].regions), given.of_other(neighbours[1].regions)
    weights = present * [1, _FORESIGHT] * params.steadiness
    shifts = np.stack([-now.arrivals, now.motions]) * present[:, None, None]
    velocities = (shifts[1] - shifts[0]) / np.float32(max(present.sum(), 1) * _APART)
    velocities = _means(given.labels, now.supervoxels, velocities, len(given.palette))
    labels, steps = given.labels, np.rint(shifts).astype(np.int32)
    disputed = _disputed(labels, others[0], now.supervoxels, steps[0])
    for _ in range(params.smoothing):
        pixels = np.flatnonzero(disputed.view(np.bool_)).astype(np.int32)
        if params.least_smoothed:
            pixels = pixels[given.areas[labels.take(pixels)] >= params.least_smoothed * labels.size]
        places = _places(pixels, given.labels, others, now.supervoxels, shifts, weights, velocities)
        voters = (
            Voters(labels, now.rgb, places[0], _REACH),
            Voters(others[0], neighbours[0].rgb, places[1], NARROW),
            Voters(others[1], neighbours[1].rgb, places[2], NARROW),
        )
        earlier, labels = labels, labels.copy()
        elect(now.rgb, pixels, voters, given.palette, params.smooth_tolerance, affinity, labels)
        # Only beside a change can the next round's vote differ from this one's.
        disputed = np.asarray(cv2.dilate((labels != earlier).view(np.uint8), _BESIDE), np.uint8)
    return labels


@kernel
def _means(labels: Ints, supervoxels: Ints, motions: Floats, count: int) -> Floats:
    sums, areas = np.zeros((count, 2), np.float32), np.full((count, 1), 1e-6, np.float32)
    for y in range(0, labels.shape[0], 2):
        for x in range(y // 2 % 2, labels.shape[1], 2):
            label = np.uint32(labels[y, x])
            areas[label, 0] += np.float32(1)
            for c in range(2):
                sums[label, c] += motions[np.uint32(supervoxels[y, x]), c]
    return sums / areas


@kernel
def _clamped(labels: Ints, y: int, x: int) -> int:
    v = np.uint32(min(max(y, 0), labels.shape[0] - 1))
    return labels[v, np.uint32(min(max(x, 0), labels.shape[1] - 1))]  # type: ignore[no-any-return]


@kernel
def _disputed(labels: Ints, before: Ints, supervoxels: Ints, steps: Ints) -> Bytes:
    """1 where a pixel has another region beside it, or had another in the frame before."""
    height, width = labels.shape
    disputed = np.empty((height, width), np.uint8)
    for y in range(height):
        row, above, below = labels[y], labels[max(y - 1, 0)], labels[min(y + 1, height - 1)]
        marks = disputed[y]
        for x in range(width):
            label = np.uint32(supervoxels[y, x])
            marks[x] = _clamped(before, y + steps[label, 1], x + steps[label, 0]) != row[x]
        for x in range(width):
            marks[x] |= (row[x] != above[x]) | (row[x] != below[x])
        for x in range(width - 1):
            marks[x] |= row[x] != row[x + 1]
        for x in range(width - 1):
            marks[x + 1] |= row[x] != row[x + 1]
    return disputed


@kernel
def _places(
    pixels: Ints,
    given: Ints,
    others: tuple[Ints, Ints],
    supervoxels: Ints,
    shifts: Floats,
    weights: Doubles,
    velocities: Floats,
) -> Floats:
    """`Voters.places` in the frame itself, the one before and the one after.

    Another frame has little say where its region moves unlike the `given` one. It would leave a
    moving thing's id behind on ground of the same colour.
    """
    places, (before, after) = np.empty((3, 3, len(pixels)), np.float32), others
    for i in range(len(pixels)):
        y = np.uint32(pixels[i]) // np.uint32(given.shape[1])
        x = np.uint32(pixels[i] - y * given.shape[1])
        label, own = np.uint32(supervoxels[y, x]), np.uint32(given[y, x])
        places[0, 0, i], places[0, 1, i], places[0, 2, i] = x, y, 1
        for t in range(2):
            u, v = np.float32(x) + shifts[t, label, 0], np.float32(y) + shifts[t, label, 1]
            row, column = int(v + np.float32(0.5)), int(u + np.float32(0.5))
            other = np.uint32(_clamped(after, row, column) if t else _clamped(before, row, column))
            dx, dy = (
                velocities[other, 0] - velocities[own, 0],
                velocities[other, 1] - velocities[own, 1],
            )
            places[t + 1, 0, i], places[t + 1, 1, i] = u, v
            places[t + 1, 2, i] = np.float32(weights[t]) / (np.float32(1) + dx * dx + dy * dy)
    return places
