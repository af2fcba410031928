"""Birth, splitting, merging and death of supervoxels (section IV-D).

One cost decides them all: the scatter in colour, place and motion that joining two pieces adds.
Unexplained areas, and a few labels in turn, are broken into superpixels and put together again.
"""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Floats, Ints, Mask
from segcore._util.graph import Graph, adjacency, compact, inherit, root
from segcore._util.kernels import kernel
from segcore._util.pieces import Runs
from segcore.params.regions import Tracking

AREA, LIGHTNESS, COLOUR, PLACE, MOTION = 0, 1, slice(1, 4), slice(4, 6), slice(6, 8)
"""Columns of a label's sums."""

_SHARES = np.array([0.02, 0.1, 0.35, 1])  # Of the limit, in each pass over the pairs.


@dataclass(frozen=True)
class Regrouped:
    labels: Ints
    """(H, W), numbered from 0. Each label is one connected piece."""
    sources: Ints
    """(N,) each label's number before, or -1 if it is new."""
    graph: Graph
    """Sums for each label, and the length and strength of each boundary."""
    threshold: float
    """The going cost of a join, for the next frame."""


def regroup(
    labels: Ints,
    examined: Mask,
    detail: Floats,
    superpixels: Ints,
    lab: Floats,
    flow: Floats,
    edges: Floats,
    threshold: float | None,
    wanted: int,
    params: Tracking,
) -> Regrouped:
    """Turn a cut's (H, W) labels into about `wanted` connected ones.

    `examined` marks the labels that may split, and `detail` multiplies the cost of joining each
    one's pieces. Their last entries stand for the unexplained pixels.
    Without a `threshold`, as on a first frame, one is found that gives `wanted` labels.
    """
    unexplained = len(examined) - 1
    runs = Runs.of(_shatter(labels, examined, superpixels))
    pieces, count = runs.pieces()
    atoms = runs.painted(pieces)
    sums, owners = np.zeros((count, 8), np.float32), np.empty(count, np.int32)
    _sum_atoms(atoms, labels, lab, flow, sums, owners)
    graph = Graph(sums, *adjacency(atoms, edges))

    mean_area = labels.size / wanted
    scales = np.ones(8, np.float32)
    scales[PLACE], scales[MOTION] = params.compactness**2 / mean_area, params.motion_split**2
    least = params.min_area * mean_area
    floor = params.compactness**2 * mean_area / 8  # What it costs to join two flat half labels.

    def join(limit: float) -> tuple[Ints, int]:
        limits = (limit * params.hysteresis, limit, limit / params.hysteresis)
        atoms = sums.copy(), graph.pairs, owners, detail[owners]
        return compact(_join(*atoms, unexplained, scales, limits, least))

    if threshold is None:
        threshold = floor
        for step in 2.0 ** (4 / 2 ** np.arange(7)):
            threshold = threshold * step if join(threshold)[1] > wanted else threshold / step
    threshold = max(float(threshold), floor)
    groups, count = join(threshold)
    sources = inherit(groups, count, np.where(owners == unexplained, -1, owners), sums[:, AREA])
    steered = threshold * min(max(count / wanted, 0.5), 2) ** 0.5
    return Regrouped(
        runs.painted(groups[pieces]), sources, graph.contracted(groups, count), steered
    )


@kernel
def _shatter(labels: Ints, examined: Mask, superpixels: Ints) -> Ints:
    keys = np.empty_like(labels)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = np.uint32(labels[y, x])
            keys[y, x] = label + len(examined) * superpixels[y, x] * examined[label]
    return keys


@kernel
def _sum_atoms(
    atoms: Ints, labels: Ints, lab: Floats, flow: Floats, sums: Floats, owners: Ints
) -> None:
    for y in range(atoms.shape[0]):
        for x in range(atoms.shape[1]):
            atom = np.uint32(atoms[y, x])
            owners[atom] = labels[y, x]
            values = (np.float32(1), lab[y, x, 0], lab[y, x, 1], lab[y, x, 2])
            others = (np.float32(x), np.float32(y), flow[y, x, 0], flow[y, x, 1])
            for c in range(4):
                sums[atom, c] += values[c]
                sums[atom, 4 + c] += others[c]


@kernel
def _join(
    sums: Floats,
    pairs: Ints,
    owners: Ints,
    detail: Floats,
    unexplained: int,
    scales: Floats,
    limits: tuple[float, float, float],
    least: float,
) -> Ints:
    """Join the pairs that cost less than their limit, cheap ones first. Returns a forest.

    The `limits` hold within a label, within unexplained areas, and between labels. A piece under
    `least` pixels joins its cheapest neighbour whatever that costs.
    """
    parents = np.arange(len(sums), dtype=np.int32)
    partner, cheapest = np.zeros(len(sums), np.int32), np.empty(len(sums), np.float32)
    live = np.empty((len(pairs) + 1, 2), np.uint32)

    def cost(a: int, b: int) -> float:
        n, m, scatter = sums[a, 0], sums[b, 0], np.float32(0)
        for c in range(8):
            gap = sums[a, c] * m - sums[b, c] * n
            scatter += scales[c] * gap * gap
        scatter *= max(detail[a], detail[b])
        return scatter / (n * m * (n + m))  # type: ignore[no-any-return]

    def join(a: int, b: int) -> None:
        small, large = (a, b) if sums[a, 0] < sums[b, 0] else (b, a)
        parents[small] = large
        for c in range(8):
            sums[large, c] += sums[small, c]

    for between in (False, True):  # Labels are put together again before they meet others.
        count = 0
        for e in range(len(pairs)):
            live[count, 0], live[count, 1] = a, b = (
                root(parents, pairs[e, 0]),
                root(parents, pairs[e, 1]),
            )
            count += (a != b) & (between | (owners[a] == owners[b]))
        for share in _SHARES[len(_SHARES) - 1 if between else 0 :]:
            kept = 0
            for e in range(count):
                a, b = root(parents, live[e, 0]), root(parents, live[e, 1])
                kind = 2 if owners[a] != owners[b] else int(owners[a] == unexplained)
                price, crumb = cost(a, b), between & (min(sums[a, 0], sums[b, 0]) < least)
                if (a != b) & (price < share * limits[kind]) & (not crumb):
                    join(a, b)
                    continue
                # Joining only makes pieces dearer to join, so a pair that fails is not tried again.
                live[kept, 0], live[kept, 1] = a, b
                kept += (a != b) & ((price < limits[kind]) | crumb)
            count = kept
    while count:
        cheapest[:] = np.inf
        kept = 0
        for e in range(count):
            a, b = root(parents, live[e, 0]), root(parents, live[e, 1])
            if (a != b) & (min(sums[a, 0], sums[b, 0]) < least):
                live[kept, 0], live[kept, 1], price = a, b, cost(a, b)
                kept += 1
                partner[a] = b if price < cheapest[a] else partner[a]
                partner[b] = a if price < cheapest[b] else partner[b]
                cheapest[a], cheapest[b] = min(cheapest[a], price), min(cheapest[b], price)
        count = kept
        for a in range(len(sums)):
            if (cheapest[a] < np.inf) & (sums[a, 0] < least) & (parents[a] == a):
                b = root(parents, partner[a])
                if b != a:
                    join(a, b)
    return parents
