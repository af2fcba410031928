"""Layers as the pipeline sees them: assignments, affine motions, background and merge order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcore._util import serialization
from segcore._util.arrays import Floats, Ints
from segcore._util.graph import Graph, sum_pairs, sum_rows
from segcore._util.sizes import Size
from segcore.grouping.interface import Assignment, Summary

_PERIOD = 24  # Frames over which velocities are averaged, so that a limb goes as far as its body.


@dataclass(frozen=True)
class FrameLayers:
    """The layers of one frame."""

    names: Ints
    """(K,)"""
    sums: Floats
    """(K, 4) area; and weighted by it, `outwardness`, x and y."""
    motions: Floats
    """(K, 2, 3) affine maps to the next frame."""


@dataclass(frozen=True)
class _Notes:
    counts: Ints
    """(T,) layers in each frame."""
    rows: FrameLayers
    """Those of all frames, one after another."""


def outwardness(places: Floats, size: Size) -> Floats:
    """For (N, 2) pixels: near 0 in the frame's middle, and 1 on its rim."""
    x, y = ((2 * places[:, axis] + 1) / np.float32(size[axis]) - 1 for axis in (0, 1))
    return np.asarray(np.maximum(x * x, y * y) + 0.01, np.float32)


def layer_sums(layers: Ints, count: int, areas: Floats, places: Floats, size: Size) -> Floats:
    """`FrameLayers.sums` for `count` layers, from their parts' (N,) areas and (N, 2) places."""
    rows = np.column_stack([np.ones_like(areas), outwardness(places, size), places])
    return sum_rows(rows * areas[:, None], layers, count)


def assignment_on(
    frames: Sequence[FrameLayers], ids: Ints, layers: Ints, colours: Floats
) -> Assignment:
    """Give the frames' labels, with distinct (N,) `ids` and (N, 4) `colours`, their layers."""
    rows = FrameLayers(
        np.concatenate([frame.names for frame in frames]),
        np.concatenate([frame.sums for frame in frames]),
        np.concatenate([frame.motions for frame in frames]),
    )
    notes = _Notes(np.array([len(frame.names) for frame in frames], np.int32), rows)
    order = np.argsort(ids)
    return Assignment(
        len(frames), ids[order], layers[order], colours[order], serialization.pack(notes)
    )


def summarise(assignments: Sequence[Assignment]) -> Summary:
    """Describe a shot's layers. A level of its hierarchy counts layers, in one piece or not."""
    notes = [serialization.unpack(_Notes, assignment.notes) for assignment in assignments]
    counts = np.concatenate([one.counts for one in notes])
    frames = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    names = np.concatenate([one.rows.names for one in notes])
    sums = np.concatenate([one.rows.sums for one in notes])
    motions = np.concatenate([one.rows.motions for one in notes])
    background = int(np.bincount(names, sums[:, 1]).argmax())

    order = np.argsort(names, kind="stable")
    layer_frames, layer_rows, lives = [], [], {}
    for rows in np.split(order, np.flatnonzero(np.diff(names[order])) + 1):
        name, seen = int(names[rows[0]]), frames[rows]
        life = np.arange(seen[0], seen[-1] + 1)
        layer_frames.append(np.column_stack([np.full_like(life, name), life]))
        # A hidden layer is taken to move as it last did.
        layer_rows.append(rows[np.searchsorted(seen, life, "right") - 1])
        lives[name] = set(seen.tolist())
    merges, shared = _merge_order(_motion_gaps(frames, names, sums, motions), lives, background)
    return Summary(
        len(names) / len(counts),
        merges,
        ((len(names) - np.cumsum(shared)) / len(counts)).astype(np.float32),
        background,
        np.concatenate(layer_frames).astype(np.int32),
        motions[np.concatenate(layer_rows)],
    )


def _motion_gaps(frames: Ints, names: Ints, sums: Floats, motions: Floats) -> Graph:
    """Volumes by name; and for layers seen together, a weight and their weighted relative speed."""
    centres = np.column_stack([sums[:, 2:] / sums[:, :1], np.ones(len(sums))])
    pairs, links = [np.empty((0, 2), np.int32)], [np.empty((0, 2), np.float32)]
    for step in range(1, int(np.bincount(frames).max())):
        a = np.flatnonzero(frames[:-step] == frames[step:])
        b = a + step
        smaller = np.where(sums[a, 0] < sums[b, 0], a, b)
        gap = np.einsum("nij,nj->ni", motions[a] - motions[b], centres[smaller])
        keys = np.column_stack([names[a], names[b], frames[a] // _PERIOD])
        keys, groups = np.unique(keys, axis=0, return_inverse=True)
        weights = sums[smaller, :1]
        totals = sum_rows(np.hstack([weights, weights * gap]), groups.astype(np.int32), len(keys))
        pairs.append(keys[:, :2])
        links.append(np.column_stack([totals[:, 0], np.hypot(totals[:, 1], totals[:, 2])]))
    volumes = sum_rows(sums[:, :1], names, int(names.max()) + 1)
    return Graph(volumes, *sum_pairs(np.concatenate(pairs), np.concatenate(links)))


def _merge_order(
    graph: Graph, lives: dict[int, set[int]], background: int
) -> tuple[Ints, list[int]]:
    """Merge by Ward's cost on motion. Also returns in how many frames each pair was together."""
    merges, shared = [], []
    while len(lives) > 1:
        if len(graph.pairs):
            pair = graph.pairs[(graph.links[:, 1] ** 2 / graph.links[:, 0]).argmin()].tolist()
        else:
            pair = [background, min(lives.keys() - {background})]
        absorbed, kept = sorted(pair, key=lambda name: (name == background, graph.nodes[name, 0]))
        merges.append((kept, absorbed))
        shared.append(len(lives[kept] & lives[absorbed]))
        lives[kept] |= lives.pop(absorbed)
        groups = np.arange(len(graph.nodes), dtype=np.int32)
        groups[absorbed] = kept
        graph = graph.contracted(groups, len(groups))
    return np.array(merges, np.int32).reshape(-1, 2), shared
