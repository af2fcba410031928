"""A finished segmentation, and what can be made of it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, Unpack

from segcore._util.arrays import Mask
from segcore.formats.stored import StoredResult
from segcore.objects.preview import preview
from segcore.objects.prompts import NewPrompts, Prompts
from segcore.pipeline.publish import regroup_into
from segcore.progress import ProgressCallback
from segcore.results import objects
from segcore.results.exports.run import run_export
from segcore.results.exports.spec import ExportSpec, parse_spec
from segcore.results.exports.workflow import checked_writer


class Result(StoredResult):
    """A stored result with its objects and exports."""

    def check(self, spec: ExportSpec) -> None:
        """Raise ResultError if the manifest alone shows that an export cannot be made."""
        checked_writer(self, spec)

    def export(
        self,
        spec: ExportSpec | Mapping[str, Any],
        path: str | Path,
        progress: ProgressCallback | None = None,
        *,
        cores: int | None = None,
    ) -> Path:
        """Write an export to `path`, which appears only once it is complete."""
        return run_export(self, parse_spec(spec), Path(path), progress, cores)

    def regroup(
        self,
        out: str | Path,
        regions: int | None = None,
        *,
        objects: Mapping[str, int | None] | Iterable[str] = (),
        progress: ProgressCallback | None = None,
        cores: int | None = None,
        **changes: Any,
    ) -> Self:
        """Write a new result to `out` from this one's supervoxels, with any number of `regions`.

        No region crosses the outline of the named `objects`. A mapping also gives the number of
        regions inside each, or None. `changes` are further parameters, such as `finishing`.
        """
        changes |= {} if regions is None else {"regions": regions}
        names = [objects] if isinstance(objects, str) else objects
        counts = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)
        manifest = regroup_into(Path(out), self, changes, counts, progress, cores)
        return self.in_folder(Path(out), manifest, self.source.path)

    def mark_object(
        self,
        name: str,
        *,
        replace: bool = False,
        progress: ProgressCallback | None = None,
        cores: int | None = None,
        **prompts: Unpack[objects.PromptFields],
    ) -> list[str]:
        """Make an object from `clicks`, `boxes` and `masks`, or correct one, and track it.

        The prompts join those that it has, unless they `replace` them all. Returns the names of
        the objects that were stored: `NAME-1`, `NAME-2` and so on for a label map of several.
        """
        new = NewPrompts.model_validate(prompts)
        return objects.mark_objects(self, name, new, replace, progress, cores)

    def preview_object(
        self,
        name: str,
        frame: int,
        *,
        replace: bool = False,
        **prompts: Unpack[objects.PromptFields],
    ) -> Mask:
        """The (H, W) mask that `mark_object` would give the prompted frame. Nothing is stored."""
        whole = objects.all_prompts(self, name, NewPrompts.model_validate(prompts), replace)
        return preview(self, name, whole, frame)

    def object_mask(self, name: str, frame: int) -> Mask:
        """The (H, W) pixels that an object has in one frame."""
        return self.objects.mask(name, self.span(frame, frame).start)

    def iter_object_masks(
        self, name: str, first: int = 0, last: int | None = None
    ) -> Iterator[Mask]:
        """An object's (H, W) pixels in each frame from `first` to `last`, inclusive."""
        return self.objects.iter_masks([name], self.span(first, last))

    def object_prompts(self, name: str) -> Prompts:
        """All that has been said about an object."""
        return objects.saved_prompts(self, name)

    def delete_object(self, name: str) -> None:
        objects.delete_object(self, name)
