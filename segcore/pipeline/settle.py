"""The settle step: what outlasts a chunk. That is shots, names, drift and held frames.

It is serial and cheap, and takes a stretch of chunks at a time, so that grouping can begin while
later chunks are still being tracked.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Floats, Ints
from segcore._util.timing import stage
from segcore.formats.supervoxels import ChunkPart
from segcore.pipeline.files import read, write
from segcore.pipeline.held import HeldFrames
from segcore.pipeline.numbering import number_steps
from segcore.pipeline.plan import CHUNK, Plan
from segcore.pipeline.steps import Step, Workspace
from segcore.pipeline.timeline import SettledFrames
from segcore.pipeline.track import ChunkRecord, Edge
from segcore.pipeline.windows import next_windows
from segcore.supervoxels.stitching import stitch
from segcore.video import shots

_UNHURRIED = 8
"""Chunks before the end in which grouping waits for tracking, to fill the core that ends first."""


@dataclass(frozen=True)
class _Carried:
    """What one chunk leaves to the next."""

    tail: Edge
    """With the shot's names, and all its drift."""
    offset: Floats
    """The part of that drift which came from earlier chunks."""
    signature: Floats
    """Of the last frame that was not held."""
    next_name: int
    owed_shot: bool
    """A shot began after the last tracked frame."""


@dataclass(frozen=True)
class _State:
    carried: _Carried
    before: int
    blocks: Ints
    """With `before`, what `next_windows` has yet to place."""
    windows: int


@stage("settle")
def settle(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    chunks = np.flatnonzero(plan.settle_steps == step.index).tolist()
    state = read(workspace, f"settle-{step.index - 1}", "state", _State) if step.index else None
    carried = state.carried if state else None
    first, end = int(plan.chunks[chunks[0]]), int(plan.chunks[chunks[-1] + 1])
    near, cuts = plan.chunks_in(first - shots.REACH, end + shots.REACH), plan.params.cuts
    zero = int(plan.chunks[near.start])
    records = _shot_records(workspace, plan, near)
    found = shots.settle(records, cuts.add, cuts.remove, first=zero)
    uncut = [
        frame
        for frame in sorted(set(cuts.remove) & set(range(first, end)))
        if not np.concatenate(records)["found"][frame - zero]
        and shots.settle(records, remove=[frame], first=zero).starts
        == shots.settle(records, first=zero).starts
    ]
    flashes, patched = (
        np.flatnonzero(flags[first - zero : end - zero]).astype(np.int32) + first
        for flags in (found.flashes, found.patched)
    )

    parts = []
    for chunk in chunks:
        span, source = plan.span(chunk), plan.track_step(chunk)
        record = read(workspace, source, f"record-{chunk}", ChunkRecord)
        starts = [start for start in found.starts if start in span]
        carried, names, timeline = _settle_chunk(record, starts, carried, plan.method.drift_memory)
        write(workspace, f"names-{chunk}", names)
        parts.append(timeline)
    timeline = replace(
        SettledFrames.joined(parts),
        flashes=flashes,
        patched=patched,
        uncut=np.array(uncut, np.int32),
    )
    write(workspace, "timeline", timeline)

    assert carried is not None
    before, blocks = (state.before, state.blocks.tolist()) if state else (0, [])
    blocks += timeline.blocks.tolist()
    count = state.windows if state else 0
    steps, (before, blocks) = group_steps(before, blocks, timeline.shots, end, count, plan)
    write(
        workspace, "state", _State(carried, before, np.array(blocks, np.int32), count + len(steps))
    )
    if end == plan.frames:
        return steps + number_steps(count + len(steps))
    if plan.frames - end < min(_UNHURRIED * CHUNK, end):
        return [step.model_copy(update={"urgent": False}) for step in steps]
    return steps


def group_steps(
    before: int, blocks: list[int], starts: Ints, end: int, count: int, plan: Plan
) -> tuple[list[Step], tuple[int, list[int]]]:
    """Steps from number `count` for the undecided blocks before frame `end`, where new shots have
    these `starts`. Also returns `before` and `blocks` for the next call."""
    places = sorted({0, *np.searchsorted(blocks, starts).tolist(), len(blocks)})
    windows = []
    for low, high in pairwise(places):
        before = blocks[low] if low else before
        stop = blocks[high] if high < len(blocks) else end if end == plan.frames else None
        windows += next_windows(before, blocks[low:high], stop, plan.method.window)
    place = int(np.searchsorted(blocks, windows[-1].end)) if windows else 0
    before = blocks[place - 1] if place > places[-2] else before
    steps = [window.step(index) for index, window in enumerate(windows, count)]
    return steps, (before, blocks[place:])


def _shot_records(workspace: Workspace, plan: Plan, chunks: range) -> list[NDArray[Any]]:
    records = []
    for chunk in chunks:
        with workspace.open(plan.track_step(chunk), f"shots-{chunk}.npy") as file:
            records.append(np.lib.format.read_array(file))
    return records


def _settle_chunk(
    record: ChunkRecord, found: list[int], carried: _Carried | None, memory: Floats
) -> tuple[_Carried, tuple[ChunkPart, ...], SettledFrames]:
    """`found` has the frames of the chunk at which the shot finder starts a shot."""
    tracked = record.tracked
    places = {*np.searchsorted(tracked, found).tolist()}  # A shot starts on a tracked frame.
    places |= {*np.searchsorted(tracked, record.starts[1:]).tolist()}
    places |= {0} if not (carried and record.head) or carried.owed_shot else set()
    starts = tracked[sorted(places - {len(tracked)})]

    parts, next_name = [], carried.next_name if carried else 0
    for first in np.union1d(tracked[:1], starts).tolist():
        count = int(record.id_counts[np.searchsorted(record.starts, first, "right") - 1])
        names, seam = next_name + np.arange(count, dtype=np.int32), None
        offset = np.zeros_like(memory)
        if carried and record.head and first not in starts:
            head = record.head
            names, seam = stitch(carried.tail.supervoxels, head.supervoxels, count, next_name)
            offset = carried.tail.drift - (1 - memory) * carried.offset - head.drift
        next_name = max(next_name, int(names.max()) + 1)
        parts.append(ChunkPart(first, names, offset, seam))

    shown, signature = tracked, record.signature
    if carried and record.still and not len(starts):
        held = HeldFrames(carried.signature)
        if held.repeats(signature):
            shown, signature = tracked[:0], carried.signature
    last = record.tail.supervoxels
    tail = Edge(replace(last, ids=names[last.ids]), record.tail.drift + offset)
    return (
        _Carried(tail, offset, signature, next_name, len(tracked) in places),
        tuple(parts),
        SettledFrames(
            starts, np.union1d(record.blocks, starts), tracked, shown, *[tracked[:0]] * 3
        ),
    )
