"""The order in which labels merge into regions, and regions into coarser ones."""

import math
from collections import namedtuple
from typing import cast

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.graph import Graph, compact, sum_pairs
from segcore._util.kernels import kernel
from segcore.params.regions import Merging
from segcore.supervoxels.evidence import (
    COLOUR_STEP,
    COLOURS,
    GRADIENT,
    HANDOVER,
    LENGTH,
    MOTION_STEP,
    MOVED,
    PERIOD,
    PERIOD_FRAMES,
    PERIODS,
    PLACE,
    PLAIN,
    RGB,
    SALIENCE,
    TEXTONS,
    VOLUME,
    by_period,
)

VISIBLE = 0.0005
"""Share of the frame from which a piece counts as a region."""

# `Merging` in a form that kernels can read.
_Weights = namedtuple("_Weights", sorted(Merging.model_fields))  # type: ignore[misc]

_EARLIER, _FIRST, _LAST = range(3)
# Added to a log cost:
_LOYALTY = 1.5  # Either way, for what an earlier window decided.
_SHORT_LIVED = -1.0
_SAME = -30.0  # For a faint patch; twice for a pair that nothing tells apart, which goes first.
# A typical region where 100 are left. Exponents are measured from it, so that they do not interact.
_USUAL_VOLUME, _USUAL_PERIODS, _USUAL_DIFFERENCE = 0.016, 4.0, 67.0
_LARGEST_THING = 0.8  # Volume in a period: a tenth of the frame.
_STEADY = 0.3  # Drift that costs nothing.
_OPPOSED = 1.0  # Motions are scaled to under 1, so only unlike directions differ by more.
_RINGING = 20  # Most RGB distance of a faint patch.
_FAINT = 3.0  # The same squared, times volume in a period: a larger patch must be fainter.
_USUAL_ERROR = 30.0  # Squared RGB distance, times volume in a period.
_EXPANSE = 0.3  # Volume in a period from which a region draws its neighbours in.
_PACE = ((3000, 0.5), (1000, 0.3), (300, 0.15), (0, 0.08))  # Nodes left, and the share tried.
_TINY = 1e-12


def merge_order(
    graph: Graph,
    params: Merging,
    earlier: Ints | None = None,
    lives: Ints | None = None,
    most: float = math.inf,
) -> tuple[Ints, int]:
    """Merge the cheapest linked pair until none is left.

    `earlier` has the region that each node was given before, or -1, and (N, 2) `lives` its first
    and last frame. `most` bounds the nodes in a frame, which long periods overstate. Returns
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
    while len(pairs):
        count, weights = len(names), _weights(params, _in_view(nodes) / overstated)
        outlines = np.bincount(pairs.ravel(), links[:, LENGTH].repeat(2), count).astype(np.float32)
        costs = _costs(nodes, outlines, marks, pairs, links, weights)
        alike = int((costs < _SAME * 1.5).sum() or (costs < _SAME / 2).sum())
        all_same = all_same and alike > 0
        pace = next(share for least, share in _PACE if count > least)
        quota = min(int(count * pace), (alike if all_same else len(costs)) - 1)
        best = np.argpartition(costs, quota)[: quota + 1]
        best = best[np.argsort(costs[best], kind="stable")]
        parents, merges = _merge(
            nodes, outlines, marks, pairs[best], links[best], weights, costs[best[-1]]
        )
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


def _in_view(nodes: Floats) -> float:
    """About how many nodes a frame shows."""
    volumes = by_period(nodes)[..., 0]
    return float(np.minimum(volumes / (VISIBLE * volumes.sum(0)), 1).sum() / volumes.shape[1])


def _weights(params: Merging, regions: float) -> Merging:
    """The weights that hold while a frame has this many regions.

    While there are many, size hardly counts, so that a road or a sky becomes whole and the rest go
    to detail. Once there are few, the details must give way, or large things would join instead.
    """
    coarse = min(max(math.log2(params.coarse_regions / regions), 0), 1)
    values = dict(params) | {
        "size": params.size + coarse * (params.coarse_size - params.size),
        "border": params.border + coarse * (params.coarse_border - params.border),
        "error": params.error * (1 - coarse),
    }
    return cast(Merging, _Weights(**{name: np.float32(value) for name, value in values.items()}))


@kernel
def _histogram_distance(p: Floats, q: Floats, first: int, end: int, total: float) -> float:
    """Hellinger's, from 0 to 1. `total` is the geometric mean of the two sums."""
    common = np.float32(0)
    for c in range(np.uint32(first), np.uint32(end)):
        common += np.sqrt(p[c] * q[c])
    return math.sqrt(max(1 - float(common) / total, 0))


@kernel
def _over_time(p: Floats, q: Floats) -> tuple[float, float, float, float]:
    """Each node's usual volume in a period; and, while both are in view, the mean difference in
    their motion and the variance of the offset between them."""
    p_squares = q_squares = together = motion = across = down = wander = 0.0
    for c in range(PERIODS, len(p), PERIOD):
        p_squares, q_squares = p_squares + p[c] * p[c], q_squares + q[c] * q[c]
        if p[c] > 0 and q[c] > 0:
            weight = min(p[c], q[c])
            dx = p[c + MOVED] / p[c] - q[c + MOVED] / q[c]
            dy = p[c + MOVED + 1] / p[c] - q[c + MOVED + 1] / q[c]
            together, motion = together + weight, motion + weight * np.sqrt(dx * dx + dy * dy)
            dx = p[c + PLACE] / p[c] - q[c + PLACE] / q[c]
            dy = p[c + PLACE + 1] / p[c] - q[c + PLACE + 1] / q[c]
            across, down = across + weight * dx, down + weight * dy
            wander += weight * (dx * dx + dy * dy)
    wander -= (across * across + down * down) / (together + _TINY)
    return (
        p_squares / (p[VOLUME] + _TINY) + _TINY,
        q_squares / (q[VOLUME] + _TINY) + _TINY,
        motion / (together + 0.1 * p[VOLUME] + _TINY),  # A brief overlap says little.
        max(wander, 0) / (together + _TINY),
    )


