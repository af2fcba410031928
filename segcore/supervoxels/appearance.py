"""What each label looks like: a colour mixture and a texton histogram, kept as fading sums."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Mask
from segcore._util.kernels import kernel

_RIM = 0.1  # Weight of a pixel outside its label's core.
WORST_COLOUR = 30.0


@dataclass(frozen=True)
class Models:
    colours: Floats
    """(N, C, 7) for each Gaussian: weight, and weighted sums of Lab and of its squares."""
    textons: Floats
    """(N, T) weights."""

    @classmethod
    def none(cls, components: int, textons: int) -> "Models":
        return cls(np.zeros((0, components, 7), np.float32), np.zeros((0, textons), np.float32))

    def updated(
        self,
        sources: Ints,
        labels: Ints,
        cores: Mask,
        lab: Floats,
        textons: Bytes,
        keep: float,
        noise: float,
    ) -> "Models":
        """Fade the sums by `keep` and add a frame's (H, W) labels.

        `sources` gives each label's number in these models, or -1 for a label that starts afresh.
        """
        old = sources >= 0
        colours = np.zeros((len(sources), *self.colours.shape[1:]), np.float32)
        counts = np.zeros((len(sources), self.textons.shape[1]), np.float32)
        colours[old], counts[old] = (
            keep * self.colours[sources[old]],
            keep * self.textons[sources[old]],
        )
        _add_frame(labels, cores, lab, textons, _gaussians(colours, noise), colours, counts)
        _revive(colours)
        return Models(colours, counts)

    def relit(self, factor: float) -> "Models":
        """The models under light that is brighter by a factor."""
        scales = np.repeat([1, factor, factor**2], [1, 3, 3]).astype(np.float32)
        return Models(self.colours * scales, self.textons)

    def joined(self, others: "Models", count: int) -> "Models":
        """These models, followed by the first `count` of some others."""
        pairs = (self.colours, others.colours), (self.textons, others.textons)
        return Models(*(np.concatenate([own, other[:count]]) for own, other in pairs))

    def gaussians(self, noise: float) -> Floats:
        """(N, C, 7) for eq. 14: the cost at the mean, the mean, and half the precision."""
        return _gaussians(self.colours, noise)

    def surprise(self) -> Floats:
        """(N, T) each texton's negative log likelihood (eq. 15)."""
        floor = 0.02 * self.textons.sum(1, keepdims=True) + 1e-9
        # Measured from the label's commonest texton, so that mixed textures are not handicapped.
        return np.log((self.textons.max(1, keepdims=True) + floor) / (self.textons + floor))  # type: ignore[no-any-return]

    def strayed(self, labels: Ints, lab: Floats, noise: float) -> Floats:
        """χ², 0 to 1, between each label's mixture weights and how its pixels now fall on them.

        Pixels that fit no Gaussian fall in a bin of their own.
        """
        count, components = self.colours.shape[:2]
        now = np.zeros((count, components + 1), np.float32)
        _sort_pixels(labels, lab, _gaussians(self.colours, noise), now)
        before = np.pad(self.colours[..., 0], ((0, 0), (0, 1)))
        p, q = (h / np.maximum(h.sum(1, keepdims=True), 1e-9) for h in (before, now))
        return ((p - q) ** 2 / (p + q + 1e-9)).sum(1) / 2  # type: ignore[no-any-return]


@kernel
def _gaussians(sums: Floats, noise: float) -> Floats:
    gaussians = np.zeros_like(sums)
    for label in range(len(sums)):
        total = sums[label, :, 0].sum()
        for k in range(sums.shape[1]):
            weight, volume = sums[label, k, 0], 1.0
            if weight < 1e-6:
                gaussians[label, k, 0] = WORST_COLOUR
                continue
            for c in range(3):
                mean = sums[label, k, 1 + c] / weight
                variance = max(sums[label, k, 4 + c] / weight - mean * mean, 0) + noise * noise
                gaussians[label, k, 1 + c], gaussians[label, k, 4 + c] = mean, 0.5 / variance
                volume *= variance / (noise * noise)
            gaussians[label, k, 0] = np.log(np.sqrt(volume) * total / weight)
    return gaussians


@kernel
def _best_gaussian(
    gaussians: Floats, label: np.integer, light: float, a: float, b: float
) -> tuple[int, float]:
    best, least = np.uint32(0), np.float32(np.inf)
    i = np.uint32(label)
    for k in range(gaussians.shape[1]):
        p, q, r = light - gaussians[i, k, 1], a - gaussians[i, k, 2], b - gaussians[i, k, 3]
        cost = gaussians[i, k, 0] + p * p * gaussians[i, k, 4]
        cost += q * q * gaussians[i, k, 5] + r * r * gaussians[i, k, 6]
        best = np.uint32(k) if cost < least else best
        least = min(least, cost)
    return best, least  # type: ignore[return-value]


@kernel
def _add_frame(
    labels: Ints,
    cores: Mask,
    lab: Floats,
    textons: Bytes,
    gaussians: Floats,
    colours: Floats,
    counts: Floats,
) -> None:
    for y in range(labels.shape[0]):
        for x in range(y % 2, labels.shape[1], 2):
            label, weight = np.uint32(labels[y, x]), np.float32(_RIM + (1 - _RIM) * cores[y, x])
            k, _ = _best_gaussian(gaussians, label, lab[y, x, 0], lab[y, x, 1], lab[y, x, 2])
            colours[label, k, 0] += weight
            for c in range(3):
                colours[label, k, 1 + c] += weight * lab[y, x, c]
                colours[label, k, 4 + c] += weight * lab[y, x, c] * lab[y, x, c]
            counts[label, textons[y, x]] += weight


@kernel
def _revive(colours: Floats) -> None:
    """Replace a Gaussian that explains next to nothing by one half of the heaviest."""
    for sums in colours:
        idle, heavy = sums[:, 0].argmin(), sums[:, 0].argmax()
        weight = sums[heavy, 0]
        if sums[idle, 0] >= 0.03 * weight:
            continue
        widest, variance = 0, 0.0
        for c in range(3):
            spread = sums[heavy, 4 + c] / weight - (sums[heavy, 1 + c] / weight) ** 2
            if spread > variance:
                widest, variance = c, spread
        mean = sums[heavy, 1 + widest] / weight
        for c in range(7):
            sums[idle, c] = sums[heavy, c] = sums[heavy, c] / 2
        for k, side in ((idle, -0.7), (heavy, 0.7)):
            moved = mean + side * np.sqrt(variance)
            sums[k, 1 + widest] = moved * weight / 2
            sums[k, 4 + widest] = (moved * moved + 0.51 * variance) * weight / 2


@kernel
def _sort_pixels(labels: Ints, lab: Floats, gaussians: Floats, counts: Floats) -> None:
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label < len(gaussians):
                k, cost = _best_gaussian(gaussians, label, lab[y, x, 0], lab[y, x, 1], lab[y, x, 2])
                fits = cost - gaussians[label, k, 0] < 6  # 99% of a Gaussian's own pixels do.
                counts[label, k if fits else gaussians.shape[1]] += 1
