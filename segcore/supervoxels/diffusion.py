"""Label priors by probabilistic motion diffusion (eq. 5 to 11).

Samples of each label, from each of the last few frames, ride along with its motion. Each spreads
a Gaussian round where it lands, and a pixel may take only the labels that reach it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from segcore._util.arrays import Floats, Ints, Mask
from segcore._util.kernels import kernel
from segcore._util.lanes import LANES, bits, load, store
from segcore.params.regions import Diffusion

FAINT = 0.01
"""Density under which a label is no candidate."""
CORE = 0.25
"""The density inside a label."""

_X, _Y, _COLOUR, _WEIGHT, _AGE, _COLUMNS = 0, 1, 2, 5, 6, 7
_RIM = 0.15  # Weight of a sample outside its core. It is the prior's floor, away from the core.
_LEAST_ERROR = 2.0  # Eq. 11 would divide by zero on a repeated frame.
_WIDTHS, _TURNS, _PHASES = 5, 4, 3  # Steps in which Gaussians are tabulated.


@dataclass(frozen=True)
class Samples:
    labels: Ints
    """(S,)"""
    rows: Floats
    """(S, 7): x, y, the Lab colour where it was taken, weight, and age in frames."""

    @classmethod
    def none(cls) -> "Samples":
        return cls(np.empty(0, np.int32), np.empty((0, _COLUMNS), np.float32))

    def renewed(
        self, heirs: Ints, labels: Ints, cores: Mask, lab: Floats, frames: int
    ) -> "Samples":
        """Add samples of a new (H, W) frame, and drop those that are spent.

        `heirs` gives each old label's number in the new frame, or -1.
        """
        return Samples(*_renew(self.labels, self.rows, heirs, labels, cores, lab, frames))


@dataclass(frozen=True)
class Prior:
    """Each label's unnormalised density, in strips of `LANES` pixels along a row."""

    strips: Ints
    """(T, 3) the label, the row and the first column, which lie inside the frame."""
    densities: Floats
    """(T, LANES)"""
    bound: Ints
    """(B, 3) likewise, the corners of 2×2 pixels that hard propagation binds to a label."""

    def with_labels(self, labels: Ints, mask: Mask) -> "Prior":
        """Also offer the pixels in an (H, W) mask the labels that they have there."""
        y, x = np.nonzero(mask)
        starts = np.column_stack([labels[mask], y, x - x % LANES]).astype(np.int32)
        strips, strip_of = np.unique(starts, axis=0, return_inverse=True)
        densities = np.zeros((len(strips), LANES), np.float32)
        densities[strip_of, x % LANES] = CORE
        return Prior(
            np.vstack([self.strips, strips]), np.vstack([self.densities, densities]), self.bound
        )


