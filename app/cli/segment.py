"""`segcore segment`."""

import typer

from app.cli import options
from app.cli.bars import progress_bars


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
    params: options.ParamsFile = None,
) -> None:
    """Segment a video on this machine."""
    from segcore.params import Params

    resolved = Params.model_validate(options.given_params(context))

    from segcore.run import segment_video

    with progress_bars() as bars:
        result = segment_video(video, out, resolved, bars)
    print(f"Segmented {len(result)} frames into {out}")
