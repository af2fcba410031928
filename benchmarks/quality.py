"""Score the engine on the annotated clips beside HGB, and rewrite the tables in the docs.

SEGCORE_FOOTAGE=... python -m benchmarks.quality
"""

import argparse
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2

from benchmarks.ablations import ABLATIONS
from benchmarks.common import VARIANTS, footage, machine, publish, table
from segcore.evaluation.report import timeline
from segcore.evaluation.scoring import score
from segcore.evaluation.truth import open_truth
from segcore.params import Params
from segcore.run import segment_video
from segcore.warm import warm_up

DIGITS = {
    "boundary_f": 3,
    "volume_f": 3,
    "object_iou": 3,
    "pick_iou": 3,
    "flicker": 3,
    "colour_error": 1,
    "regions": 0,
    "specks": 0,
    "per_id": 2,
    "ids": 0,
}
UNSUITED = {"regions": ("object_iou", "pick_iou"), "objects": ("boundary_f", "volume_f")}
"""Figures that mean nothing on each kind of truth."""
BUDGETS = (30, 100)
SLACK = 0.15
"""By how much a clip's number of regions may miss the budget that it is compared at."""

Row = dict[str, float]
Rows = dict[str, Row]
"""By clip."""


@dataclass(frozen=True)
class Clip:
    folder: Path
    kind: str
    pixels: int


def annotated_clips(folder: str = "clips") -> list[Clip]:
    """Largest first, so that the processes finish together."""
    clips = []
    for path in (footage() / folder).glob("*/clip.json"):
        facts = json.loads(path.read_text())
        if facts["kind"] in UNSUITED:
            pixels = facts["frames"] * facts["width"] * facts["height"]
            clips.append(Clip(path.parent, facts["kind"], pixels))
    return sorted(clips, key=lambda clip: (-clip.pixels, clip.folder))


def settings(*overrides: dict[str, object]) -> Params:
    return Params.layered(*overrides, {"outputs": ["labels", "supervoxels"]})


def _but_regions(params: Params) -> Params:
    return params.model_copy(update={"regions": 0})


def score_clip(runs: list[Params], clip: Clip) -> dict[Params, Row]:
    """Segment one clip with each of the settings, and score all along one reference flow."""
    runs = [params for params in runs if params.method == "regions" or clip.kind == "objects"]
    if not runs:
        return {}
    with TemporaryDirectory() as scratch:
        results, costs = [], []
        for params in runs:
            out, start = Path(scratch, str(len(results))), time.process_time()
            same = [
                r
                for r, p in zip(results, runs, strict=False)
                if _but_regions(p) == _but_regions(params)
            ]
            results.append(
                same[0].regroup(out, params.regions, cores=1)
                if same
                else segment_video(clip.folder / "video.mp4", out, params, threads=1)
            )
            costs.append({"cpu_seconds": time.process_time() - start, "frames": len(results[0])})
        first = results[0]
        scores = score(
            [result.iter_labels() for result in results],
            open_truth(clip.folder / "truth", timeline(first.manifest), first_number=0),
            (frame.rgb() for frame in first.source.frames(first.span())),
            every_boundary=False,
        )
    print(f"Scored {clip.folder.name}", file=sys.stderr)
    return {
        params: cost
        | {k: v for k, v in found.figures.items() if v is not None and k not in UNSUITED[clip.kind]}
        for params, cost, found in zip(runs, costs, scores, strict=True)
    }


def _prepare_process() -> None:
    cv2.setNumThreads(1)
    warm_up()


def score_clips(runs: list[Params], clips: list[Clip], processes: int) -> dict[Params, Rows]:
    warm_up()  # Compiles once, and not in each process.
    scored: dict[Params, Rows] = {params: {} for params in runs}
    with ProcessPoolExecutor(processes, get_context("spawn"), _prepare_process) as pool:
        for clip, rows in zip(
            clips, pool.map(partial(score_clip, list(scored)), clips), strict=True
        ):
            for params, row in rows.items():
                scored[params][clip.folder.name] = row
    return scored


def peer(clips: list[Clip], budget: int) -> Rows:
    scores = json.loads((footage() / "bench" / "peers.json").read_text())["HGB"]
    return {
        clip.folder.name: min(scores[clip.folder.name], key=lambda r: abs(r["regions"] - budget))
        for clip in clips
    }


def means(rows: Rows) -> list[str]:
    cells = []
    for figure, digits in DIGITS.items():
        values = [row[figure] for row in rows.values() if figure in row]
        cells.append(f"{fmean(values):.{digits}f}" if values else "–")
    return cells


