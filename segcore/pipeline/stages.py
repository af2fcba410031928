"""The order of a segmentation's steps, and what each kind runs.

    plan → track (each run of chunks) → settle (each stretch) → group (each window), pack
         → number → render (each run of chunks), hierarchy → join, assemble

A regrouping of stored supervoxels goes from its plan straight to the group steps. For layers it
measures the supervoxels first. In a long video most renders begin before the last groups, after an
early number step.
"""

from collections.abc import Callable, Mapping

import numpy as np

from segcore.formats.manifest import SUPERVOXELS
from segcore.formats.supervoxels import Supervoxels
from segcore.params import Params
from segcore.pipeline.assemble import assemble, join_parts, last_steps, pack
from segcore.pipeline.files import open_result, write
from segcore.pipeline.group import group, hierarchy, hierarchy_steps
from segcore.pipeline.measure import measure
from segcore.pipeline.numbering import EARLY, number_regions, number_steps
from segcore.pipeline.outlines import budgets
from segcore.pipeline.plan import (
    CHUNK,
    Plan,
    describe_source,
    frames_to_keep,
    load_index,
    load_plan,
    pack_steps,
    plan_tracking,
    steps_over_chunks,
)
from segcore.pipeline.render import render, render_steps
from segcore.pipeline.settle import group_steps, settle
from segcore.pipeline.steps import Resources, Step, Workspace
from segcore.pipeline.timeline import SettledFrames, load_timeline
from segcore.pipeline.track import track
from segcore.video.metadata import Limits
from segcore.video.reader import VideoReader

_MOST_LABELS = 4000  # As `tracking.labels` allows.
_LEAST_SHARE = 0.08  # Of the mean region in an object: a larger piece is no speck.


def plan_segmentation(
    workspace: Workspace,
    params: Params,
    source_name: str | None,
    limits: Limits | None,
    resources: Resources,
) -> list[Step]:
    with VideoReader(workspace.source, limits=limits, **params.selection) as reader:
        index = reader.plan(lambda: workspace.report(0))
    source = describe_source(workspace.source, index, source_name)
    return plan_tracking(workspace, params, source, reader.size, index, {}, resources)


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
    needed = max(params.regions, min(round(finest), _MOST_LABELS // 2))
    solvers = {params.layering.solver, manifest.params.get("layering", {}).get("solver")}
    measures = params.method == "layers" and solvers == {"graph"}
    if not stored or not (measures or stored.most_regions >= needed):
        return plan_tracking(workspace, params, source, size, index, obeyed, resources, needed)

    none, cores = np.empty(0, np.int32), resources.cores
    measuring: list[Step] = []
    measure_steps, kept = none, 0
    if measures:
        measuring, measure_steps = steps_over_chunks("measure", index, stored.chunks, cores)
        kept = frames_to_keep(index, size, resources)
    texts, budget = (params.model_dump_json(), source.model_dump_json()), tuple(counts)
    plan = Plan(
        *texts, size, stored.chunks, cores, measure_steps, none, tuple(obeyed), budget, kept
    )
    plan.save(workspace, index)
    shots = np.array([shot.first_frame for shot in manifest.shots], np.int32)
    shown, flashes = (
        np.flatnonzero(flags).astype(np.int32)
        for flags in (~np.asarray(manifest.frames.held), np.asarray(manifest.frames.flash))
    )
    write(
        workspace,
        "timeline",
        SettledFrames(shots, stored.blocks, stored.tracked, shown, flashes, none, none),
    )
    steps, _ = group_steps(0, stored.blocks.tolist(), shots, plan.frames, 0, plan)
    steps = [_after_measuring(step, plan) for step in steps] if measures else steps
    return [*measuring, *steps, *number_steps(len(steps)), *pack_steps(params, [])]


def _after_measuring(group: Step, plan: Plan) -> Step:
    measured = map(plan.track_step, plan.chunks_in(*group.numbers("before", "horizon")))
    return group.model_copy(update={"needs": (*group.needs, *dict.fromkeys(measured))})


def run_step(step: Step, workspace: Workspace) -> list[Step]:
    """Run any step after the plan."""
    return _KINDS[step.kind](step, workspace, load_plan(workspace))


def _number(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """The first numbering plans all the renders, and the final one the steps after them."""
    timeline, (windows, early) = load_timeline(workspace, plan), step.numbers("windows", "early")
    numbering = number_regions(workspace, timeline, windows, early, plan.owners)
    write(workspace, "numbering", numbering)
    early_end = int(numbering.windows[early - 1]) if early else 0
    renders = render_steps(plan, load_index(workspace), timeline.shown, early_end)
    longest_first = sorted(renders, key=lambda step: -round(step.frames / CHUNK))
    if step.name == EARLY:
        return longest_first
    hierarchies = hierarchy_steps(numbering)
    return [
        *hierarchies,
        *([] if early else longest_first),
        *last_steps(plan, renders, hierarchies),
    ]


_KINDS: dict[str, Callable[[Step, Workspace, Plan], list[Step]]] = {
    "track": track,
    "measure": measure,
    "settle": settle,
    "group": group,
    "number": _number,
    "hierarchy": hierarchy,
    "render": render,
    "pack": pack,
    "join": join_parts,
    "assemble": assemble,
}
