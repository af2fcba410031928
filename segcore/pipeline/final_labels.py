"""The final labels of a run of chunks, each refined on its own."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np

from segcore._util.arrays import Bytes, Ints, Mask
from segcore._util.threads import ahead
from segcore._util.timing import stage, staged
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.params import Params
from segcore.pipeline.chunks import ChunkStore
from segcore.pipeline.numbering import Numbering
from segcore.pipeline.plan import Plan
from segcore.pipeline.region_maps import region_maps
from segcore.pipeline.rewinding import Rewinding
from segcore.pipeline.source_frames import source_frames
from segcore.pipeline.steps import Workspace
from segcore.refine.crossfade import Crossfade
from segcore.refine.frames import SWEEP, GroupedFrame, context, refined, swept_back
from segcore.video.raw import Pixels

_FADE = 10  # Frames at the end of a chunk that are crossfaded into the next.
_FURTHEST = 3  # Frames of the video that are read for each frame of context, as some are held.


@dataclass(frozen=True)
class Rendered:
    labels: Ints
    rgb: Bytes
    fields: Bytes | None


@dataclass(frozen=True)
class _Source:
    number: int
    rgb: Bytes
    opaque: Mask | None
    supervoxels: SupervoxelFrame


def rendered_frames(
    span: range, workspace: Workspace, plan: Plan, numbering: Numbering
) -> Generator[Rendered, None, None]:
    """The frames of a span that are not held. Each chunk is refined on its own."""

    def spare() -> bool:
        return workspace.threads > 1

    shown, params = numbering.timeline.shown, plan.params
    chunks = [range(*pair) for pair in pairwise(shown_borders(plan, shown)) if pair[0] in span]
    fed = [_with_context(chunk, shown, plan) for chunk in chunks]
    places = {number: place for place, number in enumerate(sorted(set(chain(*fed))))}
    with (
        closing(source_frames(list(places), workspace, plan)) as frames,
        ChunkStore(workspace, plan) as store,
    ):
        video = Rewinding(staged("decode", frames), 0, sum(context_frames(plan)))
        video.at(0)  # Seeking reports to the workspace, so it must be on this thread.
        fields = lru_cache(1)(lambda chunk: store.read("fields", chunk, tuple[Bytes, ...]))
        for chunk, numbers in zip(chunks, fed, strict=True):
            grouped = _grouped(
                numbers, lambda number: video.at(places[number]), store, workspace, numbering
            )
            following = range(chunk.stop, chunk.stop + 1)
            handed_on = _with_context(following, shown, plan) if chunk.stop < plan.frames else []
            with closing(_refined(grouped, chunk, handed_on, params, spare)) as finished:
                for source, labels in finished:
                    picture = None
                    if "fields" in params.outputs:
                        own = plan.chunks_in(source.number, source.number + 1)[0]
                        before = range(plan.chunks[own], source.number)
                        picture = fields(own)[len(within(numbering.timeline.tracked, before))]
                    opaque = source.opaque
                    yield Rendered(
                        labels if opaque is None else labels * opaque, source.rgb, picture
                    )


def _refined(
    grouped: Iterator[GroupedFrame[_Source]],
    chunk: range,
    handed_on: list[int],
    params: Params,
    spare: Callable[[], bool],
) -> Generator[tuple[_Source, Ints], None, None]:
    """A chunk's frames with their final ids. `handed_on` has those that the next one starts with.

    Refinement keeps outlines where they were, and the next chunk's starts with no such memory. So
    this chunk works out how the next will see its last frame, and crossfades into that.
    """
    shared: list[GroupedFrame[_Source]] = []

    def noted() -> Iterator[GroupedFrame[_Source]]:
        for one in grouped:
            shared.extend([one] * (one.frame.number in handed_on))
            yield one

    def refine(frames: Iterable[GroupedFrame[_Source]]) -> Iterator[tuple[_Source, Ints]]:
        return refined(swept_back(frames, 0) if params.finishing.backward else frames, params)

    waiting: deque[tuple[_Source, Ints]] = deque()
    with closing(ahead(refine(noted()), spare)) as finished:
        for source, labels in finished:
            if source.number in chunk:
                waiting.append((source, labels))
            if len(waiting) > (_FADE if handed_on else 0):
                yield waiting.popleft()
    own = sum(one.frame.number in chunk for one in shared)
    if own and shared[0].shot == shared[-1].shot:
        last, labels = waiting.pop()
        fresh = next(labels for source, labels in refine(shared) if source is last)
        with stage("crossfade"):
            fade = Crossfade(fresh, labels, labels.shape[1] / last.supervoxels.runs.width)
            for back in range(1, len(waiting) + 1):
                source, labels = waiting[-back]
                backwards = replace(source.supervoxels, arrivals=-source.supervoxels.motions)
                waiting[-back] = source, fade.apply(back / _FADE, backwards, labels)
        waiting.append((last, fresh))
    yield from waiting


def _grouped(
    numbers: list[int],
    frame_at: Callable[[int], Pixels],
    store: ChunkStore,
    workspace: Workspace,
    numbering: Numbering,
) -> Iterator[GroupedFrame[_Source]]:
    span = range(numbers[0], numbers[-1] + 1)
    for number, supervoxels, regions in region_maps(span, store, numbering, workspace):
        if number in numbers:
            frame = frame_at(number)
            source = _Source(number, frame.rgb, frame.opaque, supervoxels)
            shot = numbering.shot_at(number)
            grouped = GroupedFrame.of(source, shot, source.rgb, supervoxels, supervoxels.ids)
            yield replace(grouped, slice=replace(grouped.slice, regions=regions))


def shown_borders(plan: Plan, shown: Ints) -> list[int]:
    """The chunks' borders, each moved on to the next frame that is not held."""
    moved = np.append(shown, plan.frames)[np.searchsorted(shown, plan.chunks)]
    return sorted(set(moved.tolist()))


def context_frames(plan: Plan) -> tuple[int, int]:
    before, after = context(plan.params)
    return before, after + SWEEP // 2 * plan.params.finishing.backward


def frames_read_beyond(plan: Plan) -> int:
    """The most that rendering reads after the end of its span."""
    return _FURTHEST * context_frames(plan)[1] + 1


def _with_context(chunk: range, shown: Ints, plan: Plan) -> list[int]:
    """The frames that refinement is fed for a chunk."""
    before, after = context_frames(plan)
    earlier = within(shown, range(chunk.start - _FURTHEST * before, chunk.start))
    own = within(shown, chunk)
    later = within(shown, range(chunk.stop, own[-1] + 1 + _FURTHEST * after))
    return [*earlier[max(len(earlier) - before, 0) :], *own, *later[:after]]


def within(frames: Ints, span: range) -> list[int]:
    low, high = np.searchsorted(frames, [span.start, span.stop])
    return list(frames[low:high].tolist())
