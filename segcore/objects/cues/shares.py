"""How far each supervoxel or region belongs to the object."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Floats, Ints, Mask
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.cues.pixels import EdgeFilter, blurred, weighed
from segcore.objects.cues.window import FrameWindow


def label_means(labels: FrameRegions, values: Floats) -> Floats:
    """(N,) means of (H, W) values."""
    runs = np.add.reduceat(values.ravel(), labels.run_starts)
    return np.asarray(np.bincount(labels.run_places, runs) / labels.area, np.float32)


def per_pixel(labels: FrameRegions, values: Floats, shape: tuple[int, ...]) -> Floats:
    """The (H, W) map of (N,) values."""
    return np.repeat(values[labels.run_places], labels.run_lengths).reshape(shape)


def pooled(scores: Floats, features: Floats, supervoxels: FrameRegions | None = None) -> Floats:
    """Log odds in which each pixel has heard its neighbours of like colour, and its supervoxel."""
    votes, edges = np.tanh(scores / 2), EdgeFilter(features)
    wide = shared = edges(edges(votes, 0.92, 2), 0.92, 2)
    if supervoxels is not None:
        shared = per_pixel(supervoxels, label_means(supervoxels, votes), votes.shape)
    plain = [(0.15, votes), (0.8, blurred(votes, 1.2)), (0.45, blurred(votes, 4))]
    return weighed(0, [*plain, (0.7, edges(votes, 0.8)), (1.25, wide), (0.45, shared)])


@dataclass(frozen=True)
class Shares:
    """From -1, outside the object, to 1. A label that an outline splits lies between."""

    ids: Ints
    """(N,) rising, and never empty."""
    values: Floats

    @classmethod
    def of(cls, labels: FrameRegions, inside: Floats) -> "Shares":
        return cls(labels.ids, 2 * label_means(labels, inside) - 1)

    def lenient(self, labels: FrameRegions) -> "Shares":
        """Given the labels that these are of. One that holds much of the object, however large it
        is, does not count against it."""
        inside = (self.values + 1) * labels.area
        say = np.clip(1 - 3 * inside / (inside.sum() + 1e-6), 0, 1).astype(np.float32)
        return Shares(self.ids, np.where(self.values < 0, say * self.values, self.values))

    @classmethod
    def in_frame(cls, labels: Ints, mask: Mask) -> "Shares":
        """Of a frame's labels, at any size, given its mask."""
        grid = FrameWindow(0, 0, mask.shape[1], mask.shape[0], labels.shape[1], labels.shape[0])
        return cls.of(FrameRegions(labels), grid.cover(mask))

    def at(self, labels: FrameRegions, unknown: Floats | float = 0) -> Floats:
        """(N,) for the labels of another frame."""
        places = np.minimum(np.searchsorted(self.ids, labels.ids), len(self.ids) - 1)
        known = self.ids[places] == labels.ids
        return np.asarray(np.where(known, self.values[places], unknown), np.float32)

    def updated(self, labels: FrameRegions, inside: Floats, rate: float) -> "Shares":
        """A running mean, for the labels of a later frame."""
        now = Shares.of(labels, inside).lenient(labels).values
        before = self.at(labels, now)
        return Shares(labels.ids, before + np.float32(rate) * (now - before))
