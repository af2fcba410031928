"""Marking, correcting and deleting the objects of a result's folder."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict

from segcore.errors import ResultError
from segcore.formats.objects import object_file
from segcore.formats.stored import StoredResult
from segcore.objects.checks import check_name, check_prompts, split_objects
from segcore.objects.prompts import (
    BoxPrompt,
    ClickPrompt,
    MaskPrompt,
    NewPrompts,
    Prompts,
    TrackerChoice,
)
from segcore.pipeline.objects import OBJECT_FILE, ObjectTracking
from segcore.pipeline.runner import run_workflow
from segcore.progress import ProgressCallback


class PromptFields(TypedDict, total=False):
    """Prompts as models, or as mappings of their fields."""

    clicks: Iterable[ClickPrompt | Mapping[str, Any]]
    boxes: Iterable[BoxPrompt | Mapping[str, Any]]
    masks: Iterable[MaskPrompt | Mapping[str, Any]]
    tracker: TrackerChoice


def saved_prompts(result: StoredResult, name: str) -> Prompts:
    with result.objects.open(name) as stored:
        return Prompts.model_validate_json(stored.prompts_json())


def all_prompts(result: StoredResult, name: str, new: NewPrompts, replace: bool) -> Prompts:
    """New prompts after those that an object has, unless they replace them."""
    known = not replace and name in result.objects.records
    return new.after(saved_prompts(result, name) if known else None)


def mark_objects(
    result: StoredResult,
    name: str,
    new: NewPrompts,
    replace: bool,
    progress: ProgressCallback | None,
    cores: int | None,
) -> list[str]:
    """Track the object, or those of a label map, and store each as soon as it is finished."""
    _path(result, name)
    objects = {
        own: all_prompts(result, own, prompts, replace)
        for own, prompts in split_objects(name, new).items()
    }
    for own, prompts in objects.items():
        check_prompts(result.manifest, prompts)
        # Some file systems would take the two for one file.
        for other in result.objects.names:
            if other != own and other.lower() == own.lower():
                message = f"{own!r} differs only in case from the object {other!r}."
                raise ResultError("bad_object_name", message)
    result.source.locate()
    for own, prompts in objects.items():
        path, workflow = _path(result, own), ObjectTracking(name=own, prompts=prompts)
        path.parent.mkdir(exist_ok=True)
        with (
            TemporaryDirectory(prefix=".segcore-", dir=path.parent) as stage,
            run_workflow(workflow, result=result, progress=progress, cores=cores) as output,
        ):
            Path(shutil.move(output / OBJECT_FILE, stage)).replace(path)
    return list(objects)


def delete_object(result: StoredResult, name: str) -> None:
    """It works on a damaged file too."""
    if not (path := _path(result, name)).is_file():
        result.objects.index(name)
    path.unlink()


def _path(result: StoredResult, name: str) -> Path:
    check_name(name)
    if result.place is None:
        raise ResultError("no_folder", "Objects are stored in a result's folder; this has none.")
    path = result.place / object_file(name)
    if path.exists() and name.lower() not in map(str.lower, result.object_names):
        message = f"{path} is not an object. Move it, or choose another name."
        raise ResultError("bad_object_name", message)
    return path
