"""`segcore object`: mark a thing in a result, or correct it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import prompts
from app.cli.bars import progress_bars

if TYPE_CHECKING:
    from segcore.results.result import Result


def _repeated(text: str, metavar: str) -> Any:
    return typer.Option(help=f"{text} Repeatable.", metavar=metavar)


def mark_object(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result's folder.")],
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Without it, list the objects.")
    ] = None,
    click: Annotated[list[str] | None, _repeated("Add the part at a pixel.", "F,X,Y")] = None,
    remove: Annotated[list[str] | None, _repeated("Remove the part at a pixel.", "F,X,Y")] = None,
    box: Annotated[list[str] | None, _repeated("A box round it.", "F,LEFT,TOP,W,H")] = None,
    mask: Annotated[list[Path] | None, _repeated("An image of its pixels.", "FILE")] = None,
    mask_frame: Annotated[
        list[int] | None, typer.Option(help="The frame of each mask; 0 for a single one.")
    ] = None,
    rough: Annotated[
        bool, typer.Option("--rough", help="The masks are not exact: find the real outline.")
    ] = False,
    tracker: Annotated[str, typer.Option(help="auto, graph or sam2.")] = "auto",
    replace: Annotated[
        bool, typer.Option("--replace", help="Forget the object's earlier prompts.")
    ] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the object.")] = False,
    source: Annotated[Path | None, typer.Option(help="The source video, if it has moved.")] = None,
    cores: Annotated[int | None, typer.Option(help="Most cores to use.")] = None,
) -> None:
    """Mark an object and track it, or correct one with further prompts."""
    given: dict[str, Any] = {
        "clicks": prompts.clicks(click, remove),
        "boxes": prompts.boxes(box),
        "masks": [fields | {"rough": rough} for fields in prompts.masks(mask, mask_frame)],
    }
    marks = any(given.values()) or replace or tracker != "auto"
    if name is None and (marks or delete):
        raise typer.BadParameter("Say which object.", param_hint="NAME")
    if delete and marks:
        raise typer.BadParameter("It takes no prompts or tracker.", param_hint="--delete")

    from segcore.results.result import Result

    result = Result.open(folder, source)
    if name is None:
        _describe(result, result.objects.names)
    elif delete:
        result.delete_object(name)
        typer.echo(f"Deleted {name}")
    elif marks:
        given["tracker"] = tracker
        with progress_bars() as bars:
            names = result.mark_object(name, replace=replace, progress=bars, cores=cores, **given)
        _describe(result, names)
    else:
        _describe(result, [name])


def _describe(result: "Result", names: list[str]) -> None:
    for name in names:
        with result.objects.open(name) as stored:
            present = sum(len(stored.runs(frame)) > 0 for frame in range(len(result)))
        frames = ", ".join(map(str, result.object_prompts(name).frames))
        typer.echo(
            f"{name}: in {present} of {len(result)} frames, tracked by {stored.record.tracker}, "
            f"prompted on {frames}"
        )
