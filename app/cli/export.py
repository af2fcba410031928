"""`segcore export`: derive another file from a result."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from segcore.results.exports.spec import ExportSpec

Kind = StrEnum("Kind", ["render", "matte", "labels", "coco", "svg", "tracks"])

_OPTION_NAMES = {"colours": "colour", "masks": "mask", "clicks": "click"}


def _render(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Render")


def _matte(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Matte")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result's folder.")],
    kind: Annotated[Kind, typer.Argument(help="What to export.")],
    out: Annotated[
        Path,
        typer.Option(
            "--out",
            "-o",
            help="render: .mp4. labels, svg: .zip or a new folder. coco, tracks: .json. "
            "matte: .mkv, .mp4, .zip or a new folder; or cut out with alpha, .mov or .webm.",
        ),
    ],
    regions: Annotated[
        int | None, typer.Option(help="A coarser level: mean regions in a frame.")
    ] = None,
    first_frame: Annotated[int | None, typer.Option(help="Counting from 0.")] = None,
    last_frame: Annotated[int | None, typer.Option(help="Inclusive.")] = None,
    source: Annotated[Path | None, typer.Option(help="The source video, if it has moved.")] = None,
    no_audio: Annotated[bool, typer.Option("--no-audio", help="Leave the sound out.")] = False,
    style: Annotated[
        str | None, _render("mean (default), keyframe, ids, outlines, cartoon.")
    ] = None,
    colour: Annotated[
        list[str] | None,
        _render("A region's colour; also for svg. Repeatable.", metavar="ID=RRGGBB"),
    ] = None,
    key_frame: Annotated[
        int | None, _render("The frame that `keyframe` takes colours from.")
    ] = None,
    line_width: Annotated[float | None, _render("A factor on the width of lines.")] = None,
    line_colour: Annotated[str | None, _render("The colour of lines.", metavar="RRGGBB")] = None,
    ids: Annotated[list[str] | None, _matte("Choose regions by id.", metavar="ID,ID...")] = None,
    click: Annotated[
        list[str] | None, _matte("Choose the region at a pixel. Repeatable.", metavar="FRAME,X,Y")
    ] = None,
    remove: Annotated[
        list[str] | None, _matte("Leave out the region at a pixel.", metavar="FRAME,X,Y")
    ] = None,
    mask: Annotated[list[Path] | None, _matte("Choose by a rough mask. Repeatable.")] = None,
    mask_frame: Annotated[
        list[int] | None, _matte("The frame of each mask; 0 for a single one.")
    ] = None,
    feather: Annotated[float | None, _matte("Width of the soft edge in pixels.")] = None,
    invert: Annotated[bool, _matte("Keep everything but the thing.", "--invert")] = False,
    no_follow: Annotated[bool, _matte("Add no regions in other frames.", "--no-follow")] = False,
) -> None:
    """Export rendered video, a matte, label maps, vectors or tracks from a result."""
    from rich.console import Console
    from rich.progress import Progress

    from segcore.results.result import Result

    clicks = [_click(text, True) for text in click or ()]
    clicks += [_click(text, False) for text in remove or ()]
    fields = {
        "kind": kind.value,
        "regions": regions,
        "first_frame": first_frame,
        "last_frame": last_frame,
        "audio": False if no_audio else None,
        "style": style,
        "colours": dict(map(_colour, colour or ())) or None,
        "key_frame": key_frame,
        "line_width": line_width,
        "line_colour": line_colour and "#" + line_colour.removeprefix("#"),
        "ids": ids and ",".join(ids).split(","),
        "clicks": clicks or None,
        "masks": _masks(mask or [], mask_frame or []) or None,
        "feather": feather,
        "invert": invert or None,
        "follow": False if no_follow else None,
        "form": _matte_form(out) if kind == "matte" else None,
    }
    spec = _spec({name: value for name, value in fields.items() if value is not None})
    result = Result.open(folder, source)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Exporting", total=1)
        result.export(spec, out, lambda progress: bar.update(task, completed=progress.fraction))
    typer.echo(f"Wrote {out}")


def _spec(fields: dict[str, Any]) -> "ExportSpec":
    from pydantic import ValidationError

    from segcore.results.exports.spec import parse_spec

    try:
        return parse_spec(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = f"`{fields['kind']}` does not take it."
        names = [_OPTION_NAMES.get(str(name), str(name)) for name in fault["loc"][1:2]]
        option = "".join("--" + name.replace("_", "-") for name in names)
        raise typer.BadParameter(message, param_hint=option or None) from error


def _matte_form(out: Path) -> str:
    from segcore.results.exports.spec import MATTE_FILES

    forms = {Path(file.name).suffix: form for form, file in MATTE_FILES.items()}
    suffix = out.suffix.lower() if out.suffix and not out.is_dir() else ".zip"
    if suffix not in forms:
        message = f"A matte is a folder or ends in one of {', '.join(forms)}; got {out}."
        raise typer.BadParameter(message, param_hint="--out")
    return forms[suffix]


def _click(text: str, add: bool) -> dict[str, object]:
    if text.count(",") != 2:
        hint = "--click" if add else "--remove"
        raise typer.BadParameter(f"Expected FRAME,X,Y; got {text!r}.", param_hint=hint)
    return dict(zip(("frame", "x", "y", "add"), (*text.split(","), add), strict=True))


def _colour(text: str) -> tuple[str, str]:
    region, equals, colour = text.partition("=")
    if not equals:
        raise typer.BadParameter(f"Expected ID=RRGGBB; got {text!r}.", param_hint="--colour")
    return region, "#" + colour.removeprefix("#")


def _masks(paths: list[Path], frames: list[int]) -> list[dict[str, object]]:
    from base64 import b64encode

    frames = frames or [0] * bool(paths)
    if len(frames) != len(paths):
        raise typer.BadParameter("Give one for each --mask.", param_hint="--mask-frame")
    for path in paths:
        if not path.is_file():
            raise typer.BadParameter(f"There is no file {path}.", param_hint="--mask")
    return [
        {"frame": frame, "png": b64encode(path.read_bytes()).decode()}
        for frame, path in zip(frames, paths, strict=True)
    ]
