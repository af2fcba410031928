"""`method=regions`, as the pipeline sees it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.graph import Graph
from segcore._util.pieces import Runs
from segcore._util.timing import stage
from segcore.formats.supervoxels import Seam, SupervoxelFrame
from segcore.grouping.interface import BLOCK, Assignment, Observation, Summary, supervoxel_count
from segcore.grouping.regions.blocks import Block
from segcore.grouping.regions.components import FrameComponents
from segcore.grouping.regions.windows import MergeState, decide, hierarchy
from segcore.params import Params
from segcore.supervoxels import observation as columns
from segcore.supervoxels.cues import Cues, measure_cues
from segcore.supervoxels.lifecycle import AREA
from segcore.supervoxels.observation import Evidence, as_links, observe, pooled
from segcore.supervoxels.tracker import TrackerState, advance

_WEAR = 2  # Pixels that refinement takes from a small region.
_SPLITTING = 0.0, 0.02, 0.045, 0.06  # Share of regions that it cuts in two, by its rounds.

_Features = tuple[Evidence, FrameComponents]


class Regions:
    """Tracks supervoxels, and merges them to the number of regions that was asked for."""

    block_type = Block
    state_type = MergeState
    drift_memory = np.array([0.8, 1, 1], np.float32)
    """The drift is log exposure, and the pan in x and y. A new light becomes the usual one."""

    def __init__(self, params: Params, window: int, finest: int = 0) -> None:
        self._params, self.window = params, window
        self._least_labels = 2 * max(params.regions, finest)

    def most_regions(self, pixels: int) -> int:
        return self._labels(pixels) * 5 // 6

    def measure(self, rgb: Bytes, following: Bytes | None) -> Cues:
        return measure_cues(rgb, following, self._labels(rgb[..., 0].size), self._params)

    def advance(self, last: TrackerState | None, cues: Cues) -> TrackerState:
        return advance(last, cues, self._labels(cues.rgb[..., 0].size), self._params)

    @stage("evidence")
    def observe(
        self, last: TrackerState | None, track: TrackerState, cues: Cues
    ) -> Observation[_Features]:
        pixels = track.labels.size
        areas = track.graph.nodes[:, AREA] / np.float32(pixels)
        refinement = _WEAR / pixels, _SPLITTING[min(self._params.finishing.smoothing, 3)]
        frame = FrameComponents(track.ids, areas, track.graph.pairs, cues.black, *refinement)
        return Observation(
            SupervoxelFrame(Runs.of(track.labels), track.ids, track.motions, track.arrivals),
            (observe(last, track, cues), frame),
            np.array([np.log(track.exposure), *track.panned / np.sqrt(pixels)], np.float32),
        )

    @stage("evidence")
    def block(self, features: Sequence[_Features]) -> Block:
        evidence, frames = zip(*features, strict=True)
        return Block.of(pooled(evidence), frames[:: BLOCK // 2], [one.ids for one in frames])

    def stitched(self, block: Block, names: Ints, drift: Floats, seam: Seam | None) -> Block:
        graph = block.evidence.graph
        nodes = graph.nodes.copy()
        nodes[:, columns.RGB : columns.PLAIN] *= np.exp(-drift[0])
        nodes[:, columns.PLACE : columns.SALIENCE] -= nodes[:, [columns.VOLUME]] * drift[1:]
        parts = [Evidence(names[block.ids], replace(graph, nodes=nodes))]
        if seam:
            ids = np.concatenate([seam.earlier_ids, seam.later_ids])
            pairs = seam.pairs + np.array([0, len(seam.earlier_ids)], np.int32)
            empty = np.zeros((len(ids), nodes.shape[1]), np.float32)
            parts.append(Evidence(ids, Graph(empty, pairs, as_links(seam.areas))))
        components = [replace(one, ids=names[one.ids]) for one in block.components]
        return Block.of(pooled(parts), components, [names[ids] for ids in block.frames])

    def sliced(self, block: Block, frames: slice) -> Block:
        first, end, _ = frames.indices(block.length)
        return replace(block, shown=block.shown >> np.uint8(first), length=end - first)

    @stage("merge")
    def group(
        self, state: MergeState | None, before: Block | None, blocks: Sequence[Block], decided: int
    ) -> tuple[MergeState, Assignment]:
        state = state or MergeState.empty()
        return decide(state, blocks, decided, self._params.regions, self._params.merging)

    @stage("merge")
    def summarise(self, assignments: Sequence[Assignment]) -> Summary:
        return hierarchy(assignments, self._params.regions, self._params.merging)

    def _labels(self, pixels: int) -> int:
        return max(supervoxel_count(self._params.tracking.labels, pixels), self._least_labels)
