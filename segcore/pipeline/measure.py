"""The measure step, which takes the place of tracking when a result of layers is regrouped.

The features that layers are chosen by would be many times the size of the result. So they are not
stored, but measured again from the supervoxels and the source.
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

import numpy as np

from segcore._util.serialization import pack
from segcore._util.timing import stage, staged
from segcore.formats.supervoxels import ChunkFrames, ChunkGraph, ChunkNames
from segcore.grouping.layers.features import FrameFeatures, LabPicture, measure_features
from segcore.grouping.layers.grouper import fields_of
from segcore.pipeline.chunks import ChunkStore
from segcore.pipeline.files import write
from segcore.pipeline.plan import Plan, open_video
from segcore.pipeline.rewinding import Rewinding
from segcore.pipeline.source_frames import keep_frame
from segcore.pipeline.steps import Step, Workspace
from segcore.pipeline.timeline import load_timeline


def measure(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Store the graphs of a run of chunks, as their track step did."""
    chunks, timeline = plan.chunks_of(step), load_timeline(workspace, plan)
    own = range(plan.chunks[chunks[0]], plan.chunks[chunks[-1] + 1])
    tracked, shots = timeline.tracked.tolist(), set(timeline.shots.tolist())
    low, high = np.searchsorted(tracked, [own.start, own.stop])
    first = max(low - 1, 0)
    wanted = tracked[first : high + 1]

    def pictures() -> Iterator[LabPicture]:
        for number in wanted:
            frame = next(frame for frame in frames if frame.index == number)
            if number in own:
                keep_frame(frame, workspace, plan)
            yield LabPicture.of(frame.rgb(plan.working_size))

    def measured(stored: ChunkFrames, names: ChunkNames) -> Iterator[FrameFeatures]:
        seam = names[0].seam
        earlier = seam.later.painted(seam.later.values) if seam else None
        for index, number in enumerate(stored.numbers.tolist()):
            frame, place = stored.frame(index), int(np.searchsorted(timeline.tracked, number))
            ends = place + 1 == len(tracked) or tracked[place + 1] in shots
            before = None if number in shots else video.at(place - 1)
            now, after = video.at(place), None if ends else video.at(place + 1)
            with stage("evidence"):
                features = measure_features(frame, (before, now, after), earlier)
            if "fields" in plan.params.outputs:
                fields.append(fields_of(frame, features))
            workspace.report(number + 1 - own.start)
            earlier = frame.labels
            yield features

    with (
        open_video(workspace, plan.params) as reader,
        closing(reader.frames(wanted[0], wanted[-1] + 1)) as frames,
        ChunkStore(workspace, plan) as store,
    ):
        video = Rewinding(staged("decode", pictures()), first, 2)
        for chunk in chunks:
            stored, fields = store.read("frames", chunk, ChunkFrames), []
            features = list(measured(stored, store.read("names", chunk, ChunkNames)))
            starts = np.intersect1d(timeline.blocks, stored.numbers)
            places = [*np.searchsorted(stored.numbers, starts), len(features)]
            blocks = (plan.method.block(features[slice(*pair)]) for pair in pairwise(places))
            graph = ChunkGraph(stored.numbers, starts, tuple(map(pack, blocks)))
            write(workspace, f"graph-{chunk}", graph)
            write(workspace, f"fields-{chunk}", tuple(fields))
    return []
