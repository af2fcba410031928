"""Checks on prompts that need no frame of the video."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from segcore.errors import ResultError
from segcore.formats.manifest import Manifest
from segcore.objects.masks import check_masks, mask_indices
from segcore.objects.prompts import NewPrompts, ObjectName, Prompts

_Prompts = TypeVar("_Prompts", bound=NewPrompts)


def check_name(name: str) -> None:
    """Raise ResultError unless an object may have this name."""
    try:
        TypeAdapter(ObjectName).validate_python(name)
    except ValidationError as error:
        raise ResultError(
            "bad_object_name",
            "An object's name has 1 to 64 letters (A to Z), digits, hyphens and underscores, and "
            f"begins with a letter or digit; got {name!r}.",
        ) from error


def check_prompts(manifest: Manifest, prompts: Prompts) -> None:
    """Raise ResultError if a prompt lies outside the result. No mask is decoded."""
    if (frame := prompts.frames[-1]) >= manifest.frame_count:
        message = f"A prompt is on frame {frame}, but the last is {manifest.frame_count - 1}."
        raise ResultError("frame_out_of_range", message)
    places = [("click", click.x, click.y, 1, 1) for click in prompts.clicks]
    places += [("box", box.left, box.top, box.width, box.height) for box in prompts.boxes]
    for kind, x, y, width, height in places:
        if not (-width < x < manifest.width and -height < y < manifest.height):
            size = f"{manifest.width}×{manifest.height}"
            message = f"The {kind} at ({x}, {y}) lies outside the frames, which are {size}."
            raise ResultError("bad_prompt", message)
    check_masks(prompts.masks, manifest)


def split_objects(name: str, prompts: _Prompts) -> dict[str, _Prompts]:
    """One object, or `NAME-INDEX` for each index if its masks are label maps of several."""
    indices = [[] if mask.index else mask_indices(mask) for mask in prompts.masks]
    found = sorted({index for own in indices for index in own})
    if len(found) < 2:
        return {name: prompts}
    if prompts.clicks or prompts.boxes or not all(indices):
        raise ResultError(
            "bad_prompt",
            f"The masks show {len(found)} objects, so it is not clear which one the other prompts "
            f"are for. Give those masks alone, and then correct {name}-{found[0]} and the others.",
        )
    objects = {}
    for index in found:
        own = (mask for mask, has in zip(prompts.masks, indices, strict=True) if index in has)
        masks = tuple(mask.model_copy(update={"index": index}) for mask in own)
        check_name(f"{name}-{index}")
        objects[f"{name}-{index}"] = prompts.model_copy(update={"masks": masks})
    return objects
