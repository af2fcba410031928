"""Measures of how ids overlap one annotator's objects or classes in space and time."""

import numpy as np

from segcore._util.arrays import Ints, Longs
from segcore.evaluation.boundaries import harmonic_mean
from segcore.evaluation.pieces import runs


class Overlap:
    """Keeps, for each annotated frame, only the pixel count of each pair of id and truth."""

    def __init__(self, void: int | None) -> None:
        self._void = -1 if void is None else void
        self._frames: list[Longs] = []
        """Each (3, pairs): id, truth, pixels."""

    def add(self, labels: Ints, truth: Ints) -> None:
        starts, lengths = runs(labels, truth)
        self._frames.append(_summed(np.stack([labels.take(starts), truth.take(starts), lengths])))

    def volume_f(self) -> float | None:
        """F of volume precision and recall (Galasso et al., VSB100); None for a single class."""
        ids, classes, pixels = self._known(self._frames)
        sizes = np.bincount(np.unique(classes, return_inverse=True)[1], pixels)
        total = pixels.sum()
        if len(sizes) < 2 or total == len(sizes):
            return None
        precision = (pixels[_largest(ids, pixels)].sum() - sizes.max()) / (total - sizes.max())
        recall = (pixels[_largest(classes, pixels)].sum() - len(sizes)) / (total - len(sizes))
        return harmonic_mean(float(precision), float(recall))

    def object_iou(self) -> float | None:
        """Mean IoU, with each id given to the object that it overlaps most in the whole video."""
        return self._iou(self._frames)

    def pick_iou(self) -> float | None:
        """Mean IoU, with ids given to objects on the first annotated frame alone."""
        return self._iou(self._frames[:1])

    def _iou(self, chosen_on: list[Longs]) -> float | None:
        """Over the objects of the first annotated frame, where 0 is the background."""
        ids, truths, pixels = self._known(chosen_on)
        best = _largest(ids, pixels)
        owners, choices = ids[best], truths[best]
        means = []
        for thing in set(self._frames[0][1].tolist()) - {0, self._void}:
            chosen, ious = owners[choices == thing], []
            for ids, truths, pixels in self._frames:
                ours, theirs = np.isin(ids, chosen), truths == thing
                if union := pixels[ours | theirs].sum():
                    ious.append(pixels[ours & theirs].sum() / union)
            means.append(np.mean(ious))
        return float(np.mean(means)) if means else None

    def _known(self, frames: list[Longs]) -> Longs:
        pairs = np.hstack(frames)
        return _summed(pairs[:, pairs[1] != self._void])


def _summed(pairs: Longs) -> Longs:
    """One column for each distinct id and truth, sorted by both."""
    keys, first, group = np.unique(pairs[0] << 32 | pairs[1], True, True)
    return np.vstack([pairs[:2, first], np.bincount(group, pairs[2], len(keys)).astype(np.int64)])


def _largest(groups: Longs, pixels: Longs) -> Longs:
    """The place of each group's largest count; the earliest, of equals."""
    order = np.lexsort((-pixels, groups))
    return order[np.unique(groups[order], return_index=True)[1]]