def off_budget(runs: dict[str, Params], scored: dict[Params, Rows]) -> list[str]:
    """A paragraph that names the results which cannot fairly be compared, if there are any."""
    misses = [
        f"{name} on {clip} ({row['regions']:.0f})"
        for name, params in runs.items()
        for clip, row in scored[params].items()
        if params.method == "regions" and abs(row["regions"] / params.regions - 1) > SLACK
    ]
    return [f"Over {SLACK:.0%} off the number of regions: {', '.join(misses)}."] if misses else []


def quality_runs(
    variants: list[str], budgets: list[int], given: dict[str, object]
) -> dict[str, Params]:
    runs = {
        f"`{name}` at {budget}": settings(VARIANTS[name], {"regions": budget}, given)
        for budget in budgets
        for name in variants
        if "method" not in VARIANTS[name]
    }
    return runs | {
        f"`{name}`": settings(VARIANTS[name], given)
        for name in variants
        if "method" in VARIANTS[name]
    }


def quality_table(runs: dict[str, Params], scored: dict[Params, Rows], clips: list[Clip]) -> str:
    rows: dict[str, Rows] = {}
    for name, params in runs.items():
        if params.method == "layers":
            name += f", on {len(scored[params])} clips of objects"
        elif clips[0].folder.parent.name == "clips" and not params.max_fps:
            rows[f"HGB at {params.regions}"] = peer(clips, params.regions)
        rows[name] = scored[params]
    text = table(["", *DIGITS], ([name, *means(found)] for name, found in rows.items()))
    return "\n\n".join([text, *off_budget(runs, scored)])


def ablation_table(runs: dict[str, Params], scored: dict[Params, Rows]) -> str:
    def cost(rows: Rows) -> str:
        seconds, frames = (
            sum(row[key] for row in rows.values()) for key in ("cpu_seconds", "frames")
        )
        return f"{1000 * seconds / frames:.0f}"

    rows = ([name, *means(scored[params]), cost(scored[params])] for name, params in runs.items())
    method = f"CPU time is for a frame of these clips, without regions.mp4, on {machine()}."
    return "\n\n".join([table(["", *DIGITS, "CPU ms"], rows), method, *off_budget(runs, scored)])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--tables", nargs="+", choices=["quality", "ablation"], default=["quality", "ablation"])
    add(
        "--variants", nargs="+", choices=VARIANTS, default=["fast", "balanced", "quality", "layers"]
    )
    add("--budgets", nargs="+", type=int, choices=BUDGETS, default=BUDGETS)
    add(
        "--clips",
        nargs="+",
        metavar="CLIP",
        help="a choice of clips is only printed, without --suffix",
    )
    add("--folders", nargs="+", choices=["clips", "movers"], default=["clips"])
    add("--objects", action="store_true", help="only the clips whose truth is an object's mask")
    add("--max-fps", type=float, help="8 takes every third frame")
    add("--suffix", default="", help="write between other markers, such as quality-SUFFIX")
    add("--processes", type=int, default=2)
    add("--json", type=Path, help="also write each clip's figures here")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    clips = [clip for folder in args.folders for clip in annotated_clips(folder)]
    clips = [clip for clip in clips if not args.objects or clip.kind == "objects"]
    clips = [clip for clip in clips if not args.clips or clip.folder.name in args.clips]
    given = {"max_fps": args.max_fps}
    quality = quality_runs(args.variants, args.budgets, given) if "quality" in args.tables else {}
    ablation = {}
    if "ablation" in args.tables:
        changes = {"The default, `balanced`": {}} | ABLATIONS
        ablation = {name: settings({"regions": 100}, change) for name, change in changes.items()}

    scored = score_clips([*quality.values(), *ablation.values()], clips, args.processes)
    if args.json:
        by_name = {name: scored[params] for name, params in (quality | ablation).items()}
        args.json.write_text(json.dumps(by_name, indent=1))
    for marker in args.tables:
        if marker == "quality":
            text = quality_table(quality, scored, clips)
        else:
            text = ablation_table(ablation, scored)
        if args.clips:
            text += f"\n\nClips: {', '.join(sorted(args.clips))}."
        print(f"\n{text}")
        if args.suffix or not (
            args.clips or args.objects or args.max_fps or "movers" in args.folders
        ):
            publish(f"{marker}-{args.suffix}" if args.suffix else marker, text)


if __name__ == "__main__":
    main()
