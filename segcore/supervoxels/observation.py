"""What one frame shows of its supervoxels and their boundaries, as sums that add up over frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.graph import Graph
from segcore._util.kernels import kernel
from segcore.cues.light import fade_gain
from segcore.cues.textons import STRENGTHS
from segcore.supervoxels import lifecycle
from segcore.supervoxels.cues import Cues
from segcore.supervoxels.handovers import handovers
from segcore.supervoxels.salience import usual_speed
from segcore.supervoxels.tracker import TrackerState

# Columns of a node. Areas are shares of a frame, and each column is weighted by area.
# `SHOWN` is the RGB in the video, and `RGB` the same without changes of light. `SALIENCE`, from 0
# to 1, is how clearly it moves against the scene, and `MOVED` which way. `PLACE` is in the scene.
# `PLAIN` is the part whose pixels equal their neighbours, as in drawings and screen recordings.
# `SPREAD` is the variance of L, a and b, and `TEXTURE` a histogram of the textons' strengths.
VOLUME, MOVED, PLACE, SALIENCE, SHOWN, RGB, PLAIN, SPREAD, TEXTURE = 0, 1, 3, 5, 6, 9, 12, 13, 16
COLUMNS = TEXTURE + STRENGTHS

# Columns of a link: a boundary's length; weighted by it, the gradient on it; and the area that
# passed from one supervoxel to the other.
LENGTH, GRADIENT, HANDOVER = range(3)


@dataclass(frozen=True)
class Evidence:
    ids: Ints
    """(N,) the supervoxel or region of each node."""
    graph: Graph


def observe(last: TrackerState | None, track: TrackerState, cues: Cues) -> Evidence:
    """Sum up one frame. Supervoxels that died on the way to it are there too, with no volume."""
    sums, pairs, pixels = track.graph.nodes, track.graph.pairs, track.labels.size
    area = sums[:, lifecycle.AREA, None]
    means = sums / area
    speed = np.hypot(*track.against_scene.T)

    # A row for each label of the frame before: its heir's, or one of its own after all those.
    rows = np.full(len(last.ids) if last else 0, -1, np.int32)
    rows[track.sources[track.sources >= 0]] = np.flatnonzero(track.sources >= 0)
    gone = last.ids[rows < 0] if last else rows
    rows[rows < 0] = len(sums) + np.arange(len(gone))
    nodes = np.zeros((len(sums) + len(gone), COLUMNS), np.float32)
    own = nodes[: len(sums)]
    colours = np.ascontiguousarray(means[:, lifecycle.COLOUR])
    _count_pixels(track.labels, cues.rgb, cues.lab, cues.textons, colours, own)
    own /= np.maximum(own[:, VOLUME, None], 1)
    # Changes of light are undone, or labels born later would look unlike those that they replace.
    gain = round(20 / track.exposure) / 20 if cues.light == 1 else fade_gain(cues.rgb)
    own[:, RGB:PLAIN] = np.minimum(own[:, SHOWN:RGB] * gain, 255)
    own[:, VOLUME], own[:, SALIENCE] = 1, track.salience
    own[:, MOVED:PLACE] = track.against_scene / (speed + usual_speed(speed))[:, None]
    own[:, PLACE:SALIENCE] = (means[:, lifecycle.PLACE] - track.panned) / np.sqrt(pixels)
    own *= area / pixels

    links = np.zeros((len(pairs), HANDOVER + 1), np.float32)
    links[:, :HANDOVER] = track.graph.links / np.float32(np.sqrt(pixels))
    if last is not None and last.black == track.black:
        passed, areas = handovers(last, track, cues.lab)
        passed[:, 0] = rows[passed[:, 0]]
        pairs, links = (
            np.vstack([pairs, passed]),
            np.vstack([links, as_links(areas / np.float32(pixels))]),
        )
    return Evidence(np.concatenate([track.ids, gone]), Graph(nodes, pairs, links))


def as_links(areas: Floats) -> Floats:
    """The links between supervoxels that only hand over (E,) shares of a frame."""
    links = np.zeros((len(areas), HANDOVER + 1), np.float32)
    links[:, HANDOVER] = areas
    return links


def pooled(parts: Sequence[Evidence]) -> Evidence:
    """Add evidence up by id. The ids come out sorted."""
    ids, groups = np.unique(np.concatenate([part.ids for part in parts]), return_inverse=True)
    starts = np.cumsum([0, *(len(part.ids) for part in parts)], dtype=np.int32)
    graph = Graph(
        np.concatenate([part.graph.nodes for part in parts]),
        np.concatenate(
            [part.graph.pairs + start for part, start in zip(parts, starts, strict=False)]
        ),
        np.concatenate([part.graph.links for part in parts]),
    )
    return Evidence(ids, graph.contracted(groups.astype(np.int32), len(ids)))


@kernel
def _count_pixels(
    labels: Ints, rgb: Bytes, lab: Floats, textons: Bytes, colours: Floats, nodes: Floats
) -> None:
    height, width = labels.shape
    for y in range(height):
        below = min(y + 1, height - 1)
        for x in range(y % 2, width, 2):
            label, right = np.uint32(labels[y, x]), np.uint32(min(x + 2, width - 1))
            nodes[label, VOLUME] += np.float32(1)
            nodes[label, np.uint32(TEXTURE + textons[y, x] % STRENGTHS)] += np.float32(1)
            differs = 0
            for c in range(3):
                differs |= (rgb[y, x, c] ^ rgb[below, x, c]) | (rgb[y, x, c] ^ rgb[y, right, c])
                gap = lab[y, x, c] - colours[label, c]
                nodes[label, SHOWN + c] += np.float32(rgb[y, x, c])
                nodes[label, SPREAD + c] += gap * gap
            nodes[label, PLAIN] += np.float32(differs == 0)
