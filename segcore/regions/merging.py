"""The order in which labels merge into regions, and regions into coarser ones."""

import numpy as np

from segcore.arrays import Floats, Ints
from segcore.kernels import kernel
from segcore.regions.evidence import (
    COLOUR_STEP,
    COLOURS,
    GRADIENT,
    HANDOVER,
    LAB,
    LENGTH,
    MOTION_STEP,
    MOVED,
    PERIOD,
    PERIODS,
    SALIENCE,
    TEXTONS,
    VOLUME,
)
from segcore.regions.graph import Graph, compact
from segcore.regions.params import Merging

_LOYALTY = 1.2  # Log of the factor by which an earlier window's decision sways a merge.
_SAME = -20.0  # Added to the log cost of a pair that nothing tells apart.
_TINY = np.float32(1e-12)


def merge_order(graph: Graph, params: Merging, earlier: Ints | None = None) -> tuple[Ints, int]:
    """Merge the cheapest linked pair until none is left.

    `earlier` has the region that each node was given before, or -1. Returns (M, 2) nodes, the
    kept one first, and how many of the first merges join nodes that look the same.
    """
    weights = np.array([
        params.lightness, params.chroma, params.colours, params.textures, params.gradient,
        params.colour_step, params.motion_step, params.motion, params.salience,
        params.size, params.duration, params.shape, params.continuity,
    ], np.float32)  # fmt: skip
    names = np.arange(len(graph.nodes), dtype=np.int32)
    earlier = np.full(len(names), -1, np.int32) if earlier is None else earlier.copy()
    order, same, all_same = [np.empty((0, 2), np.int32)], 0, True
    # Pricing every link anew after each merge would cost the square of a big region's neighbours.
    # Each round takes the cheapest few instead, and checks them against the merges it has made.
    while len(graph.pairs):
        count = len(names)
        outlines = np.bincount(graph.pairs.ravel(), graph.links[:, LENGTH].repeat(2), count)
        nodes = graph.nodes.copy(), outlines.astype(np.float32), earlier
        costs = _costs(*nodes, graph.pairs, graph.links, weights)
        quota = int(count * (0.3 if count > 1000 else 0.15 if count > 300 else 0.08))
        alike = costs < _SAME / 2
        all_same = all_same and bool(alike.any())
        quota = min(quota, int(alike.sum()) - 1 if all_same else len(costs) - 1)
        cheapest = np.argpartition(costs, quota)[: quota + 1]
        cheapest = cheapest[np.argsort(costs[cheapest], kind="stable")]
        parents, merges = _merge(
            *nodes, graph.pairs[cheapest], graph.links[cheapest], weights, costs[cheapest[-1]]
        )
        order.append(names[merges])
        same += len(merges) * all_same
        roots = parents == np.arange(count)
        names, earlier, graph = names[roots], earlier[roots], graph.contracted(*compact(parents))
    return np.concatenate(order), same


def groups_after(merges: Ints, count: int) -> tuple[Ints, int]:
    """Each of `count` nodes' group after some merges, and the number of groups."""
    parents = np.arange(count, dtype=np.int32)
    parents[merges[:, 1]] = merges[:, 0]
    return compact(parents)


@kernel
def _histogram_distance(p: Floats, q: Floats, total: float) -> float:
    """Hellinger's, from 0 to 1. `total` is the geometric mean of the two sums."""
    common = np.float32(0)
    for c in range(len(p)):
        common += np.sqrt(p[c] * q[c])
    return np.sqrt(max(1 - common / total, 0))  # type: ignore[no-any-return]


