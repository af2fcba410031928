"""The plan step of a regrouping."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from segcore.formats.manifest import SUPERVOXELS, Manifest
from segcore.formats.supervoxels import Index, Supervoxels
from segcore.params import Params
from segcore.pipeline.files import open_result, write
from segcore.pipeline.numbering import number_steps
from segcore.pipeline.outlines import budgets
from segcore.pipeline.plan import (
    Plan,
    describe_source,
    frames_to_keep,
    pack_steps,
    plan_tracking,
    steps_over_chunks,
)
from segcore.pipeline.settle import group_steps
from segcore.pipeline.steps import Resources, Step, Workspace
from segcore.pipeline.timeline import SettledFrames

_FINEST = 2000  # Half the most supervoxels that `tracking.labels` allows.
_LEAST_SHARE = 0.08  # Of the mean region in an object: a larger piece is no speck.
_NONE = np.empty(0, np.int32)


def plan_regrouping(
    workspace: Workspace, params: Params, objects: Mapping[str, int | None], resources: Resources
) -> list[Step]:
    """Start from the result's supervoxels, or track again if they cannot give what is asked."""
    result = open_result(workspace)
    counts, finest = budgets(result, objects, params.regions)
    obeyed = dict(zip(objects, counts, strict=True))
    manifest, index = result.manifest, result.source.plan(lambda: workspace.report(0))
    source, size, stored = manifest.source, (manifest.width, manifest.height), None
    if source.path and result.source.path:  # It may have moved.
        source = source.model_copy(
            update={"path": describe_source(workspace.source, index, None).path}
        )
    if result.has_supervoxels:
        with Supervoxels(workspace.open_result(SUPERVOXELS)) as supervoxels:
            stored = supervoxels.index
    if finest * params.finishing.least_piece > _LEAST_SHARE:
        specks = {"finishing": {"least_piece": round(_LEAST_SHARE / finest, 6)}}
        params = Params.layered(params.model_dump(), specks)
    needed = max(params.regions, min(round(finest), _FINEST))
    solvers = {params.layering.solver, manifest.params["layering"]["solver"]}
    measures = params.method == "layers" and solvers == {"graph"}
    if not stored or not (measures or stored.most_regions >= needed):
        return plan_tracking(workspace, params, source, size, index, obeyed, resources, needed)

    texts, cores = (params.model_dump_json(), source.model_dump_json()), resources.cores
    plan = Plan(*texts, size, stored.chunks, cores, _NONE, _NONE, tuple(obeyed), tuple(counts))
    timeline = _timeline(manifest, stored)
    write(workspace, "timeline", timeline)
    groups, _ = group_steps(0, stored.blocks.tolist(), timeline.shots, plan.frames, 0, plan)
    measuring: list[Step] = []
    if measures:
        measuring, numbers = steps_over_chunks("measure", index, stored.chunks, cores)
        kept = frames_to_keep(index, size, resources)
        plan = replace(plan, track_steps=numbers, kept_frames=kept)
        groups = [_after_measuring(group, plan) for group in groups]
    plan.save(workspace, index)
    return [*measuring, *groups, *number_steps(len(groups)), *pack_steps(params, [])]


def _timeline(manifest: Manifest, stored: Index) -> SettledFrames:
    shots = np.array([shot.first_frame for shot in manifest.shots], np.int32)
    shown, flashes = (
        np.flatnonzero(flags).astype(np.int32)
        for flags in (~np.asarray(manifest.frames.held), np.asarray(manifest.frames.flash))
    )
    return SettledFrames(shots, stored.blocks, stored.tracked, shown, flashes, _NONE, _NONE)


def _after_measuring(group: Step, plan: Plan) -> Step:
    measured = map(plan.track_step, plan.chunks_in(*group.numbers("before", "horizon")))
    return group.model_copy(update={"needs": (*group.needs, *dict.fromkeys(measured))})
