"""Scoring a finished result against a folder of ground truth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segcore._util.arrays import Ints
from segcore.errors import ResultError
from segcore.evaluation.boundaries import BoundaryCounts
from segcore.evaluation.scoring import Scores, score
from segcore.evaluation.truth import Timeline, Truth, open_truth
from segcore.formats.manifest import Manifest
from segcore.results.result import Result


@dataclass(frozen=True)
class Report:
    scores: Scores
    truth: Truth
    notes: list[str]
    """Why figures are missing."""

    def as_json(self) -> dict[str, Any]:
        """What `segcore evaluate --json` prints."""
        return {
            "format_version": 1,
            **self.scores.figures,
            "berkeley": _rates(self.scores.berkeley),
            "annotators": len(self.truth.annotators),
            "void": self.truth.void,
            "notes": self.notes,
            "frames": [
                {"frame": frame, "file": self.truth.file(frame).name, **_rates(counts)}
                for frame, counts in self.scores.boundaries.items()
            ],
        }


def evaluate(
    result: Result,
    truth: str | Path,
    *,
    regions: int | None = None,
    void: int | None = None,
    first_number: int | None = None,
    on_frame: Callable[[int], object] = lambda done: None,
) -> Report:
    """Score one level of a result. `void` and `first_number` are those of `open_truth`."""
    annotations = open_truth(
        Path(truth), timeline(result.manifest), void=void, first_number=first_number
    )
    frames, notes = None, []
    try:
        result.source.locate()
        frames = (frame.rgb() for frame in result.source.frames(result.span()))
    except ResultError as error:
        notes.append(f"No flicker or colour_error. {error}")

    def labels() -> Iterator[Ints]:
        for done, frame in enumerate(result.iter_labels(regions=regions), 1):
            yield frame
            on_frame(done)

    return Report(score([labels()], annotations, frames)[0], annotations, notes)


def timeline(manifest: Manifest) -> Timeline:
    """What ground truth for a result must fit."""
    return Timeline(
        manifest.frames.source_index.tolist(),
        whole=all(manifest.params[name] is None for name in ("start", "end", "max_fps")),
        sizes=((manifest.width, manifest.height), (manifest.source.width, manifest.source.height)),
    )


def _rates(counts: BoundaryCounts) -> dict[str, float]:
    return {"precision": counts.precision, "recall": counts.recall, "f": counts.f}
