"""`segcore segment`."""

import sys
from typing import TYPE_CHECKING

import typer

from app.cli import options
from app.cli.bars import progress_bars

if TYPE_CHECKING:
    from segcore.formats.stored import StoredResult


def segment(
    context: typer.Context,
    video: options.Video,
    out: options.Out,
    method: options.Method = None,
    preset: options.Preset = None,
    regions: options.Regions = None,
    layers: options.Layers = None,
    start: options.Start = None,
    end: options.End = None,
    max_size: options.MaxSize = None,
    max_fps: options.MaxFps = None,
    fps: options.Fps = None,
    params: options.ParamsFile = None,
    cores: options.Cores = None,
) -> None:
    """Segment a video on this machine."""
    from segcore.params import Params

    resolved = Params.model_validate(options.given_params(context))

    from segcore.run import segment_video

    with progress_bars() as bars:
        result = segment_video(video, out, resolved, bars, threads=cores)
    announce(result, "Segmented")


def announce(result: "StoredResult", verb: str) -> None:
    for warning in result.manifest.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"{verb} {len(result)} frames into {result.folder}")