@kernel
def _cost(p: Floats, q: Floats, outline: float, link: Floats, weights: Floats) -> float:
    """The log cost of merging node `p` with the larger `q`, given the shorter of their outlines."""
    n, m = p[VOLUME] + _TINY, q[VOLUME] + _TINY
    lightness = abs(p[LAB] / n - q[LAB] / m)
    chroma = np.hypot(p[LAB + 1] / n - q[LAB + 1] / m, p[LAB + 2] / n - q[LAB + 2] / m)
    both = np.sqrt(n * m)
    together = motion = squares = np.float32(0)
    for c in range(PERIODS, len(p), PERIOD):
        squares += p[c] * p[c]
        if p[c] > 0 and q[c] > 0:
            dx = p[c + MOVED] / p[c] - q[c + MOVED] / q[c]
            dy = p[c + MOVED + 1] / p[c] - q[c + MOVED + 1] / q[c]
            together += min(p[c], q[c])
            motion += min(p[c], q[c]) * np.sqrt(dx * dx + dy * dy)
    # Area that passes from one to the other counts as boundary without any contrast.
    contact = link[LENGTH] + 2.5 * link[HANDOVER] + _TINY
    differences = (
        weights[0] * lightness
        + weights[1] * chroma
        + weights[2] * _histogram_distance(p[COLOURS:TEXTONS], q[COLOURS:TEXTONS], 3 * both)
        + weights[3] * _histogram_distance(p[TEXTONS:PERIODS], q[TEXTONS:PERIODS], both)
        + weights[4] * link[GRADIENT] / contact
        + weights[5] * link[COLOUR_STEP] / contact
        + weights[6] * link[MOTION_STEP] / contact
        + weights[7] * motion / (together + 0.1 * n)
        + weights[8] * abs(p[SALIENCE] / n - q[SALIENCE] / m)
    )
    periods = n * n / (squares + _TINY * _TINY)
    return (  # type: ignore[no-any-return]
        np.log(differences + 0.5)
        + weights[9] * np.log(n * m / (n + m) / periods)
        + weights[10] * np.log(periods)
        - weights[11] * np.log(contact / (outline + 1e-6) + 0.02)
        - weights[12] * np.log(1 + 4 * link[HANDOVER] * periods / n)
        + _SAME * (lightness + chroma < 0.7 and link[GRADIENT] < contact)
    )


@kernel
def _pair_cost(
    nodes: Floats, outlines: Floats, earlier: Ints, a: int, b: int, link: Floats, weights: Floats
) -> float:
    if nodes[a, VOLUME] > nodes[b, VOLUME]:
        a, b = b, a
    cost = _cost(nodes[a], nodes[b], min(outlines[a], outlines[b]), link, weights)
    if earlier[a] >= 0 and earlier[b] >= 0:
        cost += -_LOYALTY if earlier[a] == earlier[b] else _LOYALTY
    return cost


@kernel
def _costs(
    nodes: Floats, outlines: Floats, earlier: Ints, pairs: Ints, links: Floats, weights: Floats
) -> Floats:
    costs = np.empty(len(pairs), np.float32)
    for e in range(len(pairs)):
        costs[e] = _pair_cost(nodes, outlines, earlier, pairs[e, 0], pairs[e, 1], links[e], weights)
    return costs


@kernel
def _merge(
    nodes: Floats,
    outlines: Floats,
    earlier: Ints,
    pairs: Ints,
    links: Floats,
    weights: Floats,
    limit: float,
) -> tuple[Ints, Ints]:
    parents, merges = np.arange(len(nodes), dtype=np.int32), np.empty_like(pairs)
    count = 0
    for e in range(len(pairs)):
        a, b = pairs[e, 0], pairs[e, 1]
        while parents[a] != a or parents[b] != b:
            a, b = parents[a], parents[b]
        if a == b:
            continue
        if count and _pair_cost(nodes, outlines, earlier, a, b, links[e], weights) > limit + 1e-4:
            continue
        if nodes[a, VOLUME] < nodes[b, VOLUME]:
            a, b = b, a
        parents[b], merges[count, 0], merges[count, 1] = a, a, b
        nodes[a] += nodes[b]
        outlines[a] = max(outlines[a] + outlines[b] - 2 * links[e, LENGTH], 0)
        earlier[a] = earlier[a] if earlier[a] >= 0 else earlier[b]
        count += 1
    return parents, merges[:count]
