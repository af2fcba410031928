"""The measure step, which takes the place of tracking when a result of layers is regrouped.

The features that layers are chosen by would be many times the size of the result. So they are not
stored, but measured again from the supervoxels and the source.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice, pairwise

import numpy as np

from segcore._util.serialization import pack
from segcore._util.timing import stage, staged
from segcore.formats.supervoxels import ChunkFrames, ChunkGraph, ChunkNames, SupervoxelFrame
from segcore.grouping.layers.features import FrameFeatures, LabPicture, Pictures, measure_features
from segcore.grouping.layers.grouper import fields_of
from segcore.pipeline.chunks import ChunkStore
from segcore.pipeline.files import write
from segcore.pipeline.plan import Plan, open_video
from segcore.pipeline.rewinding import Rewinding
from segcore.pipeline.source_frames import keep_frame
from segcore.pipeline.steps import Step, Workspace
from segcore.pipeline.timeline import SettledFrames, load_timeline


def measure(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Store the graphs of a run of chunks, as their track step did."""
    chunks, timeline = plan.chunks_of(step), load_timeline(workspace, plan)
    own = range(plan.chunks[chunks[0]], plan.chunks[chunks[-1] + 1])
    with (
        closing(_pictures(own, timeline, workspace, plan)) as pictures,
        ChunkStore(workspace, plan) as store,
    ):
        for chunk in chunks:
            stored = store.read("frames", chunk, ChunkFrames)
            measured = _measured(stored, store.read("names", chunk, ChunkNames), pictures)
            features, fields = [], []
            for number, (frame, found) in zip(stored.numbers.tolist(), measured, strict=True):
                features.append(found)
                if "fields" in plan.params.outputs:
                    fields.append(fields_of(frame, found))
                workspace.report(number + 1 - own.start)
            starts = np.intersect1d(timeline.blocks, stored.numbers)
            places = [*np.searchsorted(stored.numbers, starts), len(features)]
            blocks = (plan.method.block(features[low:high]) for low, high in pairwise(places))
            graph = ChunkGraph(stored.numbers, starts, tuple(map(pack, blocks)))
            write(workspace, f"graph-{chunk}", graph)
            write(workspace, f"fields-{chunk}", tuple(fields))
    return []


def _measured(
    stored: ChunkFrames, names: ChunkNames, pictures: Iterator[Pictures]
) -> Iterator[tuple[SupervoxelFrame, FrameFeatures]]:
    seam = names[0].seam
    earlier = seam.later.painted(seam.later.values) if seam else None
    for place, around in enumerate(islice(pictures, len(stored.numbers))):
        with stage("evidence"):
            frame = stored.frame(place)
            features = measure_features(frame, around, earlier)
        earlier = frame.labels
        yield frame, features


def _pictures(
    span: range, timeline: SettledFrames, workspace: Workspace, plan: Plan
) -> Generator[Pictures]:
    """Each tracked frame of a span, between the tracked frames beside it in its shot."""
    tracked = timeline.tracked
    low, high = np.searchsorted(tracked, [span.start, span.stop]).tolist()
    starts = {*np.searchsorted(tracked, timeline.shots).tolist(), len(tracked)}
    first = max(low - 1, 0)
    wanted = tracked[first : high + 1].tolist()
    with (
        open_video(workspace, plan.params) as reader,
        closing(reader.frames(wanted[0], wanted[-1] + 1)) as frames,
    ):

        def converted(number: int) -> LabPicture:
            frame = next(frame for frame in frames if frame.index == number)
            if number in span:
                keep_frame(frame, workspace, plan)
            return LabPicture.of(frame.rgb(plan.working_size))

        video = Rewinding(staged("decode", map(converted, wanted)), first, 2)
        for place in range(low, high):
            before = None if place in starts else video.at(place - 1)
            yield before, video.at(place), None if place + 1 in starts else video.at(place + 1)
