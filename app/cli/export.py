"""`segcore export`: derive another file from a result."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

Kind = StrEnum(
    "Kind", ["render", "matte", "labels", "coco", "svg", "tracks", "flow", "coordinates", "lines"]
)


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def _draw(text: str, *names: str, metavar: str | None = None) -> Any:
    return _option("Render, lines and svg", text, *names, metavar=metavar)


def _objects(text: str, *names: str, metavar: str | None = "NAME") -> Any:
    return _option("Render with objects", text, *names, metavar=metavar)


def _matte(text: str, *names: str, metavar: str | None = None) -> Any:
    return _option("Matte", text, *names, metavar=metavar)


def _data(text: str, *names: str) -> Any:
    return _option("Coco and coordinates", text, *names)


Many = list[str] | None


def export(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result's folder.")],
    kind: Annotated[Kind, typer.Argument(help="What to export.")],
    out: Annotated[
        Path,
        typer.Option(
            "--out",
            "-o",
            help="render: .mp4. coco, tracks: .json. matte: .mkv, .mp4, .zip or a new folder; or "
            "cut out with alpha, .mov or .webm. The others: .zip or a new folder.",
        ),
    ],
    regions: Annotated[
        int | None, typer.Option(help="A coarser level: mean regions in a frame.")
    ] = None,
    first_frame: Annotated[int | None, typer.Option(help="Counting from 0.")] = None,
    last_frame: Annotated[int | None, typer.Option(help="Inclusive.")] = None,
    source: Annotated[Path | None, typer.Option(help="The source video, if it has moved.")] = None,
    source_numbers: Annotated[
        bool, typer.Option("--source-numbers", help="Number files as the source's frames were.")
    ] = False,
    no_audio: Annotated[bool, typer.Option("--no-audio", help="Leave the sound out.")] = False,
    cores: Annotated[int | None, typer.Option(help="How many to use; all by default.")] = None,
    style: Annotated[
        str | None,
        _draw("mean (default), keyframe, ids, outlines, cartoon, painterly, paint or source."),
    ] = None,
    colour: Annotated[Many, _draw("A region's colour. Repeatable.", metavar="ID=RRGGBB")] = None,
    key_frame: Annotated[int | None, _draw("The frame that `keyframe` takes colours from.")] = None,
    lines: Annotated[float | None, _draw("How much detail is inked, from 0 to 1.")] = None,
    shading: Annotated[float | None, _draw("How much a cartoon is shaded, from 0 to 1.")] = None,
    line_width: Annotated[float | None, _draw("A factor on the width of lines.")] = None,
    line_colour: Annotated[str | None, _draw("The colour of lines.", metavar="RRGGBB")] = None,
    brush_size: Annotated[float | None, _draw("A factor on the size of brush strokes.")] = None,
    paint: Annotated[
        Many, _draw("An RGBA image to stick to a frame. Repeatable.", metavar="FILE[@FRAME]")
    ] = None,
    no_ink: Annotated[bool, _draw("Leave the lines out of an svg.", "--no-ink")] = False,
    only: Annotated[Many, _objects("Draw the style on this object alone. Repeatable.")] = None,
    except_: Annotated[Many, _objects("Draw it on all but this. Repeatable.", "--except")] = None,
    recolour: Annotated[
        Many, _objects("A new colour for an object. Repeatable.", metavar="NAME=RRGGBB")
    ] = None,
    background: Annotated[
        str | None, _objects("Replace all but the objects.", metavar="RRGGBB|blur|FILE")
    ] = None,
    foreground: Annotated[Many, _objects("Keep only this in front of it. Repeatable.")] = None,
    objects: Annotated[
        Many, _matte("A stored object; also for coco. Repeatable.", "--object", metavar="NAME")
    ] = None,
    ids: Annotated[Many, _matte("Choose regions by id.", metavar="ID,ID...")] = None,
    click: Annotated[Many, _matte("Add the part at a pixel.", metavar="FRAME,X,Y")] = None,
    remove: Annotated[Many, _matte("Leave out the part at a pixel.", metavar="FRAME,X,Y")] = None,
    box: Annotated[Many, _matte("A box round the thing.", metavar="FRAME,LEFT,TOP,W,H")] = None,
    mask: Annotated[list[Path] | None, _matte("Choose by a rough mask. Repeatable.")] = None,
    mask_frame: Annotated[
        list[int] | None, _matte("The frame of each mask; 0 for a single one.")
    ] = None,
    exact: Annotated[bool, _matte("The masks are exact, not rough.", "--exact")] = False,
    tracker: Annotated[str | None, _matte("auto (default), graph or sam2.")] = None,
    no_follow: Annotated[bool, _matte("Keep exactly the chosen regions.", "--no-follow")] = False,
    form: Annotated[
        str | None,
        _matte(
            "Where the name does not say: rgba for a cut-out in PNG files; indices for each "
            "object as a number, in a .mkv or in PNG files."
        ),
    ] = None,
    edge: Annotated[str | None, _matte("soft (the default for cut-outs) or hard.")] = None,
    feather: Annotated[float | None, _matte("Blur a hard edge over so many pixels.")] = None,
    invert: Annotated[bool, _matte("Keep everything but the thing.", "--invert")] = False,
    stored_size: Annotated[
        bool, _matte("At the size that the source is stored at.", "--stored-size")
    ] = False,
    by_object: Annotated[bool, _data("Annotate all objects, not regions.", "--by-object")] = False,
    polygons: Annotated[bool, _data("Outlines in place of run lengths.", "--polygons")] = False,
    max_stretch: Annotated[
        float | None, _data("Renew coordinates before they stretch by this factor.")
    ] = None,
) -> None:
    """Export rendered video, mattes and cut-outs, or data for other programs, from a result."""
    from rich.console import Console
    from rich.progress import Progress

    from app.cli.export_spec import spec_from
    from segcore.results.result import Result

    spec = spec_from(context.params)
    result = Result.open(folder, source)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Exporting", total=1)
        result.export(spec, out, lambda now: bar.update(task, completed=now.fraction), cores=cores)
    typer.echo(f"Wrote {out}")
