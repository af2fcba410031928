"""The order of a segmentation's steps, and what each kind runs.

    plan → track (each run of chunks) → settle (each stretch) → group (each window), pack
         → number → render (each run of chunks), hierarchy → join, assemble

A regrouping of stored supervoxels goes from its plan straight to the group steps. For layers it
measures the supervoxels first. In a long video most renders begin before the last groups, after an
early number step.
"""

from collections.abc import Callable

from segcore.params import Params
from segcore.pipeline.assemble import assemble, join_parts, last_steps, pack
from segcore.pipeline.files import write
from segcore.pipeline.group import group, hierarchy, hierarchy_steps
from segcore.pipeline.measure import measure
from segcore.pipeline.numbering import EARLY, number_regions
from segcore.pipeline.plan import (
    CHUNK,
    Plan,
    describe_source,
    load_index,
    load_plan,
    plan_tracking,
)
from segcore.pipeline.render import render, render_steps
from segcore.pipeline.settle import settle
from segcore.pipeline.steps import Resources, Step, Workspace
from segcore.pipeline.timeline import load_timeline
from segcore.pipeline.track import track
from segcore.video.metadata import Limits
from segcore.video.reader import VideoReader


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
