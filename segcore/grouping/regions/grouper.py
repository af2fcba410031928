"""`method=regions`, as the pipeline sees it."""

from collections.abc import Sequence

import numpy as np

from segcore._util.arrays import Bytes
from segcore._util.pieces import Runs
from segcore._util.timing import stage
from segcore.grouping.interface import Assignment, Summary, SupervoxelFrame
from segcore.grouping.regions.components import FrameComponents
from segcore.grouping.regions.windows import BLOCK, MergeState, decide, hierarchy
from segcore.params import Params
from segcore.supervoxels.cues import Cues, measure_cues
from segcore.supervoxels.evidence import observe
from segcore.supervoxels.lifecycle import AREA
from segcore.supervoxels.tracker import TrackerState, advance

_EROSION = 2  # Pixels that smoothing takes from a small region.


class Regions:
    """Tracks supervoxels, and merges them to the number of regions that was asked for."""

    track_type = TrackerState
    state_type = MergeState

    def __init__(self, params: Params, window: int) -> None:
        self._params = params
        self._labels = max(params.tracking.labels, 2 * params.regions)
        self._blocks = window // BLOCK

    def measure(self, rgb: Bytes, following: Bytes | None) -> Cues:
        return measure_cues(rgb, following, self._labels, self._params)

    def advance(self, last: TrackerState | None, cues: Cues) -> TrackerState:
        return advance(last, cues, self._labels, self._params)

    def assign(
        self, state: MergeState | None, last: TrackerState | None, track: TrackerState, cues: Cues
    ) -> tuple[MergeState, SupervoxelFrame, Assignment | None]:
        with stage("evidence"):
            areas = track.graph.nodes[:, AREA] / np.float32(track.labels.size)
            loss = _EROSION / track.labels.size
            frame = FrameComponents(track.ids, areas, track.graph.pairs, loss, cues.black)
            state = (state or MergeState.empty()).with_frame(observe(last, track, cues), frame)
            tracked = SupervoxelFrame(
                Runs.of(track.labels), track.ids, track.motions, track.arrivals
            )
        ended, assignment = cues.following is None, None
        if ended or state.frames == self._blocks * 3 // 2 * BLOCK:
            with stage("merge"):
                blocks = len(state.blocks) if ended else self._blocks
                state, assignment = decide(
                    state, blocks, self._params.regions, self._params.merging
                )
        return state, tracked, assignment

    def summarise(self, assignments: Sequence[Assignment]) -> Summary:
        return hierarchy(assignments, self._params.regions, self._params.merging)
