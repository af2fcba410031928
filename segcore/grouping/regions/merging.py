"""The order in which labels merge into regions, and regions into coarser ones."""

import math
from collections import namedtuple
from typing import cast

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.graph import Graph, compact, root, sum_pairs
from segcore._util.kernels import kernel
from segcore.grouping.regions.features import (
    CHROMA,
    COLOURS,
    MOVED,
    PERIOD,
    PERIOD_FRAMES,
    PERIODS,
    PLACE,
    PLAIN,
    RGB,
    SALIENCE,
    TEXTURE,
    TINY,
    VOLUME,
    by_period,
)
from segcore.params.regions import Merging
from segcore.supervoxels.observation import GRADIENT, HANDOVER, LENGTH

VISIBLE = 0.0005
"""Share of the frame from which a piece counts as a region."""

# `Merging` in a form that kernels can read.
_NAMES = sorted(Merging.model_fields)
_Weights = namedtuple("_Weights", _NAMES)  # type: ignore[misc]

_EARLIER, _FIRST, _LAST = range(3)
# Added to a log cost:
_LOYALTY = 1.5  # Either way, for what an earlier window decided.
_SHORT_LIVED = -1.0
_SAME = -30.0  # For a faint patch; twice for a pair that nothing tells apart, which goes first.
# A typical region where 100 are left. Exponents are measured from it, so that they do not interact.
_USUAL_VOLUME, _USUAL_PERIODS, _USUAL_DIFFERENCE = 0.016, 4.0, 67.0
_STEADY = 0.3  # Drift that costs nothing.
_OPPOSED = 1.0  # Motions are scaled to under 1, so only unlike directions differ by more.
_RINGING = 20  # Most RGB distance of a faint patch.
_FAINT = 3.0  # The same squared, times volume in a period: a larger patch must be fainter.
_USUAL_ERROR = 30.0  # Squared RGB distance, times volume in a period.
_EXPANSE = 0.3  # Volume in a period from which a region draws its neighbours in.
_PACE = ((3000, 0.5), (1000, 0.3), (300, 0.15), (0, 0.08))  # Nodes left, and the share tried.


def merge_order(
    graph: Graph,
    params: Merging,
    earlier: Ints | None = None,
    lives: Ints | None = None,
    most: float = math.inf,
    fewest: float = 0,
) -> tuple[Ints, int]:
    """Merge the cheapest linked pair until none is left.

    `earlier` has the region that each node was given before, or -1, and (N, 2) `lives` its first
    and last frame. `most` bounds the nodes in a frame, which long periods overstate, and
    merging stops at about `fewest`. Returns
    (M, 2) nodes, the kept one first, and how many of the first merges join like-looking nodes.
    """
    # Sizes are judged as if a period had its usual length, which it has not in a still.
    scale = np.float32(PERIOD_FRAMES / round(float(by_period(graph.nodes)[..., 0].sum(0).max())))
    nodes, pairs, links = graph.nodes * scale, graph.pairs, graph.links * scale
    # In a drawing, the small fills count as plain too.
    if nodes[:, PLAIN].sum() > 0.8 * nodes[:, VOLUME].sum():
        nodes[:, PLAIN] = nodes[:, VOLUME]
    names = np.arange(len(nodes), dtype=np.int32)
    marks = np.empty((len(nodes), 3), np.int32)
    marks[:, _EARLIER] = -1 if earlier is None else earlier
    marks[:, _FIRST:] = (0, params.shortest_life) if lives is None else lives
    overstated = max(_in_view(nodes) / most, 1)
    order, same, all_same = [np.empty((0, 2), np.int32)], 0, True
    # Pricing every link anew after each merge would cost the square of a big region's neighbours.
    # Each round takes the cheapest few instead, and checks them against the merges it has made.
    while len(pairs) and ((regions := _in_view(nodes) / overstated) >= fewest or all_same):
        count, weights = len(names), _weights(params, regions)
        costs = _costs(nodes, marks, pairs, links, weights)
        alike = int((costs < _SAME * 1.5).sum() or (costs < _SAME / 2).sum())
        all_same = all_same and alike > 0
        pace = next(share for least, share in _PACE if count > least)
        quota = min(int(count * pace), (alike if all_same else len(costs)) - 1)
        best = np.argpartition(costs, quota)[: quota + 1]
        best = best[np.argsort(costs[best], kind="stable")]
        parents, merges = _merge(nodes, marks, pairs[best], links[best], weights, costs[best[-1]])
        order.append(names[merges])
        same += len(merges) * all_same
        roots = parents == np.arange(count)
        names, nodes, marks = names[roots], nodes[roots], marks[roots]
        pairs, links = sum_pairs(compact(parents)[0][pairs], links)
    return np.concatenate(order), same


