"""`method=layers`, as the pipeline sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.pieces import Runs
from segcore._util.sizes import Size
from segcore._util.timing import stage
from segcore.grouping.interface import Assignment, Summary, SupervoxelFrame
from segcore.grouping.layers.assignments import Showing, assignment_on, layer_sums, summarise
from segcore.grouping.layers.features import FrameFeatures, sight
from segcore.grouping.layers.fields import edge_distances, fields_picture
from segcore.grouping.layers.outlines import sharpened
from segcore.grouping.layers.solver import find_layers
from segcore.grouping.layers.window import Window
from segcore.params import Params
from segcore.supervoxels.cues import Cues, measure_cues
from segcore.supervoxels.tracker import TrackerState, advance

_CONTEXT = 8  # Decided frames that a window starts with.
_LEAST_LABEL = 30  # Mean pixels in a supervoxel, under which it cannot be matched.


@dataclass(frozen=True)
class Backlog:
    """The frames of the next window."""

    seen: tuple[FrameFeatures, ...]
    settled: int
    """So many first frames have had their assignment."""
    names: Ints
    """The layers that the last window gave to the labels of the first frames, in turn."""
    next_name: int


class GraphLayers:
    """Tracks supervoxels, and gives each of them a layer in each frame, a window at a time."""

    track_type = TrackerState
    state_type = Backlog

    def __init__(self, params: Params, window: int) -> None:
        self._params, self._window = params, window

    def measure(self, rgb: Bytes, following: Bytes | None) -> Cues:
        return measure_cues(rgb, following, self._labels(rgb), self._params)

    def advance(self, last: TrackerState | None, cues: Cues) -> TrackerState:
        return advance(last, cues, self._labels(cues.rgb), self._params)

    def assign(
        self, backlog: Backlog | None, last: TrackerState | None, track: TrackerState, cues: Cues
    ) -> tuple[Backlog, SupervoxelFrame, Assignment | None]:
        with stage("evidence"):
            seen = sight(last, track, cues)
            backlog = backlog or Backlog((), 0, np.empty(0, np.int32), 0)
            backlog = replace(backlog, seen=(*backlog.seen, seen))
            fields = _fields(track, seen) if "fields" in self._params.outputs else None
            ids = _node_ids(track.frame, seen)
            neighbours = cues.following, last.lab if last else None
            labels = sharpened(track.labels, track.motions, seen, cues.lab, neighbours)
            tracked = SupervoxelFrame(Runs.of(labels), ids, track.motions, track.arrivals, fields)
        ended, assignment = cues.following is None, None
        if ended or len(backlog.seen) - backlog.settled == self._window * 3 // 2:
            with stage("layers"):
                end = len(backlog.seen) if ended else backlog.settled + self._window
                size = track.labels.shape[1], track.labels.shape[0]
                backlog, assignment = self._decide(
                    backlog, end, track.frame + 1 - len(backlog.seen), size
                )
        return backlog, tracked, assignment

    def summarise(self, assignments: Sequence[Assignment]) -> Summary:
        return summarise(assignments)

    def _labels(self, rgb: Bytes) -> int:
        return max(min(self._params.tracking.labels, rgb[..., 0].size // _LEAST_LABEL), 1)

    def _decide(
        self, backlog: Backlog, end: int, first: int, size: Size
    ) -> tuple[Backlog, Assignment]:
        """Settle the backlog's frames before `end`. It begins at frame `first` of the shot."""
        window = Window.of(backlog.seen, size, self._params.layering)
        known, earlier = np.unique(backlog.names, return_inverse=True)
        found = find_layers(window, earlier.astype(np.int32), backlog.settled, self._params.layers)
        used, numbers = np.unique(found.layers, return_inverse=True)
        layers, old = numbers.astype(np.int32), used[used < len(known)]
        born = backlog.next_name + np.arange(len(used) - len(old))
        names = np.concatenate([known[old], born]).astype(np.int32)
        maps = window.affine_maps(layers, len(names))

        frames, ids, colours = [], [], []
        for t in range(backlog.settled, end):
            seen = backlog.seen[t]
            sums = layer_sums(layers[window.nodes(t)], len(names), seen.areas, seen.places, size)
            there = sums[:, 0] > 0
            frames.append(Showing(names[there], sums[there], maps[t, there]))
            ids.append(_node_ids(first + t, seen))
            colours.append(np.insert(seen.rgb, 0, 1, axis=1) * seen.areas[:, None])
        decided = names[layers[window.starts[backlog.settled] : window.starts[end]]]
        assignment = assignment_on(frames, np.concatenate(ids), decided, np.concatenate(colours))
        start = max(end - _CONTEXT, 0)
        rest = names[layers[window.starts[start] :]]
        return Backlog(
            backlog.seen[start:], end - start, rest, backlog.next_name + len(born)
        ), assignment


def _node_ids(frame: int, seen: FrameFeatures) -> Ints:
    """A label can change layer, so each frame has names of its own, which no window repeats."""
    return np.arange(len(seen.areas), dtype=np.int32) + np.int32(frame % 1024 << 20)


def _fields(track: TrackerState, seen: FrameFeatures) -> Bytes:
    forward, backward = seen.matches.swapaxes(0, 1)
    motions = np.where(forward[:, 5:] >= backward[:, 5:], forward[:, :2], -backward[:, :2])
    distances = edge_distances(track.labels, 1)
    return fields_picture(motions[track.labels], track.labels, seen.rgb, distances)
