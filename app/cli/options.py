"""The arguments that `segment` and `submit` share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from app.inputs import json_object

Video = Annotated[
    Path, typer.Argument(help="A video, a still image, or a folder or zip of numbered images.")
]
Out = Annotated[Path, typer.Option("--out", "-o", help="The folder for the result.")]
Method = Annotated[str | None, typer.Option(help="regions (the default) or layers.")]
Preset = Annotated[str | None, typer.Option(help="fast, balanced (the default), quality or paper.")]
Regions = Annotated[int | None, typer.Option(help="Mean number of regions in a frame.")]
Layers = Annotated[int | None, typer.Option(help="Number of motion layers, if known.")]
Start = Annotated[float | None, typer.Option(help="Seconds at which to begin.")]
End = Annotated[float | None, typer.Option(help="Seconds before which to stop.")]
MaxSize = Annotated[int | None, typer.Option(help="Most pixels on the result's longer side.")]
MaxFps = Annotated[float | None, typer.Option(help="Most frames a second in the result.")]
Fps = Annotated[float | None, typer.Option(help="Frames a second of an image sequence.")]
Cores = Annotated[int | None, typer.Option(help="Cores to use; by default all that it may.")]
ParamsFile = Annotated[
    Path | None,
    typer.Option("--params", help="A JSON file of any parameters. Other options override it."),
]


def given_params(context: typer.Context) -> dict[str, Any]:
    """Only what the user named, so that presets and parameter sets decide the rest."""
    from segcore.params import Params
    from segcore.params.upgrade import upgrade_v1

    options, file = context.params, context.params["params"]
    written = json_object(Path(file).read_bytes(), str(file)) if file else {}
    given = upgrade_v1(written)
    if given != written:
        print(f"warning: {file} has settings of release 1.0 that are left out.", file=sys.stderr)
    return given | {k: v for k, v in options.items() if k in Params.model_fields and v is not None}
