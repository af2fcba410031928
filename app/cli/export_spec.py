"""From the options of `segcore export` to a spec."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import ValidationError

from app.cli import prompts
from segcore.results.exports.spec import MATTE_FILES, ExportSpec, LinesExport, parse_spec
from segcore.results.styles.options import image_text

_OPTION_NAMES = {
    "colours": "colour",
    "masks": "mask",
    "clicks": "click",
    "boxes": "box",
    "objects": "object",
    "background_image": "background",
    "audio": "no-audio",
    "follow": "no-follow",
    "ink": "no-ink",
}
_NOT_IN_SPEC = ("folder", "source", "cores")


def spec_from(options: Mapping[str, Any]) -> ExportSpec:
    """Raises BadParameter, naming the option at fault."""
    fields = _fields({name: value for name, value in options.items() if name not in _NOT_IN_SPEC})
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


def _fields(given: dict[str, Any]) -> dict[str, Any]:
    """Only what the user named. An option that is not taken out here is a field as it stands."""
    out, paint, background = Path(given.pop("out")), given.pop("paint"), given.pop("background")
    given |= {
        "kind": str(given["kind"]),
        "except": given.pop("except_"),
        "colours": _colours(given.pop("colour"), "--colour", "ID"),
        "recolour": _colours(given["recolour"], "--recolour", "NAME"),
        "line_colour": given["line_colour"] and _colour(given["line_colour"]),
        "ids": given["ids"] and ",".join(given["ids"]).split(","),
        "clicks": prompts.clicks(given.pop("click"), given.pop("remove")),
        "boxes": prompts.boxes(given.pop("box")),
        "masks": prompts.masks(list(map(Path, given.pop("mask") or ())), given.pop("mask_frame")),
        "paint": [_painted(text) for text in paint or ()],
        **(_background(background) if background else {}),
    }
    if given["kind"] in ("matte", "lines"):
        given["form"] = _form(out, given["form"], given["kind"])
    if not given["style"] and (paint or background or given["recolour"]):
        given["style"] = "paint" if paint else "source"
    turned_off = {name: False for name in ("audio", "follow", "ink") if given.pop(f"no_{name}")}
    named = {
        name: value
        for name, value in given.items()
        if value is not False and value not in (None, (), [], {})
    }
    return named | turned_off


def _form(out: Path, form: str | None, kind: str) -> str:
    """The form that was asked for, or else the first that has the name's suffix."""
    suffix = out.suffix.lower() if out.suffix and not out.is_dir() else ".zip"
    if form:
        return "palette" if (form, suffix) == ("indices", ".zip") else form
    suffixes = {form: Path(file.name).suffix for form, file in MATTE_FILES.items()}
    if kind == "lines":
        suffixes = {
            form: suffixes[form] for form in get_args(LinesExport.model_fields["form"].annotation)
        }
    if suffix not in suffixes.values():
        endings = ", ".join(dict.fromkeys(suffixes.values()))
        message = f"It is a folder or ends in one of {endings}; got {out}."
        raise typer.BadParameter(message, param_hint="--out")
    return next(form for form in suffixes if suffixes[form] == suffix)


def _colour(text: str) -> str:
    return "#" + text.removeprefix("#")


def _colours(texts: Sequence[str] | None, option: str, key: str) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text:
            raise typer.BadParameter(f"Expected {key}=RRGGBB; got {text!r}.", param_hint=option)
    return {name: _colour(colour) for name, colour in (text.split("=", 1) for text in texts or ())}


def _image(path: str | Path, option: str) -> str:
    if not Path(path).is_file():
        raise typer.BadParameter(f"There is no file {path}.", param_hint=option)
    return image_text(path)


def _background(text: str) -> dict[str, str]:
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return {"background": _colour(text)}
    if text == "blur":
        return {"background": text}
    return {"background_image": _image(text, "--background")}


def _painted(text: str) -> dict[str, str]:
    placed = re.fullmatch(r"(.+)@(\d+)", text)
    path, frame = placed.groups() if placed else (text, "0")
    return {"frame": frame, "png": _image(path, "--paint")}
