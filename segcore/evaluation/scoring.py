"""Every figure of one or several label videos, in one pass that holds two frames of each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from statistics import fmean

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore.evaluation.boundaries import BoundaryCounts, compare_labels
from segcore.evaluation.overlap import Overlap
from segcore.evaluation.pieces import count_pieces, runs
from segcore.evaluation.steadiness import ColourError, Reference, changed_pixels, references
from segcore.evaluation.truth import Truth


@dataclass(frozen=True)
class Scores:
    """docs/evaluation.md defines the figures. One that the input cannot give is None."""

    figures: dict[str, float | None]
    boundaries: dict[int, BoundaryCounts]
    """For each frame whose boundaries were matched."""

    @property
    def berkeley(self) -> BoundaryCounts:
        """The counts of all those frames together."""
        return sum(self.boundaries.values(), BoundaryCounts())


def score(
    videos: Sequence[Iterable[Ints]],
    truth: Truth,
    frames: Iterable[Bytes] | None = None,
    *,
    every_boundary: bool = True,
) -> list[Scores]:
    """Score (H, W) label videos of the same RGB `frames`, whose reference motion they share.

    `boundary_f` samples eight to fifteen annotated frames; `every_boundary` matches the rest too.
    """
    annotated = truth.frames
    sampled = annotated[:: max(1, len(annotated) // 8)]
    outlined = set(annotated if every_boundary else sampled)
    tallies = [_Tally(truth.void) for _ in videos]
    steps = zip(*videos, strict=True)
    paired = zip(
        steps, repeat(None) if frames is None else references(frames), strict=frames is not None
    )
    count = 0
    for index, (step, reference) in enumerate(paired):
        truths = truth.read(index)
        for tally, labels in zip(tallies, step, strict=True):
            tally.add(index, labels, reference)
            if truths:
                tally.compare(index, labels, truths, index in outlined)
        count += 1
    if count <= annotated[-1]:
        raise ValueError(f"the truth has frame {annotated[-1]}, but the labels end after {count}")
    return [tally.scores(sampled) for tally in tallies]


class _Tally:
    def __init__(self, void: int | None) -> None:
        self.void = void
        self.frames = 0
        self.count_pieces = np.zeros(3)
        self.ids: set[int] = set()
        self.before: Ints | None = None
        self.changed = self.tracked = 0
        self.colour: ColourError | None = None
        self.overlaps: dict[int, Overlap] = defaultdict(lambda: Overlap(void))
        self.boundaries: dict[int, BoundaryCounts] = {}

    def add(self, index: int, labels: Ints, reference: Reference | None) -> None:
        self.frames += 1
        self.count_pieces += count_pieces(labels)
        self.ids.update(labels.take(runs(labels)[0]).tolist())
        if reference is None:
            return
        if labels.shape != reference.rgb.shape[:2]:
            raise ValueError(f"labels are {labels.shape}, but frames are {reference.rgb.shape}")
        if self.before is not None:
            self.changed += changed_pixels(self.before, labels, reference)
            self.tracked += len(reference.places)
        self.before = labels
        if index % 2 == 0:
            self.colour = self.colour or ColourError()
            self.colour.add(labels, reference.rgb)

    def compare(self, index: int, labels: Ints, truths: dict[int, Ints], outlined: bool) -> None:
        labels = _enlarged(labels, next(iter(truths.values())).shape)
        for annotator, truth in truths.items():
            self.overlaps[annotator].add(labels, truth)
        if outlined:
            self.boundaries[index] = compare_labels(labels, list(truths.values()), self.void)

    def scores(self, sampled: list[int]) -> Scores:
        regions, specks, per_id = (self.count_pieces / self.frames).tolist()
        figures = {
            "boundary_f": sum((self.boundaries[index] for index in sampled), BoundaryCounts()).f,
            "volume_f": self._over_annotators(Overlap.volume_f),
            "object_iou": self._over_annotators(Overlap.object_iou),
            "pick_iou": self._over_annotators(Overlap.pick_iou),
            "flicker": 100 * self.changed / self.tracked if self.tracked else None,
            "colour_error": self.colour.value() if self.colour else None,
            "regions": regions,
            "specks": specks,
            "per_id": per_id,
            "ids": len(self.ids),
        }
        return Scores(figures, self.boundaries)

    def _over_annotators(self, measure: Callable[[Overlap], float | None]) -> float | None:
        values = [value for value in map(measure, self.overlaps.values()) if value is not None]
        return fmean(values) if values else None


def _enlarged(labels: Ints, shape: tuple[int, ...]) -> Ints:
    """Labels of a result made with `max_size`, at the size of the source's truth."""
    if labels.shape == shape:
        return labels
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(labels.shape, shape, strict=True)
    )
    return np.asarray(labels[np.ix_(rows, columns)])
