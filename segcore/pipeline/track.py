"""The track step: the supervoxels of a run of chunks, each tracked on its own."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.serialization import pack
from segcore._util.timing import stage, staged
from segcore.formats.supervoxels import ChunkFrames, ChunkGraph, SupervoxelFrame
from segcore.grouping.interface import BLOCK, Observation
from segcore.pipeline.files import write
from segcore.pipeline.held import HeldFrames, signature
from segcore.pipeline.plan import WARM_UP, Plan, open_video
from segcore.pipeline.previews import preview_of_supervoxels
from segcore.pipeline.rewinding import Rewinding
from segcore.pipeline.source_frames import keep_frame
from segcore.pipeline.steps import Step, Workspace
from segcore.pipeline.tracking import track_frames, with_following
from segcore.video.shots import measure

_AHEAD = 4  # Frames beyond a chunk in which the next new picture is looked for.


@dataclass(frozen=True)
class Edge:
    """A frame at one end of a chunk, by which the chunk is joined to its neighbour."""

    supervoxels: SupervoxelFrame
    drift: Floats


@dataclass(frozen=True)
class ChunkRecord:
    """What the settle step needs of a chunk."""

    tracked: Ints
    """Its frames that are not held."""
    blocks: Ints
    """The first frame of each block."""
    starts: Ints
    """The frames at which the tracker began: its first, and those after cuts."""
    id_counts: Ints
    """How many ids it gave from each of those."""
    head: Edge | None
    """The last frame of the warm-up. None if the chunk begins with a cut."""
    tail: Edge
    still: bool
    """Nothing changed in the chunk. Its last frame was tracked all the same, in case too much
    has changed, little by little, since an earlier chunk."""
    signature: Floats
    """Of the tail."""


@dataclass(frozen=True)
class _Picture:
    number: int
    rgb: Bytes
    cut: bool
    signature: Floats


def track(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    chunks = plan.chunks_of(step)
    own = range(plan.chunks[chunks[0]], plan.chunks[chunks[-1] + 1])
    read, cuts = _with_margins(own, plan), plan.params.cuts
    records: dict[int, NDArray[Any]] = {}
    with (
        open_video(workspace, plan.params) as reader,
        closing(measure(reader, read.start, read.stop, cuts.add, cuts.remove)) as measured,
    ):
        size = plan.working_size

        def pictures() -> Iterator[_Picture]:
            for one in measured:
                records[one.frame.index] = one.record
                workspace.report(done)
                if one.frame.index in own:
                    keep_frame(one.frame, workspace, plan)
                rgb, alpha = one.frame.rgb(size), one.frame.alpha(size)
                yield _Picture(one.frame.index, rgb, one.cut, signature(rgb, alpha))

        done, video = 0, Rewinding(staged("decode", pictures()), read.start, WARM_UP + _AHEAD)
        for chunk in chunks:
            for picture, frame in _track_chunk(chunk, video, workspace, plan):
                done = picture.number + 1 - own.start
                workspace.report(done, partial(preview_of_supervoxels, picture.rgb, frame))
            shots = np.array([records.pop(number) for number in plan.span(chunk)])
            np.save(workspace.folder / f"shots-{chunk}.npy", shots, allow_pickle=False)
    return []


def _track_chunk(
    chunk: int, video: Rewinding[_Picture], workspace: Workspace, plan: Plan
) -> Iterator[tuple[_Picture, SupervoxelFrame]]:
    """Yields each frame as it is tracked, and then stores the chunk."""
    span, method = plan.span(chunk), plan.method
    pictures = _NewPictures(map(video.at, _with_margins(span, plan)), span, plan.frames)
    marked = with_following((picture, picture.rgb, picture.cut) for picture in pictures)
    wanted = takewhile(lambda item: item[0].number < span.stop, marked)

    head, last, new_shot = None, None, True
    numbers: list[int] = []
    frames: list[SupervoxelFrame] = []
    fields: list[Bytes | None] = []
    waiting: list[Any] = []
    blocks, block_starts, starts, id_counts = [], [], [], []
    with closing(track_frames(wanted, method, lambda: workspace.threads > 1)) as tracked:
        for picture, last, ends_shot in tracked:
            if picture.number < span.start:
                head = None if ends_shot else _edge(last)
                continue
            if new_shot:
                starts.append(picture.number)
                id_counts.append(int(head.supervoxels.ids.max()) + 1 if head and not frames else 0)
            if not waiting:
                block_starts.append(picture.number)
            id_counts[-1] = max(id_counts[-1], int(last.supervoxels.ids.max()) + 1)
            numbers.append(picture.number)
            frames.append(last.supervoxels)
            fields.append(last.fields)
            waiting.append(last.features)
            if len(waiting) == BLOCK or ends_shot:
                blocks.append(method.block(waiting))
                waiting = []
            new_shot, latest = ends_shot, picture.signature
            yield picture, last.supervoxels
    assert last is not None
    blocks += [method.block(waiting)] if waiting else []
    with stage("store"):
        own, firsts = np.array(numbers, np.int32), np.array(block_starts, np.int32)
        begun, counts = np.array(starts, np.int32), np.array(id_counts, np.int32)
        record = ChunkRecord(own, firsts, begun, counts, head, _edge(last), pictures.still, latest)
        write(workspace, f"record-{chunk}", record)
        write(workspace, f"frames-{chunk}", ChunkFrames.of(numbers, frames))
        write(workspace, f"graph-{chunk}", ChunkGraph(own, firsts, tuple(map(pack, blocks))))
        if "fields" in plan.params.outputs:
            write(workspace, f"fields-{chunk}", tuple(fields))


class _NewPictures:
    """The pictures to track for a chunk: its warm-up and its own, less those that are held, and
    then one for its last to look at, unless the video ends there."""

    def __init__(self, pictures: Iterator[_Picture], span: range, frames: int) -> None:
        self._pictures, self._span, self._frames = pictures, span, frames
        self.still = False

    def __iter__(self) -> Iterator[_Picture]:
        held, span, any_own = HeldFrames(), self._span, False
        warm_up: list[_Picture] = []
        for picture in self._pictures:
            if picture.cut:
                held = HeldFrames()
                warm_up = []
            new = not held.repeats(picture.signature)
            if picture.number < span.start:
                warm_up += [picture] * new
            elif picture.number < span.stop:
                forced = picture.number == span.stop - 1 and not any_own
                if new or forced:
                    yield from [*warm_up, picture]
                    warm_up, any_own, self.still = [], True, not new
            elif new or picture.number == min(span.stop + _AHEAD, self._frames) - 1:
                yield picture
                return


def _with_margins(span: range, plan: Plan) -> range:
    return range(max(span.start - WARM_UP, 0), min(span.stop + _AHEAD, plan.frames))


def _edge(observed: Observation[Any]) -> Edge:
    return Edge(observed.supervoxels, observed.drift)
