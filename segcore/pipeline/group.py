"""The steps that turn supervoxels into regions: group and hierarchy."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from segcore._util.arrays import Ints
from segcore._util.graph import sum_rows
from segcore.grouping.interface import Assignment, Summary
from segcore.grouping.methods import method_for
from segcore.pipeline.chunks import ChunkStore
from segcore.pipeline.files import open_result, read, write
from segcore.pipeline.numbering import Numbering, WindowColours, load_numbering
from segcore.pipeline.outlines import (
    Owned,
    group_by_owner,
    joint_summary,
    owner_maps,
    supervoxel_owners,
)
from segcore.pipeline.plan import Plan
from segcore.pipeline.rewinding import Rewinding
from segcore.pipeline.steps import Step, Workspace
from segcore.pipeline.windows import WindowSpan


def group(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Assign the supervoxels of one window."""
    window = WindowSpan(*step.numbers("before", "first", "end", "horizon"))
    method = method_for(plan.params, tick=lambda: workspace.report(0))
    with ChunkStore(workspace, plan) as store:
        blocks = dict(store.blocks(range(window.before, window.horizon)))
    state = before = None
    if window.continues:
        kind = tuple[Owned, ...] if plan.objects else method.state_type
        state = read(workspace, f"group-{step.index - 1}", "state", kind)
        before = blocks.pop(window.before)
    workspace.report(0)
    decided = sum(first < window.end for first in blocks)
    if plan.objects:
        owned = _with_owners(blocks, range(window.first, window.horizon), workspace, plan)
        state, assignment = group_by_owner(state, owned, decided, plan.params, plan.object_regions)
    else:
        state, assignment = method.group(state, before, list(blocks.values()), decided)
    regions, rows = np.unique(assignment.regions, return_inverse=True)
    sums = sum_rows(assignment.colours, rows.astype(np.int32), len(regions))
    write(workspace, "colours", WindowColours(window.first, regions, sums))
    write(workspace, "assignment", replace(assignment, colours=sums[:0]))
    write(workspace, "state", state)
    return []


def _with_owners(
    blocks: dict[int, Any], span: range, workspace: Workspace, plan: Plan
) -> list[tuple[Any, list[tuple[Ints, Ints]]]]:
    """Each block with its frames' supervoxel ids and their owners."""
    result, firsts = open_result(workspace), list(blocks)
    frames: list[list[tuple[Ints, Ints]]] = [[] for _ in blocks]
    with (
        ChunkStore(workspace, plan) as store,
        closing(owner_maps(result, plan.objects, span)) as maps,
    ):
        owners = Rewinding(maps, span.start, 0)
        for number, frame in store.frames(span):
            workspace.report(0)
            chosen = supervoxel_owners(frame, owners.at(number), plan.owners)
            frames[bisect_right(firsts, number) - 1].append((frame.ids, chosen))
    return list(zip(blocks.values(), frames, strict=True))


def hierarchy_steps(numbering: Numbering) -> list[Step]:
    """One for each run of shots that together have about a minute's windows."""
    firsts = np.searchsorted(numbering.windows, numbering.timeline.shots)
    starts = np.unique(firsts // 16, return_index=True)[1].tolist()
    return [
        Step(kind="hierarchy", index=index, phase="finish", arguments={"first": low, "end": high})
        for index, (low, high) in enumerate(pairwise([*starts, len(firsts)]))
    ]


def hierarchy(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Carry on merging the regions of some shots, for the coarser levels."""
    numbering, (first, end) = load_numbering(workspace), step.numbers("first", "end")
    summaries = (
        _summary(numbering.windows_of(shot), workspace, plan) for shot in range(first, end)
    )
    write(workspace, "summaries", tuple(summaries))
    return []


def _summary(windows: range, workspace: Workspace, plan: Plan) -> Summary:
    def assignment(window: int) -> Assignment:
        workspace.report(0)
        return load_assignment(workspace, window)

    def owned(owner: int, window: int) -> Owned:
        workspace.report(0)
        return read(workspace, f"group-{window}", "state", tuple[Owned, ...])[owner]

    if not plan.objects:
        return plan.method.summarise(_Lazy(assignment, windows))
    summaries, frames = {}, sum(assignment(window).frames for window in windows)
    for owner in range(plan.owners):
        presence = {window: owned(owner, window).presence for window in windows}
        if shown := [window for window in windows if presence[window]]:
            own = _Lazy(lambda window, owner=owner: owned(owner, window).assignment, shown)
            share = sum(presence.values()) / frames
            summaries[owner] = plan.method.summarise(own), int(own[0].regions[0]), share
    return joint_summary(summaries, plan.owners)


def load_assignment(workspace: Workspace, window: int) -> Assignment:
    return read(workspace, f"group-{window}", "assignment", Assignment)


class _Lazy(Sequence[Assignment]):
    """The assignments of some windows, each read only when it is asked for."""

    def __init__(self, load: Callable[..., Any], windows: Sequence[int]) -> None:
        self._load, self._windows = load, windows

    def __len__(self) -> int:
        return len(self._windows)

    def __getitem__(self, index: Any) -> Any:
        return self._load(self._windows[index])
