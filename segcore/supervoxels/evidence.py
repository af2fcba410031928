"""What the first pass learns about supervoxels and their boundaries, as sums over frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.graph import Graph, sum_pairs
from segcore._util.kernels import kernel
from segcore.cues.light import fade_gain
from segcore.cues.textons import GRADIENT_TEXTONS
from segcore.supervoxels import lifecycle
from segcore.supervoxels.cues import Cues, to_lab
from segcore.supervoxels.tracker import TrackerState

# Columns of a node. Areas are shares of a frame, and each column is weighted by area.
# `PLAIN` is the part whose pixels equal their neighbours, as in drawings and screen recordings.
# `SHOWN` is the RGB in the video, and `RGB` the same without changes of light.
VOLUME, SHOWN, RGB, SALIENCE, PLAIN, COLOURS = 0, 1, 4, 7, 8, 9
_BINS = 16
TEXTONS = COLOURS + 3 * _BINS
PERIODS = TEXTONS + GRADIENT_TEXTONS
PERIOD, MOVED, PLACE = 5, 1, 3
"""From `PERIODS` on, each stretch of time has five columns: volume, motion against the scene, and
place in the scene."""

# Columns of a link: a boundary's length; weighted by it, the gradient on it and the steps in colour
# and motion across it; and the area that passed from one label to the other.
LENGTH, GRADIENT, COLOUR_STEP, MOTION_STEP, HANDOVER = range(5)

PERIOD_FRAMES = 8

_MOST_PERIODS = 32  # Beyond this, neighbouring periods are pooled.
_LEVELS = np.arange(-128, 129)
_LIGHT_BIN = np.clip(_LEVELS * (_BINS - 1) / 100, 0, _BINS - 1.001).astype(np.float32)
_CHROMA_BIN = ((np.arcsinh(_LEVELS / 8) / 3.5 + 1) * (_BINS - 1) / 2).astype(np.float32)


@dataclass(frozen=True)
class Evidence:
    ids: Ints
    """(N,) the label of each node."""
    graph: Graph


def observe(last: TrackerState | None, track: TrackerState, cues: Cues) -> Evidence:
    """Sum up one frame. Labels that died on the way to it are there too, with no volume."""
    sums, pairs, pixels = track.graph.nodes, track.graph.pairs, track.labels.size
    area = sums[:, lifecycle.AREA, None]
    speed = np.hypot(*track.against_scene.T)
    # Motion is judged against the frame's usual misfit, which parallax and flow errors raise.
    usual = 0.5 + 2 * np.median(speed)
    salience = (speed / (speed + usual))[:, None]

    ids = track.ids if last is None else np.concatenate([track.ids, last.ids])
    nodes = np.zeros((len(ids), PERIODS + PERIOD), np.float32)
    own = nodes[: len(sums)]
    # Changes of light are undone, or labels born later would look unlike those that they replace.
    rgb, lab = cues.rgb, cues.lab
    gain = round(20 / track.exposure) / 20 if cues.light == 1 else fade_gain(rgb)
    if gain != 1:
        rgb = np.asarray(cv2.convertScaleAbs(rgb, alpha=gain), np.uint8)
        lab = to_lab(rgb)
    _count_pixels(track.labels, rgb, lab, cues.textons, _LIGHT_BIN, _CHROMA_BIN, own)
    own *= area / np.maximum(own[:, VOLUME, None], 1)
    own[:, [VOLUME, PERIODS]] = area
    own[:, SALIENCE, None] = area * salience
    own[:, PERIODS + MOVED : PERIODS + PLACE] = (
        area * track.against_scene / (speed + usual)[:, None]
    )
    own[:, PERIODS + PLACE :] = (sums[:, lifecycle.PLACE] - area * track.panned) / np.sqrt(pixels)
    own[:, SHOWN:RGB] = own[:, RGB:SALIENCE] / gain
    own /= pixels

    colours = sums[:, lifecycle.COLOUR] / area
    colour_step, motion_step = (
        np.linalg.norm(values[pairs[:, 0]] - values[pairs[:, 1]], axis=1)
        for values in (colours, track.against_scene)
    )
    length, gradient = track.graph.links.T / np.float32(np.sqrt(pixels))
    steps = length * colour_step, length * motion_step / (motion_step + usual)
    links = np.column_stack([length, gradient, *steps, np.zeros_like(length)])
    if last is not None and last.black == track.black:
        passed, areas = sum_pairs(
            *_handovers(last.labels, last.lab, last.motions, track.labels, cues.lab, len(sums))
        )
        handovers = np.zeros((len(passed), links.shape[1]))
        handovers[:, HANDOVER] = areas[:, 0] / pixels
        pairs, links = np.concatenate([pairs, passed]), np.concatenate([links, handovers])
    return Evidence(ids, Graph(nodes, pairs, links.astype(np.float32)))


def pooled(parts: Sequence[Evidence]) -> Evidence:
    """Add evidence up by label. The ids come out sorted."""
    ids, groups = np.unique(np.concatenate([part.ids for part in parts]), return_inverse=True)
    starts = np.cumsum([0, *(len(part.ids) for part in parts)])
    graph = Graph(
        np.concatenate([part.graph.nodes for part in parts]),
        np.concatenate(
            [part.graph.pairs + start for part, start in zip(parts, starts, strict=False)]
        ),
        np.concatenate([part.graph.links for part in parts]),
    )
    return Evidence(ids, graph.contracted(groups.astype(np.int32), len(ids)))


def in_sequence(parts: Iterable[Evidence]) -> Evidence:
    """Add up evidence from one stretch of time after another, keeping their periods apart."""
    stills, timed = [], []
    for part in parts:
        stills.append(Evidence(part.ids, replace(part.graph, nodes=part.graph.nodes[:, :PERIODS])))
        timed.append(by_period(part.graph.nodes))
    total, periods = pooled(stills), sum(own.shape[1] for own in timed)
    kept, done = min(periods, _MOST_PERIODS), 0
    nodes = np.pad(total.graph.nodes, ((0, 0), (0, kept * PERIOD)))
    for part, own in zip(stills, timed, strict=True):
        rows = np.searchsorted(total.ids, part.ids)
        for sums in own.swapaxes(0, 1):
            column = PERIODS + PERIOD * (done * kept // periods)
            nodes[rows, column : column + PERIOD] += sums
            done += 1
    return Evidence(total.ids, replace(total.graph, nodes=nodes))


def by_period(nodes: Floats) -> Floats:
    """The timed columns of (N, D) nodes, as (N, periods, PERIOD)."""
    return nodes[:, PERIODS:].reshape(len(nodes), -1, PERIOD)


@kernel
def _count_pixels(
    labels: Ints,
    rgb: Bytes,
    lab: Floats,
    textons: Bytes,
    light: Floats,
    chroma: Floats,
    nodes: Floats,
) -> None:
    for y in range(labels.shape[0]):
        for x in range(y % 2, labels.shape[1], 2):
            label = np.uint32(labels[y, x])
            nodes[label, VOLUME] += 1
            nodes[label, TEXTONS + textons[y, x]] += 1
            below, right = min(y + 1, labels.shape[0] - 1), min(x + 2, labels.shape[1] - 1)
            differs = 0
            for c in range(3):
                differs |= (rgb[y, x, c] ^ rgb[below, x, c]) | (rgb[y, x, c] ^ rgb[y, right, c])
                nodes[label, RGB + c] += rgb[y, x, c]
                level = np.uint32(lab[y, x, c] + np.float32(128.5))
                # Shared between two bins, so that a bin's edge never parts like colours.
                place = chroma[level] if c else light[level]
                upper = place - np.floor(place)
                column = np.uint32(COLOURS + c * _BINS + np.uint32(place))
                nodes[label, column] += np.float32(1) - upper
                nodes[label, column + np.uint32(1)] += upper
            nodes[label, PLAIN] += differs == 0


@kernel
def _handovers(
    before: Ints, before_lab: Floats, motions: Floats, after: Ints, lab: Floats, offset: int
) -> tuple[Ints, Floats]:
    """Where each label's pixels went, among those that kept their colour and so were not hidden."""
    height, width = before.shape
    pairs, areas = np.empty((before.size, 2), np.int32), np.empty((before.size, 1), np.float32)
    count = 0
    for y in range(0, height, 2):
        for x in range(y // 2 % 2, width, 2):
            label = before[y, x]
            u, v = x + motions[label, 0] + 0.5, y + motions[label, 1] + 0.5
            if 0 <= u < width and 0 <= v < height:
                change = np.float32(0)
                for c in range(3):
                    change += (lab[int(v), int(u), c] - before_lab[y, x, c]) ** 2
                pairs[count, 0], pairs[count, 1] = label + offset, after[int(v), int(u)]
                areas[count, 0] = 4 / (1 + change / 50)
                count += 1
    return pairs[:count], areas[:count]
