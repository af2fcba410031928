"""Prompts as the command line spells them."""

from base64 import b64encode
from pathlib import Path

import typer

Fields = dict[str, object]


def clicks(added: list[str] | None, removed: list[str] | None) -> list[Fields]:
    """From `--click` and `--remove`."""
    return [
        _numbers(text, option, "FRAME,X,Y") | {"add": option == "--click"}
        for option, texts in (("--click", added), ("--remove", removed))
        for text in texts or ()
    ]


def boxes(texts: list[str] | None) -> list[Fields]:
    """From `--box`."""
    return [_numbers(text, "--box", "FRAME,LEFT,TOP,WIDTH,HEIGHT") for text in texts or ()]


def masks(paths: list[Path] | None, frames: list[int] | None) -> list[Fields]:
    """From `--mask` and `--mask-frame`."""
    paths = paths or []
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


def _numbers(text: str, option: str, form: str) -> Fields:
    if text.count(",") != form.count(","):
        raise typer.BadParameter(f"Expected {form}; got {text!r}.", param_hint=option)
    return dict(zip(form.lower().split(","), text.split(","), strict=True))
