"""`method=layers`, as the pipeline sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.pieces import Runs
from segcore._util.timing import stage
from segcore.grouping.interface import AnyMethod, Size, Summary, Tracked, Verdict
from segcore.grouping.layers.assignments import Showing, layer_sums, summarise, verdict_on
from segcore.grouping.layers.features import Sighting, sight
from segcore.grouping.layers.fields import edge_distances, fields_picture
from segcore.grouping.layers.outlines import sharpened
from segcore.grouping.layers.solver import find_layers
from segcore.grouping.layers.window import Window
from segcore.params import Params
from segcore.supervoxels.cues import Cues, measure_cues
from segcore.supervoxels.tracker import Track, advance

_CONTEXT = 8  # Decided frames that a window starts with.
_LEAST_LABEL = 30  # Mean pixels in a fine label, under which it cannot be matched.


def layers_method(params: Params, window: int) -> AnyMethod:
    """The solver that `params` names. Its verdicts wait for at most 1.5 × `window` frames."""
    window = min(window, params.layering.window)
    if params.layering.solver == "icm":
        from segcore.grouping.layers.paper.grouper import JointLayers

        return JointLayers(params, window)
    return GraphLayers(params, window)


@dataclass(frozen=True)
class Backlog:
    """The frames of the next window."""

    seen: tuple[Sighting, ...]
    settled: int
    """So many first frames have had their verdict."""
    names: Ints
    """The layers that the last window gave to the labels of the first frames, in turn."""
    next_name: int


class GraphLayers:
    """Tracks fine labels, and gives each of them a layer in each frame, a window at a time."""

    track_type = Track
    tally_type = Backlog

    def __init__(self, params: Params, window: int) -> None:
        self._params, self._window = params, window

    def measure(self, rgb: Bytes, following: Bytes | None) -> Cues:
        return measure_cues(rgb, following, self._labels(rgb), self._params)

    def advance(self, last: Track | None, cues: Cues) -> Track:
        return advance(last, cues, self._labels(cues.rgb), self._params)

    def judge(
        self, tally: Backlog | None, last: Track | None, track: Track, cues: Cues
    ) -> tuple[Backlog, Tracked, Verdict | None]:
        with stage("evidence"):
            seen = sight(last, track, cues)
            tally = tally or Backlog((), 0, np.empty(0, np.int32), 0)
            tally = replace(tally, seen=(*tally.seen, seen))
            fields = _fields(track, seen) if "fields" in self._params.outputs else None
            ids = _node_ids(track.frame, seen)
            neighbours = cues.following, last.lab if last else None
            labels = sharpened(track.labels, track.motions, seen, cues.lab, neighbours)
            tracked = Tracked(Runs.of(labels), ids, track.motions, track.arrivals, fields)
        ended, verdict = cues.following is None, None
        if ended or len(tally.seen) - tally.settled == self._window * 3 // 2:
            with stage("layers"):
                end = len(tally.seen) if ended else tally.settled + self._window
                size = track.labels.shape[1], track.labels.shape[0]
                tally, verdict = self._decide(tally, end, track.frame + 1 - len(tally.seen), size)
        return tally, tracked, verdict

    def summarise(self, verdicts: Sequence[Verdict]) -> Summary:
        return summarise(verdicts)

    def _labels(self, rgb: Bytes) -> int:
        return max(min(self._params.tracking.labels, rgb[..., 0].size // _LEAST_LABEL), 1)

    def _decide(self, tally: Backlog, end: int, first: int, size: Size) -> tuple[Backlog, Verdict]:
        """Settle the backlog's frames before `end`. It begins at frame `first` of the shot."""
        window = Window.of(tally.seen, size, self._params.layering)
        known, earlier = np.unique(tally.names, return_inverse=True)
        found = find_layers(window, earlier.astype(np.int32), tally.settled, self._params.layers)
        used, numbers = np.unique(found.layers, return_inverse=True)
        layers, old = numbers.astype(np.int32), used[used < len(known)]
        born = tally.next_name + np.arange(len(used) - len(old))
        names = np.concatenate([known[old], born]).astype(np.int32)
        maps = window.affine_maps(layers, len(names))

        frames, ids, colours = [], [], []
        for t in range(tally.settled, end):
            seen = tally.seen[t]
            sums = layer_sums(layers[window.nodes(t)], len(names), seen.areas, seen.places, size)
            there = sums[:, 0] > 0
            frames.append(Showing(names[there], sums[there], maps[t, there]))
            ids.append(_node_ids(first + t, seen))
            colours.append(np.insert(seen.rgb, 0, 1, axis=1) * seen.areas[:, None])
        decided = names[layers[window.starts[tally.settled] : window.starts[end]]]
        verdict = verdict_on(frames, np.concatenate(ids), decided, np.concatenate(colours))
        start = max(end - _CONTEXT, 0)
        rest = names[layers[window.starts[start] :]]
        return Backlog(tally.seen[start:], end - start, rest, tally.next_name + len(born)), verdict


def _node_ids(frame: int, seen: Sighting) -> Ints:
    """A label can change layer, so each frame has names of its own, which no window repeats."""
    return np.arange(len(seen.areas), dtype=np.int32) + np.int32(frame % 1024 << 20)


def _fields(track: Track, seen: Sighting) -> Bytes:
    forward, backward = seen.matches.swapaxes(0, 1)
    motions = np.where(forward[:, 5:] >= backward[:, 5:], forward[:, :2], -backward[:, :2])
    distances = edge_distances(track.labels, 1)
    return fields_picture(motions[track.labels], track.labels, seen.rgb, distances)
