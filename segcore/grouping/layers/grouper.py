"""`method=layers`, as the pipeline sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.pieces import Runs
from segcore._util.timing import stage
from segcore.formats.supervoxels import Seam, SupervoxelFrame
from segcore.grouping.interface import Assignment, Observation, Summary, frame_ids, supervoxel_count
from segcore.grouping.layers.assignments import FrameLayers, assignment_on, layer_sums, summarise
from segcore.grouping.layers.features import FrameFeatures, LabPicture, Pictures, measure_features
from segcore.grouping.layers.fields import edge_distances, fields_picture
from segcore.grouping.layers.outlines import sharpened
from segcore.grouping.layers.solver import find_layers
from segcore.grouping.layers.window import Window
from segcore.params import Params
from segcore.supervoxels.cues import Cues, measure_cues
from segcore.supervoxels.tracker import TrackerState, advance

_Cues = tuple[Cues, LabPicture | None]  # With the next picture.


@dataclass(frozen=True)
class _Track:
    state: TrackerState
    pictures: Pictures
    frame: SupervoxelFrame


@dataclass(frozen=True)
class FeatureBlock:
    frames: tuple[FrameFeatures, ...]


@dataclass(frozen=True)
class LayerState:
    names: Ints
    """The layers that the last window gave to the labels of its frames, in turn, from the last
    block that it decided."""
    next_name: int


class GraphLayers:
    """Tracks supervoxels, and gives each of them a layer in each frame, a window at a time."""

    block_type = FeatureBlock
    state_type = LayerState
    drift_memory = np.empty(0, np.float32)

    def __init__(self, params: Params, window: int, tick: Callable[[], None]) -> None:
        self._params, self.window, self._tick = params, window, tick

    def most_regions(self, pixels: int) -> int:
        return 0

    def measure(self, rgb: Bytes, following: Bytes | None) -> _Cues:
        cues = measure_cues(rgb, following, self._labels(rgb), self._params)
        with stage("evidence"):
            return cues, None if following is None else LabPicture.of(following)

    def advance(self, last: _Track | None, cues: _Cues) -> _Track:
        measured, after = cues
        rgb = measured.rgb
        state = advance(last.state if last else None, measured, self._labels(rgb), self._params)
        with stage("sharpen"):
            before, now = last.pictures[1:] if last else (None, None)
            pictures = before, now or LabPicture.of(rgb), after
            frame = SupervoxelFrame(Runs.of(state.labels), state.ids, state.motions, state.arrivals)
            return _Track(state, pictures, sharpened(frame, pictures).as_stored())

    @stage("evidence")
    def observe(
        self, last: _Track | None, track: _Track, cues: _Cues
    ) -> Observation[FrameFeatures]:
        frame = track.frame
        features = measure_features(frame, track.pictures, last.frame.labels if last else None)
        fields = fields_of(frame, features) if "fields" in self._params.outputs else None
        # A copy, without the labels that the frame has cached: a whole chunk of these is held.
        return Observation(replace(frame), features, self.drift_memory, fields)

    def block(self, features: Sequence[FrameFeatures]) -> FeatureBlock:
        return FeatureBlock(tuple(features))

    def stitched(
        self, block: FeatureBlock, names: Ints, drift: Floats, seam: Seam | None
    ) -> FeatureBlock:
        """Features name no ids, but the first frame's handovers come from the warm-up's labels."""
        if seam is None:
            return block
        first, pairs = block.frames[0], seam.pairs[np.argsort(-seam.areas, kind="stable")]
        later, largest = np.unique(pairs[:, 1], return_index=True)
        earlier = np.full(len(seam.later_ids), -1, np.int32)
        earlier[later] = pairs[largest, 0]
        handovers = np.column_stack([earlier[first.handovers[:, 0]], first.handovers[:, 1]])
        known = handovers[:, 0] >= 0
        first = replace(first, handovers=handovers[known], overlaps=first.overlaps[known])
        return FeatureBlock((first, *block.frames[1:]))

    def sliced(self, block: FeatureBlock, frames: slice) -> FeatureBlock:
        return FeatureBlock(block.frames[frames])

    @stage("layers")
    def group(
        self,
        state: LayerState | None,
        before: FeatureBlock | None,
        blocks: Sequence[FeatureBlock],
        decided: int,
    ) -> tuple[LayerState, Assignment]:
        state = state or LayerState(np.empty(0, np.int32), 0)
        context = before.frames if before else ()
        frames = [*context, *(frame for block in blocks for frame in block.frames)]
        first, size = len(context), (frames[0].width, frames[0].height)
        end = first + sum(len(block.frames) for block in blocks[:decided])

        window = Window.of(frames, size, self._params.layering, self._tick)
        known, earlier = np.unique(state.names, return_inverse=True)
        found = find_layers(window, earlier.astype(np.int32), first, self._params.layers)
        used, numbers = np.unique(found.layers, return_inverse=True)
        layers, old = numbers.astype(np.int32), used[used < len(known)]
        born = state.next_name + np.arange(len(used) - len(old))
        names = np.concatenate([known[old], born]).astype(np.int32)
        maps = window.affine_maps(layers, len(names))

        shown, ids, colours = [], [], []
        for t, frame in enumerate(frames[first:end], first):
            sums = layer_sums(layers[window.nodes(t)], len(names), frame.areas, frame.places, size)
            there = sums[:, 0] > 0
            shown.append(FrameLayers(names[there], sums[there], maps[t, there]))
            ids.append(frame_ids(t - first, len(frame.areas)))
            colours.append(np.insert(frame.rgb, 0, 1, axis=1) * frame.areas[:, None])
        chosen = names[layers[window.starts[first] : window.starts[end]]]
        assignment = assignment_on(shown, np.concatenate(ids), chosen, np.concatenate(colours))
        rest = names[layers[window.starts[end - len(blocks[decided - 1].frames)] :]]
        return LayerState(rest, state.next_name + len(born)), replace(assignment, by_frame=True)

    def summarise(self, assignments: Sequence[Assignment]) -> Summary:
        return summarise(assignments)

    def _labels(self, rgb: Bytes) -> int:
        return supervoxel_count(self._params.tracking.labels, rgb[..., 0].size)


def fields_of(frame: SupervoxelFrame, features: FrameFeatures) -> Bytes:
    """The frame's picture for fields.mp4."""
    forward, backward = features.matches.swapaxes(0, 1)
    motions = np.where(forward[:, 5:] >= backward[:, 5:], forward[:, :2], -backward[:, :2])
    distances = edge_distances(frame.labels, 1)
    return fields_picture(motions[frame.labels], frame.labels, features.rgb, distances)
