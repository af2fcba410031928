"""Fit the weights of `merging` to the annotated clips, and print them.

SEGCORE_FOOTAGE=... python -m benchmarks.fit_merging

Merging is greedy, so a figure jumps about with any small change of a weight. Each round therefore
tries many weights round the present ones, fits a smooth surface to each figure, and moves to the
best place on those surfaces. A round takes about half a minute, and far longer with
`--refined`.
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.optimize import minimize

from benchmarks.common import PRESETS
from benchmarks.estimates import Tables
from benchmarks.quality import annotated_clips, peer, settings
from segcore import Result, segment_video
from segcore._util.arrays import Doubles
from segcore.evaluation.report import timeline
from segcore.evaluation.scoring import score
from segcore.evaluation.truth import open_truth
from segcore.grouping.regions.cutting import cut
from segcore.grouping.regions.merging import groups_after
from segcore.params import Params
from segcore.params.regions import Merging

TRIALS = 120
SPREAD = 0.4
"""Of the weights' logarithms in a round."""
REFINED = 0.91
"""About what refinement leaves of the estimated colour error."""
WORTH = {
    "boundary_f": 0.005,
    "volume_f": 0.02,
    "object_iou": 0.012,
    "pick_iou": 0.06,
    "later_pick_iou": 0.06,
    "third object_iou": 0.04,
    "third pick_iou": 0.08,
    "third later_pick_iou": 0.08,
    "changes": -0.5,
    "colour_error": -1.0,
    "hue_error": -0.4,
}
"""The change in each figure that is worth one point. `third` is with every third frame."""
CEILINGS = {"per_id": (1.5, 0.08), "ids": (200, 20)}
"""Figures that cost a point for each step beyond a ceiling."""

Figures = Mapping[str, float]


