"""What one frame shows of each supervoxel: all that the choice of layers rests on."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.graph import sum_rows
from segcore.cues.matching import match_labels
from segcore.grouping.layers.alignment import align, with_gradients
from segcore.supervoxels.cues import Cues
from segcore.supervoxels.handovers import handovers
from segcore.supervoxels.lifecycle import AREA, COLOUR, PLACE
from segcore.supervoxels.tracker import TrackerState

_UNSEEN = np.array([0, 0, 1e3, 0, 1e3, 0], np.float32)  # The match where there is no frame.
_FAINTEST = 0.06  # Least overlap that is kept, as a share of a mean label.


@dataclass(frozen=True)
class FrameFeatures:
    width: int
    height: int
    areas: Floats
    """(N,) pixels."""
    places: Floats
    """(N, 2) x and y."""
    looks: Floats
    """(N, 4) mean Lab and mean gradient."""
    rgb: Floats
    """(N, 3) mean colour."""
    matches: Floats
    """(N, 2, 6) as `align` gives them: to the next frame, and to the one before."""
    borders: Ints
    """(E, 2) labels that touch."""
    edges: Floats
    """(E, 2) the length of their boundary, and the sum of the gradient along it."""
    handovers: Ints
    """(F, 2) a label of the frame before, and one here that its pixels went to."""
    overlaps: Floats
    """(F,) how many did, discounted by their change of colour."""


def measure_features(last: TrackerState | None, track: TrackerState, cues: Cues) -> FrameFeatures:
    """Measure a tracked frame against its neighbours in the shot."""
    labels, sums = track.labels, track.graph.nodes
    areas, now = sums[:, AREA], with_gradients(cues.lab)
    lab = sums[:, COLOUR] / areas[:, None]
    matches = np.tile(_UNSEEN, (len(areas), 2, 1))
    passed, overlaps = np.empty((0, 2), np.int32), np.empty(0, np.float32)
    if cues.following is not None:
        matches[:, 0] = align(now, with_gradients(cues.following), labels, track.motions)
    if last is not None:
        back = match_labels(
            cues.lab, last.lab, labels, track.graph.pairs, -track.arrivals, -track.motions
        )
        matches[:, 1] = align(now, with_gradients(last.lab), labels, back)
        passed, overlaps = _handovers(last, track, lab)
    slopes = now[..., 3:].reshape(-1, 6)
    gradient = np.sqrt(np.einsum("ij,ij->i", slopes, slopes))
    texture, rgb = (
        sum_rows(values.reshape(labels.size, -1), labels.ravel(), len(areas)) / areas[:, None]
        for values in (gradient, cues.rgb.astype(np.float32))
    )
    return FrameFeatures(
        labels.shape[1],
        labels.shape[0],
        areas,
        sums[:, PLACE] / areas[:, None],
        np.hstack([lab, texture]),
        rgb,
        matches,
        track.graph.pairs,
        track.graph.links[:, :2],
        passed,
        overlaps,
    )


def _handovers(last: TrackerState, track: TrackerState, lab: Floats) -> tuple[Ints, Floats]:
    pairs, areas = handovers(last, track, track.lab, to_itself=True)
    before = last.graph.nodes[pairs[:, 0]]
    step = before[:, COLOUR] / before[:, AREA, None] - lab[pairs[:, 1]]
    overlaps = areas / (1 + np.square(step).sum(1) / 100)
    strong = overlaps > _FAINTEST * last.labels.size / len(lab)
    return pairs[strong], overlaps[strong]
