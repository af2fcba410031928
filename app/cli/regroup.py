"""`segcore regroup`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import options
from app.cli.bars import progress_bars
from app.cli.segment import announce

_OBJECT_HELP = "No region crosses this object's outline. NAME=40 spends 40 regions inside it."


def regroup(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A result's folder.")],
    out: options.Out,
    regions: options.Regions = None,
    layers: options.Layers = None,
    objects: Annotated[
        list[str] | None, typer.Option("--object", metavar="NAME[=REGIONS]", help=_OBJECT_HELP)
    ] = None,
    params: options.ParamsFile = None,
    source: Annotated[Path | None, typer.Option(help="The video, if it has moved.")] = None,
    cores: options.Cores = None,
) -> None:
    """Make a new result from another's supervoxels, without tracking again."""
    changes, counts = options.given_params(context), dict(map(_name_and_count, objects or []))

    from segcore.formats.stored import StoredResult
    from segcore.pipeline.publish import regroup_into

    result = StoredResult.open(folder, source)
    with progress_bars() as bars:
        manifest = regroup_into(out, result, changes, counts, bars, cores)
    announce("Regrouped", manifest, out)


def _name_and_count(text: str) -> tuple[str, int | None]:
    name, equals, count = text.partition("=")
    if equals and not count.isdecimal():
        raise typer.BadParameter(f"need NAME or NAME=REGIONS; got {text!r}", param_hint="--object")
    return name, int(count) if equals else None