@kernel
def _cost(p: Floats, q: Floats, outline: float, link: Floats, w: Merging) -> float:
    """The log cost of merging node `p` with the larger `q`, given the shorter of their outlines."""
    n, m = p[VOLUME] + _TINY, q[VOLUME] + _TINY
    small, large, motion, wander = _over_time(p, q)
    periods = n / small
    volume = small * m / (n + m)
    size = math.log(volume / _USUAL_VOLUME)
    # Area that passes from one to the other counts as boundary without any contrast.
    contact = link[LENGTH] + 2.5 * link[HANDOVER] + _TINY

    colour = 0.0
    for c in range(RGB, RGB + 3):
        colour += (p[c] / n - q[c] / m) ** 2
    histogram = _histogram_distance(p, q, COLOURS, TEXTONS, 3 * math.sqrt(n * m))
    apart, moving = abs(p[SALIENCE] / n - q[SALIENCE] / m), min(p[SALIENCE] / n, q[SALIENCE] / m)
    difference = (
        0.5
        + w.colour * math.sqrt(colour)
        + w.histogram * histogram
        + w.texture * _histogram_distance(p, q, TEXTONS, PERIODS, math.sqrt(n * m))
        + (w.gradient * link[GRADIENT] + w.colour_step * link[COLOUR_STEP]) / contact
        + w.motion_step * link[MOTION_STEP] / contact
        + w.motion * motion
        + w.salience * apart
    )

    # What moves and fills much of the frame is water or near ground, rather than one thing.
    thing = moving / (1 + (large / _LARGEST_THING) ** 2)
    drift = 2.5 * moving * math.sqrt(wander / (small + 0.03))
    # Beside a plain fill, a faint patch is the codec's ringing.
    faint = q[PLAIN] > 0.7 * m and colour < min(_FAINT / small, _RINGING**2)
    return float(
        math.log(difference / _USUAL_DIFFERENCE) * (1 + w.contrast * max(size, -2))
        + w.size * size
        + w.error * math.log(1 + volume * colour / _USUAL_ERROR)
        - w.gravity * math.log(1 + large / _EXPANSE)
        + (w.duration - w.moving_duration * thing) * math.log(periods / _USUAL_PERIODS)
        - w.shape * math.log(contact / (outline + 1e-6) + 0.02)
        - w.border * math.log(link[LENGTH] / periods + 1e-3)
        - w.fringe * math.log(1 + link[GRADIENT] / contact)
        - w.continuity * math.log(1 + 4 * link[HANDOVER] / small)
        + (w.separation + w.independence * apart * max(size + 1, 0)) * apart
        - w.cohesion * thing
        + w.drift * (max(drift - _STEADY, 0) + 2 * max(motion - _OPPOSED, 0))
        + _SAME * (2 if colour < 3 and (faint or link[GRADIENT] < contact) else int(faint))
    )


@kernel
def _pair_cost(
    nodes: Floats, outlines: Floats, marks: Ints, a: int, b: int, link: Floats, weights: Merging
) -> float:
    if nodes[a, VOLUME] > nodes[b, VOLUME]:
        a, b = b, a
    cost = _cost(nodes[a], nodes[b], min(outlines[a], outlines[b]), link, weights)
    if marks[a, _EARLIER] >= 0 and marks[b, _EARLIER] >= 0:
        cost += -_LOYALTY if marks[a, _EARLIER] == marks[b, _EARLIER] else _LOYALTY
    life = 1 + min(marks[a, _LAST] - marks[a, _FIRST], marks[b, _LAST] - marks[b, _FIRST])
    return cost + (_SHORT_LIVED if life < weights.shortest_life else 0)


@kernel
def _costs(
    nodes: Floats, outlines: Floats, marks: Ints, pairs: Ints, links: Floats, weights: Merging
) -> Floats:
    costs = np.empty(len(pairs), np.float32)
    for e in range(len(pairs)):
        costs[e] = _pair_cost(nodes, outlines, marks, pairs[e, 0], pairs[e, 1], links[e], weights)
    return costs


@kernel
def _merge(
    nodes: Floats,
    outlines: Floats,
    marks: Ints,
    pairs: Ints,
    links: Floats,
    weights: Merging,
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
        if count and _pair_cost(nodes, outlines, marks, a, b, links[e], weights) > limit + 1e-4:
            continue
        if nodes[a, VOLUME] < nodes[b, VOLUME]:
            a, b = b, a
        parents[b], merges[count, 0], merges[count, 1] = a, a, b
        nodes[a] += nodes[b]
        outlines[a] = max(outlines[a] + outlines[b] - 2 * links[e, LENGTH], 0)
        marks[a, _EARLIER] = marks[a if marks[a, _EARLIER] >= 0 else b, _EARLIER]
        marks[a, _FIRST] = min(marks[a, _FIRST], marks[b, _FIRST])
        marks[a, _LAST] = max(marks[a, _LAST], marks[b, _LAST])
        count += 1
    return parents, merges[:count]
