"""`segcore segment`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from app.cli import options
from app.cli.bars import progress_bars

if TYPE_CHECKING:
    from segcore.formats.manifest import Manifest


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

    from segcore.pipeline.publish import segment_into
    from segcore.pipeline.segmentation import Segmentation

    with progress_bars() as bars:
        manifest = segment_into(out, video, Segmentation(params=resolved), bars, cores)
    announce("Segmented", manifest, out)


def announce(verb: str, manifest: "Manifest", out: Path) -> None:
    for warning in manifest.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"{verb} {manifest.frame_count} frames into {out}")
