"""`method=regions`, as the pipeline sees it."""

from collections.abc import Sequence

import numpy as np

from segcore._util.arrays import Bytes
from segcore._util.pieces import Runs
from segcore._util.timing import stage
from segcore.grouping.interface import Summary, Tracked, Verdict
from segcore.grouping.regions.components import Census
from segcore.grouping.regions.windows import BLOCK, Tally, decide, hierarchy
from segcore.params import Params
from segcore.supervoxels.cues import Cues, measure_cues
from segcore.supervoxels.evidence import observe
from segcore.supervoxels.lifecycle import AREA
from segcore.supervoxels.tracker import Track, advance

_EROSION = 2  # Pixels that smoothing takes from a small region.


class Regions:
    """Tracks fine labels, and merges them to the number of regions that was asked for."""

    track_type = Track
    tally_type = Tally

    def __init__(self, params: Params, window: int) -> None:
        self._params = params
        self._labels = max(params.tracking.labels, 2 * params.regions)
        self._blocks = window // BLOCK

    def measure(self, rgb: Bytes, following: Bytes | None) -> Cues:
        return measure_cues(rgb, following, self._labels, self._params)

    def advance(self, last: Track | None, cues: Cues) -> Track:
        return advance(last, cues, self._labels, self._params)

    def judge(
        self, tally: Tally | None, last: Track | None, track: Track, cues: Cues
    ) -> tuple[Tally, Tracked, Verdict | None]:
        with stage("evidence"):
            areas = track.graph.nodes[:, AREA] / np.float32(track.labels.size)
            loss = _EROSION / track.labels.size
            census = Census(track.ids, areas, track.graph.pairs, loss, cues.black)
            tally = (tally or Tally.empty()).with_frame(observe(last, track, cues), census)
            tracked = Tracked(Runs.of(track.labels), track.ids, track.motions, track.arrivals)
        ended, verdict = cues.following is None, None
        if ended or tally.frames == self._blocks * 3 // 2 * BLOCK:
            with stage("merge"):
                blocks = len(tally.blocks) if ended else self._blocks
                tally, verdict = decide(tally, blocks, self._params.regions, self._params.merging)
        return tally, tracked, verdict

    def summarise(self, verdicts: Sequence[Verdict]) -> Summary:
        return hierarchy(verdicts, self._params.regions, self._params.merging)
