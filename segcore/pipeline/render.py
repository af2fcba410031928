"""The render step: refine the regions of a run of chunks at full size, and encode them."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.timing import stage
from segcore.pipeline.files import open_result, read, write
from segcore.pipeline.final_labels import (
    Rendered,
    context_frames,
    frames_read_beyond,
    rendered_frames,
    shown_borders,
    within,
)
from segcore.pipeline.numbering import EARLY, FINAL, load_numbering
from segcore.pipeline.outlines import conformed, owner_maps
from segcore.pipeline.parts import PartWriter
from segcore.pipeline.plan import TRACK_SHARE, Plan, chunk_runs
from segcore.pipeline.previews import preview_of
from segcore.pipeline.region_totals import RegionTotals
from segcore.pipeline.steps import Step, Workspace
from segcore.video.index import FrameIndex

_LONGEST_HOLD = 128  # More repeats than this at the end of a step get steps of their own.


def render_steps(plan: Plan, index: FrameIndex, shown: Ints, early_end: int) -> list[Step]:
    """A step either begins on a new picture or repeats another's last, so repeats are exact.

    Those that read no frame from `early_end` on need only the early numbering.
    """
    borders = shown_borders(plan, shown)
    share = (1 - TRACK_SHARE if len(plan.track_steps) else 1) / plan.frames
    steps: list[Step] = []

    def add(parts: list[int], end: int, repeats: list[str], repeated: bool) -> None:
        numbering = EARLY if end + frames_read_beyond(plan) <= early_end else FINAL
        steps.append(
            Step(
                kind="render",
                index=len(steps),
                needs=[numbering, *repeats],
                phase="finish",
                frames=end - parts[0],
                weight=share * (end - parts[0]),
                arguments={"parts": list(parts), "repeated": repeated},
            )
        )

    for run in chunk_runs(index, borders, context_frames(plan)[0], plan.cores):
        parts = []
        for chunk in run:
            parts.append(borders[chunk])
            end = borders[chunk + 1]
            last = int(shown[np.searchsorted(shown, end) - 1])
            holds = [*range(last + _LONGEST_HOLD, end, _LONGEST_HOLD), end]
            if len(holds) > 1 or chunk == run[-1]:
                add(parts, holds[0], [], len(holds) > 1)
                parts, owner = [], steps[-1].name
                for low, high in pairwise(holds):
                    add([low], high, [owner], False)
    return steps


def render(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Each chunk becomes a part of its own, so that no file depends on the length of the steps."""
    numbered_by, *repeats = step.needs
    starts = cast(list[int], step.arguments["parts"])
    numbering = load_numbering(workspace, numbered_by)
    span, colours = range(starts[0], starts[0] + step.frames), numbering.palette
    new = set() if repeats else set(within(numbering.timeline.shown, span))
    now = read(workspace, repeats[0], "last", Rendered) if repeats else None
    totals = RegionTotals(len(colours))
    with (
        closing(rendered_frames(span, workspace, plan, numbering)) as rendered,
        closing(_owners(span, workspace, plan)) as owners,
        stage("write"),
    ):
        for first, end in pairwise([*starts, span.stop]):
            stem = workspace.folder / str(first)
            with PartWriter(stem, plan.size, plan.params.outputs, colours, totals) as part:
                for number in range(first, end):
                    now = next(rendered) if number in new else now
                    assert now is not None
                    labels = now.labels
                    if plan.objects:
                        offset = numbering.offsets[numbering.shot_at(number)]
                        labels = conformed(labels, next(owners), plan.owners, offset)
                    part.write(number, labels, now.rgb)
                    if now.fields is not None:
                        part.write_fields(now.fields)
                    workspace.report(number + 1 - span.start, partial(preview_of, labels, colours))
    write(workspace, "totals", totals.rows())
    write(workspace, "parts", np.array(starts))
    if step.arguments["repeated"]:
        write(workspace, "last", now)
    return []


def _owners(span: range, workspace: Workspace, plan: Plan) -> Generator[Bytes, None, None]:
    yield from owner_maps(open_result(workspace), plan.objects, span)
