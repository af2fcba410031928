"""The render step: refine the regions of a run of chunks at full size, and encode them."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import cast

import numpy as np

from segcore._util.arrays import Bytes, Ints, Mask
from segcore._util.threads import ahead
from segcore._util.timing import stage, staged
from segcore.pipeline.chunks import ChunkStore
from segcore.pipeline.files import open_result, read, write
from segcore.pipeline.group import Numbering, load_assignment, load_numbering
from segcore.pipeline.outlines import conformed, owner_maps
from segcore.pipeline.parts import PartWriter
from segcore.pipeline.plan import TRACK_SHARE, Plan, chunk_runs, open_video
from segcore.pipeline.previews import preview_of
from segcore.pipeline.region_totals import RegionTotals
from segcore.pipeline.rewinding import Rewinding
from segcore.pipeline.steps import Step, Workspace
from segcore.refine.frames import SWEEP, GroupedFrame, context, refined, swept_back
from segcore.video.index import FrameIndex
from segcore.video.reader import Frame

_LONGEST_HOLD = 128  # More repeats than this at the end of a step get steps of their own.
_FURTHEST = 3  # Frames of the video that are read for each frame of context, as some are held.


@dataclass(frozen=True)
class _Rendered:
    labels: Ints
    rgb: Bytes
    fields: Bytes | None


@dataclass(frozen=True)
class _Source:
    number: int
    rgb: Bytes
    opaque: Mask | None


def render_steps(plan: Plan, index: FrameIndex, shown: Ints) -> list[Step]:
    """A step either begins on a new picture or repeats another's last, so repeats are exact."""
    borders = _borders(plan, shown)
    share = (1 - TRACK_SHARE if plan.tracks else 1) / plan.frames
    steps: list[Step] = []

    def add(parts: list[int], end: int, needs: list[str], repeated: bool) -> None:
        steps.append(
            Step(
                kind="render",
                index=len(steps),
                needs=needs,
                phase="finish",
                frames=end - parts[0],
                weight=share * (end - parts[0]),
                arguments={"parts": list(parts), "repeated": repeated},
            )
        )

    for run in chunk_runs(index, borders, _context(plan)[0], plan.cores):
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
    starts, numbering = cast(list[int], step.arguments["parts"]), load_numbering(workspace)
    span, colours = range(starts[0], starts[0] + step.frames), numbering.colours
    new = set() if step.needs else set(_within(numbering.timeline.shown, span))
    now = read(workspace, step.needs[0], "last", _Rendered) if step.needs else None
    totals = RegionTotals(len(colours))
    with (
        closing(_rendered(span, workspace, plan, numbering)) as rendered,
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


def _rendered(
    span: range, workspace: Workspace, plan: Plan, numbering: Numbering
) -> Generator[_Rendered, None, None]:
    """The frames of a span that are not held. Each chunk is refined on its own."""

    def spare() -> bool:
        return workspace.threads > 1

    shown, params = numbering.timeline.shown, plan.params
    chunks = [range(*pair) for pair in pairwise(_borders(plan, shown)) if pair[0] in span]
    fed = [_with_context(chunk, shown, plan) for chunk in chunks]
    with (
        open_video(workspace, params) as reader,
        closing(reader.frames(fed[0][0], fed[-1][-1] + 1)) as frames,
        ChunkStore(workspace, plan) as store,
    ):
        places = {number: place for place, number in enumerate(sorted(set(chain(*fed))))}
        wanted = (frame for frame in staged("decode", frames) if frame.index in places)
        video = Rewinding(wanted, 0, sum(_context(plan)))
        video.at(0)  # Seeking reports to the workspace, so it must be on this thread.
        fields = lru_cache(1)(lambda chunk: store.read("fields", chunk, tuple[Bytes, ...]))
        for chunk, numbers in zip(chunks, fed, strict=True):
            grouped = _grouped(
                numbers, lambda number: video.at(places[number]), store, workspace, numbering
            )
            with closing(ahead(grouped, spare)) as ready:
                swept = swept_back(ready, 0) if params.finishing.backward else ready
                with closing(ahead(refined(swept, params), spare)) as finished:
                    for source, labels in finished:
                        if source.number not in chunk:
                            continue
                        picture = None
                        if "fields" in params.outputs:
                            own = plan.chunks_in(source.number, source.number + 1)[0]
                            before = range(plan.chunks[own], source.number)
                            picture = fields(own)[len(_within(numbering.timeline.tracked, before))]
                        opaque = source.opaque
                        labels = labels if opaque is None else labels * opaque
                        yield _Rendered(labels, source.rgb, picture)


def _grouped(
    numbers: list[int],
    frame_at: Callable[[int], Frame],
    store: ChunkStore,
    workspace: Workspace,
    numbering: Numbering,
) -> Iterator[GroupedFrame[_Source]]:
    timeline, assignment = numbering.timeline, lru_cache(1)(partial(load_assignment, workspace))
    for number, supervoxels in staged("store", store.frames(range(numbers[0], numbers[-1] + 1))):
        if number in numbers:
            window = int(np.searchsorted(numbering.windows, number, "right")) - 1
            shot = numbering.shot_at(number)
            place = len(_within(timeline.tracked, range(numbering.windows[window], number)))
            regions = assignment(window).regions_of(place, supervoxels) + numbering.offsets[shot]
            with stage("decode"):
                frame = frame_at(number)
                source = _Source(number, frame.rgb(), frame.opaque())
            yield GroupedFrame.of(source, shot, source.rgb, supervoxels, regions)


def _borders(plan: Plan, shown: Ints) -> list[int]:
    """The chunks' borders, each moved on to the next frame that is not held."""
    moved = np.append(shown, plan.frames)[np.searchsorted(shown, plan.chunks)]
    return sorted(set(moved.tolist()))


def _context(plan: Plan) -> tuple[int, int]:
    before, after = context(plan.params)
    return before, after + SWEEP // 2 * plan.params.finishing.backward


def _with_context(chunk: range, shown: Ints, plan: Plan) -> list[int]:
    """The frames that refinement is fed for a chunk."""
    before, after = _context(plan)
    earlier = _within(shown, range(chunk.start - _FURTHEST * before, chunk.start))
    own = _within(shown, chunk)
    later = _within(shown, range(chunk.stop, own[-1] + 1 + _FURTHEST * after))
    return [*earlier[max(len(earlier) - before, 0) :], *own, *later[:after]]


def _within(frames: Ints, span: range) -> list[int]:
    low, high = np.searchsorted(frames, [span.start, span.stop])
    return list(frames[low:high].tolist())
