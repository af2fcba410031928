"""What merging knows of a supervoxel or a region, as sums, so that a merge is an addition."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.graph import Graph
from segcore._util.kernels import kernel
from segcore.cues.textons import STRENGTHS
from segcore.supervoxels import observation as seen
from segcore.supervoxels.observation import Evidence, pooled

# Columns of a node, as in `observation`. `CHROMA` is Lab's a and b, and `COLOURS` a histogram of
# each of L, a and b.
VOLUME, SALIENCE, PLAIN, RGB, CHROMA, TEXTURE = 0, 1, 2, 3, 6, 8
COLOURS = TEXTURE + STRENGTHS
_BINS = 16
PERIODS = COLOURS + 3 * _BINS
PERIOD, MOVED, PLACE = 5, seen.MOVED, seen.PLACE
"""From `PERIODS` on, each stretch of time has five columns: volume, motion against the scene, and
place in the scene."""

PERIOD_FRAMES = 8
TINY = np.float32(1e-12)

_MOST_PERIODS = 32  # Beyond this, neighbouring periods are pooled.
_UNLIKE = 9  # RGB distance at which two nodes' tie has fallen to 1/e.
_TIES = np.array([0.3, 0, 20], np.float32)  # Each column of a link, against a node's own volume.
_ROUNDS = 20
_CHROMA_BINS = ((np.arcsinh(np.arange(-1024, 1025) / 64) / 3.5 + 1) * 7.5).astype(np.float32)


def described(block: Evidence) -> Evidence:
    """A block's observations as nodes of one period."""
    sums = block.graph.nodes
    volumes = sums[:, [seen.VOLUME]]
    rgb = sums[:, seen.RGB : seen.PLAIN] / (255 * volumes + TINY)
    lab = np.asarray(cv2.cvtColor(rgb[None], cv2.COLOR_RGB2Lab)[0], np.float32)
    spreads = np.sqrt(sums[:, seen.SPREAD : seen.TEXTURE] / (volumes + TINY))
    nodes = np.hstack(
        [
            sums[:, [seen.VOLUME, seen.SALIENCE, seen.PLAIN]],
            sums[:, seen.RGB : seen.PLAIN],
            lab[:, 1:] * volumes,
            sums[:, seen.TEXTURE :],
            _histograms(lab, spreads, _CHROMA_BINS) * volumes,
            sums[:, :PERIOD],
        ]
    )
    return Evidence(block.ids, replace(block.graph, nodes=nodes))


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


def with_smooth_salience(graph: Graph) -> Graph:
    """Let nodes of like colour that touch, or follow each other, share their salience.

    Motion can be measured only where there is texture, so the plain parts of a thing seem still,
    and the plain ground beside it seems to move.
    """
    nodes, (first, second) = graph.nodes.copy(), graph.pairs.T
    volumes = nodes[:, VOLUME] + np.float32(1e-9)
    colours = nodes[:, RGB:CHROMA] / volumes[:, None]
    likeness = np.exp(-np.sqrt(np.square(colours[first] - colours[second]).sum(1)) / _UNLIKE)
    ties = likeness * (graph.links @ _TIES)
    nodes[:, SALIENCE] = volumes * _diffuse(nodes[:, SALIENCE].copy(), volumes, graph.pairs, ties)
    return replace(graph, nodes=nodes)


def by_period(nodes: Floats) -> Floats:
    """The timed columns of (N, D) nodes, as (N, periods, PERIOD)."""
    return nodes[:, PERIODS:].reshape(len(nodes), -1, PERIOD)


@kernel
def _diffuse(sums: Floats, volumes: Floats, pairs: Ints, ties: Floats) -> Floats:
    means, weights = sums / volumes, volumes.copy()
    for e in range(len(pairs)):
        weights[pairs[e, 0]] += ties[e]
        weights[pairs[e, 1]] += ties[e]
    for _ in range(_ROUNDS):
        totals = sums.copy()
        for e in range(len(pairs)):
            a, b = np.uint32(pairs[e, 0]), np.uint32(pairs[e, 1])
            totals[a] += ties[e] * means[b]
            totals[b] += ties[e] * means[a]
        means = totals / weights
    return means


@kernel
def _histograms(means: Floats, spreads: Floats, chroma_bins: Floats) -> Floats:
    """Three colours stand for each supervoxel's Gaussian. Bins of chroma are finest near grey."""
    histograms = np.zeros((len(means), 3 * _BINS), np.float32)
    for node in range(len(means)):
        for c in range(3):
            for offset, share in ((-1.73, 1 / 6), (0.0, 2 / 3), (1.73, 1 / 6)):
                value = means[node, c] + offset * spreads[node, c]
                place = (
                    chroma_bins[min(max(int(8 * value + 1024.5), 0), 2048)] if c else value * 0.15
                )
                # Shared between two bins, so that a bin's edge never parts like colours.
                place = min(max(place, 0), _BINS - 1.001)
                histograms[node, c * _BINS + int(place)] += share * (1 - place % 1)
                histograms[node, c * _BINS + int(place) + 1] += share * (place % 1)
    return histograms