def groups_after(merges: Ints, count: int) -> tuple[Ints, int]:
    """Each of `count` nodes' group after some merges, and the number of groups."""
    parents = np.arange(count, dtype=np.int32)
    parents[merges[:, 1]] = merges[:, 0]
    return compact(parents)


@kernel
def _in_view(nodes: Floats) -> float:
    """About how many nodes a frame shows."""
    seen, columns = 0.0, range(PERIODS, nodes.shape[1], PERIOD)
    least = np.zeros(nodes.shape[1], np.float32)
    for node in range(len(nodes)):
        for c in columns:
            least[c] += VISIBLE * nodes[node, c]
    for node in range(len(nodes)):
        for c in columns:
            seen += min(nodes[node, c] / (least[c] + TINY), 1)
    return seen / len(columns)


def _weights(params: Merging, regions: float) -> Merging:
    """The weights that hold while a frame has this many regions.

    While there are many, size does not count, so that a road or a sky becomes whole and the rest go
    to detail. Once there are few, the details must give way, or large things would join instead.
    """
    coarse = min(max(math.log2(params.coarse_regions / regions), 0), 1)
    values = vars(params) | {
        "coarse_size": params.coarse_size * coarse,
        "border": params.border + coarse * (params.coarse_border - params.border),
        "error": params.error * (1 - coarse),
        "fringe": params.fringe * (1 - coarse),
    }
    return cast(Merging, _Weights(*np.array([values[name] for name in _NAMES], np.float32)))


@kernel
def _log(value: float) -> float:
    return np.log(np.float32(value))  # type: ignore[no-any-return]


@kernel
def squared_gap(p: Floats, q: Floats, first: int, end: int) -> float:
    """Between two nodes' means of some columns."""
    total = 0.0
    for c in range(first, end):
        total += (p[c] / (p[VOLUME] + TINY) - q[c] / (q[VOLUME] + TINY)) ** 2
    return total


@kernel
def histogram_distance(p: Floats, q: Floats, first: int, end: int, parts: int) -> float:
    """Hellinger's, from 0 to 1, over columns of two nodes that hold so many histograms."""
    total = parts * math.sqrt((p[VOLUME] + TINY) * float(q[VOLUME] + TINY))
    common = np.float32(0)
    for c in range(np.uint32(first), np.uint32(end)):
        common += np.sqrt(p[c] * q[c])
    return math.sqrt(max(1 - float(common) / total, 0))


@kernel
def over_time(p: Floats, q: Floats) -> tuple[float, float, float, float]:
    """Each node's usual volume in a period; and, while both are in view, the mean difference in
    their motion and the variance of the offset between them."""
    p_squares = q_squares = together = motion = across = down = wander = 0.0
    for c in range(PERIODS, len(p), PERIOD):
        p_squares, q_squares = p_squares + p[c] * p[c], q_squares + q[c] * q[c]
        if p[c] > 0 and q[c] > 0:
            weight, n, m = min(p[c], q[c]), np.float32(1) / p[c], np.float32(1) / q[c]
            dx = p[c + MOVED] * n - q[c + MOVED] * m
            dy = p[c + MOVED + 1] * n - q[c + MOVED + 1] * m
            together, motion = together + weight, motion + weight * np.sqrt(dx * dx + dy * dy)
            dx = p[c + PLACE] * n - q[c + PLACE] * m
            dy = p[c + PLACE + 1] * n - q[c + PLACE + 1] * m
            across, down = across + weight * dx, down + weight * dy
            wander += weight * (dx * dx + dy * dy)
    together = float(together + TINY)
    wander -= (across * across + down * down) / together
    return (
        p_squares / (p[VOLUME] + TINY) + TINY,
        q_squares / (q[VOLUME] + TINY) + TINY,
        motion / (together + 0.1 * p[VOLUME] + TINY),  # A brief overlap says little.
        max(wander, 0) / together,
    )


