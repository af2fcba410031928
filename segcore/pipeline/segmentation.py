"""The workflows that make a result. The engine loads only once a step runs."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, JsonValue

from segcore.errors import ResultError
from segcore.formats.manifest import MANIFEST, Manifest
from segcore.formats.objects import object_file
from segcore.params import Params
from segcore.params.group import Group
from segcore.params.upgrade import upgrade_v1
from segcore.pipeline.steps import Resources, Step, Workspace
from segcore.video.metadata import Limits

REGROUPING_PARAMS = ("regions", "layers", "outputs", "merging", "layering", "finishing")
"""The parameters that a regrouping may change. The others decide the supervoxels."""

_PLAN = Step(kind="plan", phase="track")


class Segmentation(Group):
    """Segment the workspace's source."""

    params: Params = Params()
    source_name: str | None = None
    """Stands in the manifest in place of the video's path."""
    limits: Limits | None = None
    resources: Resources = Resources()

    def first_steps(self) -> Sequence[Step]:
        return [_PLAN]

    def run(self, step: Step, workspace: Workspace) -> Sequence[Step]:
        from segcore.pipeline import stages

        if step.name == _PLAN.name:
            return stages.plan_segmentation(
                workspace, self.params, self.source_name, self.limits, self.resources
            )
        return stages.run_step(step, workspace)


class Regrouping(Group):
    """Make a new result from the supervoxels of the workspace's. Its objects come along."""

    changes: dict[str, JsonValue] = Field(default_factory=dict)
    """Parameters to lay over the result's."""
    objects: dict[str, Annotated[int, Field(ge=1, le=1000)] | None] = Field(
        default_factory=dict, max_length=32
    )
    """Objects whose outline no region may cross, each with its number of regions, if given."""
    resources: Resources = Resources()

    def first_steps(self) -> Sequence[Step]:
        return [_PLAN, Step(kind="objects", phase="track", output=True)]

    def run(self, step: Step, workspace: Workspace) -> Sequence[Step]:
        from segcore.pipeline import regrouping, stages

        if step.name == _PLAN.name:
            with workspace.open_result(MANIFEST) as file:
                params = regroup_params(Manifest.parse(file.read()), self.changes, self.objects)
            return regrouping.plan_regrouping(workspace, params, self.objects, self.resources)
        if step.kind == "objects":
            return _copy_objects(workspace)
        return stages.run_step(step, workspace)


def regroup_params(
    manifest: Manifest, changes: Mapping[str, Any], objects: Collection[str] = ()
) -> Params:
    """The parameters of a result that is regrouped. Raises ResultError or ValidationError."""
    stored = dict(manifest.params)
    if manifest.format_version == 1:
        stored = upgrade_v1(stored) | {"outputs": [*stored["outputs"], "supervoxels"]}
    if stored["method"] == "regions":
        stored["layers"] = None  # Release 1.0 recorded it, and took no notice.
    params, before = Params.layered(stored, changes), Params.model_validate(stored)
    for name in sorted(set(changes) - set(REGROUPING_PARAMS)):
        if getattr(params, name) != getattr(before, name):
            message = f"Regrouping cannot change `{name}`: segment the video again. It can change "
            raise ResultError("bad_regroup", f"{message}{', '.join(REGROUPING_PARAMS)}.")
    unused = "layers" if params.method == "regions" else "regions"
    if getattr(params, unused) != getattr(before, unused):
        message = f"The result holds {params.method}, so give `{params.method}`, not `{unused}`."
        raise ResultError("bad_regroup", message)
    if objects and params.method != "regions":
        raise ResultError("bad_regroup", "Only regions obey objects, and the result holds layers.")
    return params


def _copy_objects(workspace: Workspace) -> list[Step]:
    for name in map(object_file, workspace.object_names):
        path = workspace.folder / name
        path.parent.mkdir(exist_ok=True)
        with workspace.open_result(name) as stored, path.open("wb") as copy:
            shutil.copyfileobj(stored, copy)
    return []