def diffuse(
    samples: Samples,
    motions: Floats,
    against_scene: Floats,
    coherence: Floats,
    lab: Floats,
    params: Diffusion,
) -> tuple[Samples, Prior]:
    """Move samples by their labels' (N, 2) motions into the (H, W, 3) Lab frame, and spread them.

    `coherence` is that of the flow, at half size. `against_scene` is each label's motion less
    the camera's. Returns the moved samples and their prior.
    """
    stamps, radii = _stamps(params.spread, params.coherence, params.stretch)
    shapes = np.zeros(len(motions), np.int32)
    if params.stretch:
        turn = np.rint(np.arctan2(*against_scene.T[::-1]) / np.pi * _TURNS) % _TURNS
        speed = np.minimum(np.hypot(*against_scene.T) // 2, 2)
        shapes[:] = np.where(speed > 0, 1 + (speed - 1) * _TURNS + turn, 0)
    rows = samples.rows.copy()
    widths, errors = _move(samples.labels, rows, motions, coherence, lab, params.frames)
    trust = np.where(errors[..., 1] > 0, 1 / (_rms(errors) + _LEAST_ERROR), 0)
    trust = (trust / np.maximum(trust.sum(1, keepdims=True), 1e-9)).astype(np.float32)
    spread = _spread(samples.labels, rows, trust, widths, shapes, stamps, radii, *lab.shape[:2])
    bound = np.empty((0, 3), np.int32)
    if params.propagation == "hard":
        cores = (rows[:, _AGE] == 0) & (rows[:, _WEIGHT] == 1)
        corners = (rows[cores][:, [_Y, _X]] + 0.5).astype(np.int32)
        bound = np.column_stack([samples.labels[cores], corners])
    return Samples(samples.labels, rows), Prior(*spread, bound)


def _rms(errors: Floats) -> Floats:
    return np.sqrt(errors[..., 0] / np.maximum(errors[..., 1], 1))


@cache
def _stamps(spread: float, narrowing: float, stretch: float) -> tuple[Floats, Ints]:
    """Gaussians by shape, width and sub-pixel position, each after `LANES` columns of zeros."""
    sigmas = np.maximum(spread * np.exp(-narrowing * np.linspace(0, 1, _WIDTHS)), 0.8)
    shapes = [(0.0, 0.0)] + [
        (stretch * speed, np.pi * turn / _TURNS) for speed in (3, 6) for turn in range(_TURNS)
    ] * (stretch > 0)
    radii = np.array([np.rint(2.4 * (sigmas + extra)) for extra, _ in shapes], np.int32)
    side = 2 * int(radii.max()) + 1
    stamps = np.zeros((*radii.shape, _PHASES, _PHASES, side, side + 2 * LANES), np.float32)
    offsets = (np.arange(_PHASES) + 0.5) / _PHASES - 0.5
    for (shape, width), radius in np.ndenumerate(radii):
        (extra, angle), sigma = shapes[shape], sigmas[width]
        steps = np.arange(-radius, radius + 1) - offsets[:, None]
        dy, dx = steps[:, None, :, None], steps[None, :, None, :]
        along = (dx * np.cos(angle) + dy * np.sin(angle)) / (sigma + extra)
        across = (dy * np.cos(angle) - dx * np.sin(angle)) / sigma
        gaussian = np.exp(-(along**2 + across**2) / 2) / (2 * np.pi * sigma * (sigma + extra))
        stamps[shape, width, :, :, : 2 * radius + 1, LANES : LANES + 2 * radius + 1] = gaussian
    return stamps, radii


@kernel
def _renew(
    owners: Ints, rows: Floats, heirs: Ints, labels: Ints, cores: Mask, lab: Floats, frames: int
) -> tuple[Ints, Floats]:
    height, width = labels.shape
    most = len(owners) + (height + 1) * (width + 1) // 4 + height + width
    kept_owners, kept = np.empty(most, np.int32), np.empty((most, _COLUMNS), np.float32)
    count = 0
    for i in range(len(owners)):
        if heirs[owners[i]] >= 0 and rows[i, _AGE] + 1 < frames and rows[i, _WEIGHT] == 1:
            kept_owners[count] = heirs[owners[i]]
            for c in range(_COLUMNS):
                kept[count, c] = rows[i, c]
            kept[count, _AGE] += 1
            count += 1
    for y in range(0, height, 2):
        for x in range(min(y // 2 % 2, width - 1), width, 2):
            kept_owners[count], kept[count, _X], kept[count, _Y] = labels[y, x], x, y
            for c in range(3):
                kept[count, _COLOUR + c] = lab[y, x, c]
            kept[count, _WEIGHT], kept[count, _AGE] = 1 if cores[y, x] else _RIM, 0
            count += 1
    return kept_owners[:count], kept[:count]


@kernel
def _move(
    owners: Ints, rows: Floats, motions: Floats, coherence: Floats, lab: Floats, frames: int
) -> tuple[Ints, Floats]:
    """Returns each sample's width (-1 if it left the frame) and eq. 11's sums by label and age."""
    height, width = lab.shape[:2]
    widths = np.full(len(owners), -1, np.int32)
    errors = np.zeros((len(motions), frames, 2), np.float32)
    for i in range(len(owners)):
        label, age = owners[i], int(rows[i, _AGE])
        steady = coherence[int(rows[i, _Y] + 0.5) // 2, int(rows[i, _X] + 0.5) // 2]
        rows[i, _X] += motions[label, 0]
        rows[i, _Y] += motions[label, 1]
        if not (-0.49 < rows[i, _X] < width - 0.51 and -0.49 < rows[i, _Y] < height - 0.51):
            rows[i, _WEIGHT] = 0
            continue
        x, y = int(rows[i, _X] + 0.5), int(rows[i, _Y] + 0.5)
        widths[i] = int(steady * (_WIDTHS - 1) + 0.5)
        for c in range(3):
            errors[label, age, 0] += (lab[y, x, c] - rows[i, _COLOUR + c]) ** 2
        errors[label, age, 1] += 1
    return widths, errors


@kernel
def _spread(
    owners: Ints,
    rows: Floats,
    trust: Floats,
    widths: Ints,
    shapes: Ints,
    stamps: Floats,
    radii: Ints,
    height: int,
    width: int,
) -> tuple[Ints, Floats]:
    first, following = np.full(len(trust), -1, np.int32), np.empty(len(owners), np.int32)
    boxes = np.empty((len(trust), 4), np.int32)  # Top, left, bottom and right, the last two beyond.
    boxes[:, :2], boxes[:, 2:] = height + width, 0
    for i in range(len(owners)):
        if widths[i] >= 0:
            own = np.uint32(owners[i])
            following[i], first[own] = first[own], i
            x, y = int(rows[i, _X] + np.float32(0.5)), int(rows[i, _Y] + np.float32(0.5))
            radius = radii[np.uint32(shapes[own]), np.uint32(widths[i])]
            boxes[own, 0] = min(boxes[own, 0], max(y - radius, 0))
            boxes[own, 1] = min(boxes[own, 1], max(x - radius, 0))
            boxes[own, 2] = max(boxes[own, 2], min(y + radius + 1, height))
            boxes[own, 3] = max(boxes[own, 3], min(x + radius + 1, width))
    most = 1
    for label in range(len(trust)):
        across = (boxes[label, 3] - boxes[label, 1] + LANES - 1) // LANES
        most += (first[label] >= 0) * (boxes[label, 2] - boxes[label, 0]) * across
    strips, densities = np.empty((most, 3), np.int32), np.empty((most, LANES), np.float32)
    # A label's box is drawn in columns of strips, so that no two of its stores partly overlap.
    canvas = np.zeros((width // LANES + 1) * height * LANES, np.float32)
    side, span = stamps.shape[4:]
    count = 0
    for label in range(len(trust)):
        top, left, bottom, right = (
            boxes[label, 0],
            boxes[label, 1],
            boxes[label, 2],
            boxes[label, 3],
        )
        i = first[label]
        if i < 0:
            continue
        while i >= 0:
            u, v = rows[i, _X] + np.float32(0.5), rows[i, _Y] + np.float32(0.5)
            x, y, radius = int(u), int(v), radii[shapes[label], widths[i]]
            stamp = (shapes[label] * _WIDTHS + widths[i]) * _PHASES + int((v - y) * _PHASES)
            stamp = (stamp * _PHASES + int((u - x) * _PHASES)) * side - (y - radius)
            weight = rows[i, _WEIGHT] * trust[label, int(rows[i, _AGE])]
            start, end = max(x - radius, left) - left, min(x + radius, right - 1) - left
            for column in range(start // LANES, end // LANES + 1):
                source = stamp * span + LANES + left + column * LANES - (x - radius)
                target = column * (bottom - top) - top
                for row in range(max(y - radius, top), min(y + radius + 1, bottom)):
                    at = (target + row) * LANES
                    store(canvas, at, load(canvas, at) + weight * load(stamps, source + row * span))
            i = following[i]
        at = 0
        for x in range(left, right, LANES):
            for y in range(top, bottom):
                density = load(canvas, at)
                store(canvas, at, 0)
                store(densities, count * LANES, density)
                strips[count, 0], strips[count, 1], strips[count, 2] = label, y, x
                count += bits(density > FAINT) != 0
                at += LANES
    return strips[:count], densities[:count]
