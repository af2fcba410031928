"""Label priors by probabilistic motion diffusion (eq. 5 to 11).

Samples of each label, from each of the last few frames, ride along with its motion. Each spreads
a Gaussian round where it lands, and a pixel's candidates are the labels that reach it most.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from segcore._util.arrays import Floats, Ints, Mask
from segcore._util.kernels import kernel
from segcore.params.regions import Diffusion

CANDIDATES = 4

_X, _Y, _COLOUR, _WEIGHT, _AGE, _COLUMNS = 0, 1, 2, 5, 6, 7
_RIM = 0.15  # Weight of a sample outside its core. It is the prior's floor, away from the core.
_LEAST_ERROR = 2.0  # Eq. 11 would divide by zero on a repeated frame.
_WIDTHS, _TURNS, _PHASES = 5, 4, 3  # Steps in which Gaussians are tabulated.
_FAINT = 0.01  # Density under which a label is no candidate. A core's is about 0.25.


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


def diffuse(
    samples: Samples,
    motions: Floats,
    against_scene: Floats,
    coherence: Floats,
    lab: Floats,
    params: Diffusion,
) -> tuple[Samples, Ints, Floats]:
    """Move samples by their labels' (N, 2) motions into the (H, W, 3) Lab frame, and spread them.

    `coherence` is that of the flow, at half size. `against_scene` is each label's motion less
    the camera's. Returns the moved samples, (H, W, K) candidate labels with the likeliest first
    and -1 for none, and their unnormalised densities.
    """
    stamps, radii = _stamps(params.spread, params.coherence, params.stretch)
    turn = np.rint(np.arctan2(against_scene[:, 1], against_scene[:, 0]) / np.pi * _TURNS) % _TURNS
    speed = np.minimum(np.hypot(*against_scene.T) // 2, 2) * (params.stretch > 0)
    shapes = np.where(speed > 0, 1 + (speed - 1) * _TURNS + turn, 0).astype(np.int32)
    rows = samples.rows.copy()
    widths, errors = _move(samples.labels, rows, motions, coherence, lab, params.frames)
    trust = np.where(errors[..., 1] > 0, 1 / (_rms(errors) + _LEAST_ERROR), 0)
    trust = (trust / np.maximum(trust.sum(1, keepdims=True), 1e-9)).astype(np.float32)
    candidates = np.full((*lab.shape[:2], CANDIDATES), -1, np.int32)
    densities = np.zeros(candidates.shape, np.float32)
    _spread(samples.labels, rows, trust, widths, shapes, stamps, radii, candidates, densities)
    if params.propagation == "hard":
        _bind(samples.labels, rows, candidates)
    return Samples(samples.labels, rows), candidates, densities


def _rms(errors: Floats) -> Floats:
    return np.sqrt(errors[..., 0] / np.maximum(errors[..., 1], 1))


@cache
def _stamps(spread: float, narrowing: float, stretch: float) -> tuple[Floats, Ints]:
    """Gaussians by shape, width and sub-pixel position, each in the corner of its table."""
    sigmas = np.maximum(spread * np.exp(-narrowing * np.linspace(0, 1, _WIDTHS)), 0.8)
    shapes = [(0.0, 0.0)] + [
        (stretch * speed, np.pi * turn / _TURNS) for speed in (3, 6) for turn in range(_TURNS)
    ] * (stretch > 0)
    radii = np.array([np.rint(2.4 * (sigmas + extra)) for extra, _ in shapes], np.int32)
    side = 2 * int(radii.max()) + 1
    stamps = np.zeros((*radii.shape, _PHASES, _PHASES, side, -(-side // 8) * 8), np.float32)
    offsets = (np.arange(_PHASES) + 0.5) / _PHASES - 0.5
    for (shape, width), radius in np.ndenumerate(radii):
        (extra, angle), sigma = shapes[shape], sigmas[width]
        steps = np.arange(-radius, radius + 1) - offsets[:, None]
        dy, dx = steps[:, None, :, None], steps[None, :, None, :]
        along = (dx * np.cos(angle) + dy * np.sin(angle)) / (sigma + extra)
        across = (dy * np.cos(angle) - dx * np.sin(angle)) / sigma
        gaussian = np.exp(-(along**2 + across**2) / 2) / (2 * np.pi * sigma * (sigma + extra))
        stamps[shape, width, :, :, : 2 * radius + 1, : 2 * radius + 1] = gaussian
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
    candidates: Ints,
    densities: Floats,
) -> None:
    height, width = candidates.shape[:2]
    first, following = np.full(len(trust), -1, np.int32), np.empty(len(owners), np.int32)
    for i in range(len(owners)):
        if widths[i] >= 0:
            following[i], first[owners[i]] = first[owners[i]], i
    side, span = stamps.shape[4:]
    pad, stride = side // 2, width + side + span
    canvas = np.zeros((height + side) * stride, np.float32)
    table = stamps.reshape(-1)
    for label in range(len(trust)):
        top, bottom, left, right = height, -1, width, -1
        i = first[label]
        while i >= 0:
            u, v = rows[i, _X] + 0.5, rows[i, _Y] + 0.5
            x, y, radius = int(u), int(v), radii[shapes[label], widths[i]]
            stamp = (shapes[label] * _WIDTHS + widths[i]) * _PHASES + int((v - y) * _PHASES)
            stamp = (stamp * _PHASES + int((u - x) * _PHASES)) * side * span
            weight = rows[i, _WEIGHT] * trust[label, int(rows[i, _AGE])]
            corner = (y + pad - radius) * stride + x + pad - radius
            for start in range(0, 2 * radius + 1, 8):
                target, source = np.uint64(corner + start), np.uint64(stamp + start)
                for _ in range(2 * radius + 1):
                    _add_eight(canvas, target, table, source, weight)
                    target, source = target + np.uint64(stride), source + np.uint64(span)
            top, bottom = min(top, y - radius), max(bottom, y + radius)
            left, right = min(left, x - radius), max(right, x + radius)
            i = following[i]
        for y in range(max(top, 0), min(bottom + 1, height)):
            for x in range(max(left, 0), min(right + 1, width)):
                v, u = np.uint64(y), np.uint64(x)
                density = canvas[np.uint64((y + pad) * stride + x + pad)]
                if density > _FAINT and density > densities[v, u, CANDIDATES - 1]:
                    k = CANDIDATES - 1
                    while k and densities[v, u, k - 1] < density:
                        densities[v, u, k] = densities[v, u, k - 1]
                        candidates[v, u, k] = candidates[v, u, k - 1]
                        k -= 1
                    densities[v, u, k], candidates[v, u, k] = density, label
        for y in range(top + pad, bottom + pad + 1):
            for place in range(
                np.uint64(y * stride + left + pad), np.uint64(y * stride + right + pad + 1)
            ):
                canvas[place] = 0


@kernel
def _add_eight(
    target: Floats, at: np.uint64, source: Floats, start: np.uint64, weight: float
) -> None:
    # All loads come before the stores, so that the compiler may make each a single instruction.
    def added(k: int) -> Any:
        return target[at + np.uint64(k)] + weight * source[start + np.uint64(k)]

    sums = added(0), added(1), added(2), added(3), added(4), added(5), added(6), added(7)
    for k in range(8):
        target[at + np.uint64(k)] = sums[k]


@kernel
def _bind(owners: Ints, rows: Floats, candidates: Ints) -> None:
    for i in range(len(owners)):
        if rows[i, _AGE] == 0 and rows[i, _WEIGHT] == 1:
            x, y = int(rows[i, _X] + 0.5), int(rows[i, _Y] + 0.5)
            candidates[y : y + 2, x : x + 2] = -1
            candidates[y : y + 2, x : x + 2, 0] = owners[i]