@kernel
def _cost(p: Floats, q: Floats, link: Floats, w: Merging) -> float:
    """The log cost of merging node `p` with the larger `q`."""
    n, m = p[VOLUME] + TINY, q[VOLUME] + TINY
    small, large, motion, wander = over_time(p, q)
    periods = n / small
    volume = small * m / (n + m)
    size = _log(volume / _USUAL_VOLUME)
    # Area that passes from one to the other counts as boundary without any contrast.
    contact = link[LENGTH] + 2.5 * link[HANDOVER] + TINY

    colour = squared_gap(p, q, RGB, CHROMA)
    apart, moving = abs(p[SALIENCE] / n - q[SALIENCE] / m), min(p[SALIENCE] / n, q[SALIENCE] / m)
    difference = (
        0.5
        + w.colour * math.sqrt(colour)
        + w.hue * math.sqrt(squared_gap(p, q, CHROMA, TEXTURE))
        + w.histogram * histogram_distance(p, q, COLOURS, PERIODS, 3)
        + w.texture * histogram_distance(p, q, TEXTURE, COLOURS, 1)
        + w.gradient * link[GRADIENT] / contact
        + w.motion * motion
        + w.salience * apart
    )
    drift = 2.5 * moving * math.sqrt(wander / (small + 0.03))
    # Beside a plain fill, a faint patch is the codec's ringing.
    faint = q[PLAIN] > 0.7 * m and colour < min(_FAINT / small, _RINGING**2)
    return float(
        _log(difference / _USUAL_DIFFERENCE) * (1 + w.contrast * max(size, -2))
        + w.coarse_size * size
        + w.error * _log(1 + volume * colour / _USUAL_ERROR)
        - w.gravity * _log(1 + large / _EXPANSE)
        + w.duration * _log(periods / _USUAL_PERIODS)
        - w.border * _log(link[LENGTH] / periods + 1e-3)
        - w.fringe * _log(1 + link[GRADIENT] / contact)
        - w.continuity * _log(1 + 4 * link[HANDOVER] / small)
        + w.separation * apart
        + w.drift * (max(drift - _STEADY, 0) + 2 * max(motion - _OPPOSED, 0))
        + _SAME * (2 if colour < 3 and (faint or link[GRADIENT] < contact) else int(faint))
    )


@kernel
def _pair_cost(nodes: Floats, marks: Ints, a: int, b: int, link: Floats, weights: Merging) -> float:
    if nodes[a, VOLUME] > nodes[b, VOLUME]:
        a, b = b, a
    cost = _cost(nodes[a], nodes[b], link, weights)
    if marks[a, _EARLIER] >= 0 and marks[b, _EARLIER] >= 0:
        cost += -_LOYALTY if marks[a, _EARLIER] == marks[b, _EARLIER] else _LOYALTY
    life = 1 + min(marks[a, _LAST] - marks[a, _FIRST], marks[b, _LAST] - marks[b, _FIRST])
    return cost + (_SHORT_LIVED if life < weights.shortest_life else 0)


@kernel
def _costs(nodes: Floats, marks: Ints, pairs: Ints, links: Floats, weights: Merging) -> Floats:
    costs = np.empty(len(pairs), np.float32)
    for e in range(len(pairs)):
        costs[e] = _pair_cost(nodes, marks, pairs[e, 0], pairs[e, 1], links[e], weights)
    return costs


@kernel
def _merge(
    nodes: Floats,
    marks: Ints,
    pairs: Ints,
    links: Floats,
    weights: Merging,
    limit: float,
) -> tuple[Ints, Ints]:
    parents, merges = np.arange(len(nodes), dtype=np.int32), np.empty_like(pairs)
    count = 0
    for e in range(len(pairs)):
        a, b = root(parents, pairs[e, 0]), root(parents, pairs[e, 1])
        if a == b:
            continue
        if count and _pair_cost(nodes, marks, a, b, links[e], weights) > limit + 1e-4:
            continue
        if nodes[a, VOLUME] < nodes[b, VOLUME]:
            a, b = b, a
        parents[b], merges[count, 0], merges[count, 1] = a, a, b
        for c in range(nodes.shape[1]):
            nodes[a, c] += nodes[b, c]
        marks[a, _EARLIER] = marks[a if marks[a, _EARLIER] >= 0 else b, _EARLIER]
        marks[a, _FIRST] = min(marks[a, _FIRST], marks[b, _FIRST])
        marks[a, _LAST] = max(marks[a, _LAST], marks[b, _LAST])
        count += 1
    return parents, merges[:count]