def measure(clips: Mapping[str, Tables], weights: Merging, regions: int) -> dict[str, float]:
    """Means over the clips, and each one's own colour error."""
    rows, figures = [], {}
    for name, clip in clips.items():
        merges = clip.window.merge_order(weights, regions * 3 // 2)
        row = clip.figures(*cut(clip.window, *merges, regions, weights))
        row["colour_error"] *= REFINED * (row["regions"] / regions) ** 0.15
        if name.startswith("third"):
            row = {f"third {figure}": row[figure] for figure in row if "iou" in figure}
        else:
            figures[name] = row["colour_error"]
        rows.append(row)
    names = sorted({figure for row in rows for figure in row})
    return figures | {name: fmean(row[name] for row in rows if name in row) for name in names}


def refined_boundary_f(results: Mapping[Path, Result], weights: Merging, regions: int) -> float:
    """The mean over results, by their truth's folder, each regrouped and refined in full.

    The estimate counts the slivers that refinement removes, and so overrates their removal.
    """
    figures = []
    for folder, tracked in results.items():
        with TemporaryDirectory() as scratch:
            result = tracked.regroup(Path(scratch, "out"), regions, merging=weights.model_dump())
            truth = open_truth(folder, timeline(result.manifest), first_number=0)
            (scores,) = score([result.iter_labels()], truth, every_boundary=False)
        figures.append(scores.figures["boundary_f"])
    return fmean(figure for figure in figures if figure is not None)


def points(figures: Figures, peer_errors: Figures) -> float:
    def beyond(steps: Doubles | float) -> float:
        return float(np.sum(np.logaddexp(0, 2 * steps) / 2))

    total = sum(figures.get(name, 0) / worth for name, worth in WORTH.items())
    total -= sum(beyond((figures[name] - most) / step) for name, (most, step) in CEILINGS.items())
    # The colour error should be under the peer's on most clips, not only in the mean.
    excess = np.sort([figures[name] - error for name, error in peer_errors.items()])
    return total - beyond(excess[: len(excess) * 3 // 4] / 0.4 + 0.3)


def best_place(
    places: Doubles, trials: Sequence[Figures], centre: Doubles, peer_errors: Figures
) -> Doubles:
    """The best weights near `centre`, on a parabola along each weight for each figure."""

    def terms(at: Doubles) -> Doubles:
        steps = np.atleast_2d(at - centre) / SPREAD
        return np.hstack([np.full((len(steps), 1), 100), steps, 0.3 * steps**2])

    design, names = terms(places), list(trials[0])
    values = np.array([list(trial.values()) for trial in trials])
    values = values.clip(*np.percentile(values, [1, 99], axis=0))  # Some trials fail wildly.
    surfaces = np.linalg.solve(design.T @ design + 3 * np.eye(design.shape[1]), design.T @ values)

    def loss(at: Doubles) -> float:
        figures = dict(zip(names, (terms(at) @ surfaces)[0], strict=True))
        return 0.15 * np.square((at - centre) / SPREAD).sum() - points(figures, peer_errors)

    return minimize(loss, centre, bounds=[(at - SPREAD, at + SPREAD) for at in centre]).x


def fit(
    clips: Mapping[str, Tables],
    start: Merging,
    regions: int,
    rounds: int,
    peer_errors: Figures,
    results: Mapping[Path, Result] | None = None,
) -> Merging:
    """Under 50 regions only the coarse weights are fitted, and above that only the others.

    `boundary_f` is measured on the `results`, if there are any, instead of being estimated.
    """
    names = [
        name
        for name, value in start
        if isinstance(value, float) and value and name.startswith("coarse") == (regions < 50)
    ]

    def weights(place: Doubles) -> Merging:
        return start.model_copy(update=dict(zip(names, np.exp(place).tolist(), strict=True)))

    rng, centre = np.random.default_rng(0), np.log([getattr(start, name) for name in names])
    places, trials = [], []
    for _ in range(rounds):
        for trial in range(TRIALS):
            if trial % 30 == 0:  # The first merges take most of the time, so trials share them.
                early = weights(centre + rng.normal(0, SPREAD / 4, len(names)))
                begun = {name: _begun(clip, early, 7 * regions) for name, clip in clips.items()}
            places.append(centre + rng.normal(0, SPREAD, len(names)))
            trials.append(measure(begun, weights(places[-1]), regions))
            if results:
                trials[-1]["boundary_f"] = refined_boundary_f(results, weights(places[-1]), regions)
        centre = best_place(np.array(places), trials, centre, peer_errors)
        figures = measure(clips, weights(centre), regions)
        print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))
        print(
            json.dumps({n: float(f"{getattr(weights(centre), n):.2g}") for n in names}), flush=True
        )
    return weights(centre)


def _begun(clip: Tables, weights: Merging, regions: int) -> Tables:
    merges, _ = clip.window.merge_order(weights, regions)
    return clip.contracted(*groups_after(merges, len(clip.window.lives)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--preset", choices=PRESETS, default="balanced")
    parser.add_argument("--regions", type=int, choices=(30, 100), default=100)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--refined", action="store_true", help="measure boundary_f in full")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    params, annotated = Params(preset=args.preset), annotated_clips()
    clips = {clip.folder.name: Tables.of(clip.folder, params, 1) for clip in annotated}
    for clip in annotated:
        if clip.kind == "objects":
            clips[f"third {clip.folder.name}"] = Tables.of(clip.folder, params, 3)
    errors = {name: row["colour_error"] for name, row in peer(annotated, args.regions).items()}
    dense = [clip.folder for clip in annotated if clip.kind == "regions" and args.refined]
    with TemporaryDirectory() as scratch:
        wanted = settings({"preset": args.preset})
        results = {
            folder / "truth": segment_video(
                folder / "video.mp4", Path(scratch, folder.name), wanted
            )
            for folder in dense
        }
        fit(clips, params.merging, args.regions, args.rounds, errors, results)


if __name__ == "__main__":
    main()
