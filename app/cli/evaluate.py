"""`segcore evaluate`: score a result against ground truth."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.bars import progress_bars

if TYPE_CHECKING:
    from segcore.evaluation.report import Report

_MEANINGS = {
    "boundary_f": "boundary match on sampled frames; higher is better",
    "volume_f": "overlap in space and time; higher is better",
    "object_iou": "objects from ids chosen on all frames; higher is better",
    "pick_iou": "objects from ids chosen on the first; higher is better",
    "flicker": "% of tracked pixels that change id; lower is better",
    "colour_error": "of one flat colour for each id, 0-255; lower is better",
    "regions": "in a frame",
    "specks": "in a frame",
    "per_id": "regions that share an id in a frame",
    "ids": "in the whole video",
}


def _check_plot(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter(f"{path} must end in .png, .svg or .pdf.")
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {path.parent}.")
    return path


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result's folder.")],
    truth: Annotated[
        Path,
        typer.Argument(help="A folder of numbered PNGs, or of one such folder for each annotator."),
    ],
    regions: Annotated[
        int | None, typer.Option(min=1, help="Score a coarser level of the hierarchy.")
    ] = None,
    void: Annotated[
        int | None, typer.Option(min=0, help="The truth's value for unlabelled pixels.")
    ] = None,
    first_number: Annotated[
        int | None, typer.Option(min=0, help="The file number of the video's first frame.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option(exists=True, help="The source video, if it has moved.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False,
            callback=_check_plot,
            help="Plot boundary F over time to this .png, .svg or .pdf.",
        ),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with each frame's boundary scores.")
    ] = False,
) -> None:
    """Score a result against ground truth for some or all of its frames."""
    from segcore.evaluation import report as reports
    from segcore.results.result import Result

    result = Result.open(folder, source)
    with progress_bars() as bars:
        report = reports.evaluate(
            result,
            truth,
            regions=regions,
            void=void,
            first_number=first_number,
            on_frame=lambda done: bars.show("score", done, len(result)),
        )
    typer.echo(json.dumps(report.as_json(), indent=1) if as_json else _as_text(report, len(result)))
    if plot:
        from segcore.evaluation.plot import plot_boundaries

        plot_boundaries(report.scores, plot, result.manifest.source.name)


def _as_text(report: "Report", frames: int) -> str:
    truth, berkeley = report.truth, report.scores.berkeley
    first = truth.frames[0]
    facts = [f"Truth for {len(truth.frames)} of {frames} frames"]
    facts.append(f"{truth.file(first).name} is frame {first}, counting from 0")
    if len(truth.annotators) > 1:
        facts.append(f"{len(truth.annotators)} annotators")
    if truth.void is not None:
        facts.append(f"{truth.void} is void")
    lines = [
        "; ".join(facts) + ".",
        f"Berkeley boundaries: precision {berkeley.precision:.3f}, recall {berkeley.recall:.3f}, "
        f"F {berkeley.f:.3f}",
        "",
    ]
    for name, value in report.scores.figures.items():
        shown = "-" if value is None else str(value) if name == "ids" else f"{value:.3f}"
        lines.append(f"{name:<13}{shown:>8}  {_MEANINGS[name]}")
    return "\n".join(lines + report.notes)
