"""Space-time smoothing of labels (section IV-E), along each supervoxel's motion."""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Mask
from segcore._util.kernels import kernel
from segcore._util.pieces import Runs
from segcore.params.regions import Finishing
from segcore.refine.slices import Slice, numbered, palette
from segcore.refine.vote import NARROW, Voters, elect

_REACH = 2.2  # Of the votes in a pixel's own frame.
_FORESIGHT = 0.25  # The next frame's say, against the last one's.
_APART = 0.7  # Pixels a frame by which two regions' motions differ where that say is halved.


def smooth(
    before: Slice | None, now: Slice, after: Slice | None, params: Finishing, affinity: float
) -> Runs:
    """Revise a frame's regions by the vote of `elect`, in rounds that each move outlines a pixel.

    `before` is the frame before as it came out of this, so that an outline stays where it was
    unless the picture or the supervoxels insist.
    """
    # At the ends of a shot, the frame stands in for its missing neighbour, with no weight.
    frames = now, before or now, after or now
    weights = np.array([bool(before), _FORESIGHT * bool(after)]) * params.steadiness
    ids, (given, *others) = numbered(*(frame.regions for frame in frames))
    colours, areas = palette(given, now.rgb, len(ids))
    shifts = np.stack([0 * now.motions, -now.arrivals * bool(before), now.motions * bool(after)])
    drifts = _mean_motions(given, now.supervoxels, shifts[2] - shifts[1], len(ids)) / np.float32(
        2 * _APART
    )
    labels, spared = given, areas < params.least_smoothed * given.size
    for _ in range(params.smoothing):
        maps = labels, others[0], others[1]
        pixels, places = _disputed(maps, given, now.supervoxels, shifts, weights, drifts, spared)
        voters = (
            Voters(own, frame.rgb, np.ascontiguousarray(place), NARROW if turn else _REACH)
            for turn, (own, frame, place) in enumerate(zip(maps, frames, places, strict=True))
        )
        labels = labels.copy()
        elect(now.rgb, pixels, tuple(voters), colours, params.smooth_tolerance, affinity, labels)
    runs = Runs.of(labels)
    return Runs(ids[runs.values], runs.lengths, runs.width)


@kernel
def _mean_motions(labels: Ints, supervoxels: Ints, motions: Floats, count: int) -> Floats:
    sums, areas = np.zeros((count + 1, 2), np.float32), np.full((count + 1, 1), 1e-6, np.float32)
    for y in range(0, labels.shape[0], 2):
        for x in range(y // 2 % 2, labels.shape[1], 2):
            areas[labels[y, x], 0] += 1
            for c in range(2):
                sums[labels[y, x], c] += motions[supervoxels[y, x], c]
    return sums / areas


@kernel
def _disputed(
    maps: tuple[Ints, Ints, Ints],
    given: Ints,
    supervoxels: Ints,
    shifts: Floats,
    weights: Doubles,
    drifts: Floats,
    spared: Mask,
) -> tuple[Ints, Floats]:
    """The pixels that have another region beside them in space or time, and their `Voters.places`.

    Another frame has little say where its region moves unlike the `given` one. It would leave a
    moving thing's id behind on ground of the same colour.
    """
    labels, (height, width) = maps[0], given.shape
    steps = np.rint(shifts).astype(np.int32)
    pixels, differs, count = np.empty(given.size + 1, np.int32), np.empty(width, np.int32), 0

    def met(t: int, y: int, x: int) -> int:
        label = np.uint32(supervoxels[y, x])
        v = np.uint32(min(max(y + steps[t, label, 1], 0), height - 1))
        return maps[t][v, np.uint32(min(max(x + steps[t, label, 0], 0), width - 1))]  # type: ignore[no-any-return]

    for y in range(height):
        row, above, below = labels[y], labels[max(y - 1, 0)], labels[min(y + 1, height - 1)]
        for x in range(width):
            differs[x] = (row[x] ^ above[x]) | (row[x] ^ below[x])
        for x in range(width - 1):
            differs[x] |= row[x] ^ row[x + 1]
        for x in range(width - 1):
            differs[x + 1] |= row[x] ^ row[x + 1]
        for x in range(width):
            pixels[np.uint32(count)] = y * width + x
            changes = differs[x] | (met(1, y, x) ^ row[x])
            count += (changes != 0) & (not spared[np.uint32(row[x])])
    places = np.empty((3, 3, count), np.float32)
    for i in range(count):
        y = np.uint32(pixels[i]) // np.uint32(width)
        x = np.uint32(pixels[i] - y * width)
        label, own = np.uint32(supervoxels[y, x]), np.uint32(given[y, x])
        places[0, 0, i], places[0, 1, i], places[0, 2, i] = x, y, 1
        for t, other in ((1, met(1, y, x)), (2, met(2, y, x))):
            dx, dy = drifts[other, 0] - drifts[own, 0], drifts[other, 1] - drifts[own, 1]
            places[t, 0, i], places[t, 1, i] = x + shifts[t, label, 0], y + shifts[t, label, 1]
            places[t, 2, i] = weights[t - 1] / (np.float32(1) + dx * dx + dy * dy)
    return pixels[:count], places
