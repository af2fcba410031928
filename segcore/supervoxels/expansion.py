"""Alpha-expansion for a Potts model in which each pixel has a few candidate labels (section V-D).

A label's move involves only the pixels where it is a candidate. Labels that lie apart cannot
affect each other, so their moves share one graph and one cut, and stay exact.
"""

import maxflow
import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Longs, Mask
from segcore._util.kernels import kernel
from segcore.supervoxels.energy import NEIGHBOURS


def expand(
    candidates: Ints, costs: Floats, weights: Floats, cycles: int = 1, margin: float = 1.0
) -> Ints:
    """Choose a label for each pixel, starting from its cheapest. The energy never rises.

    `candidates` is (K, H, W), distinct in a pixel, packed to the front and padded with -1, and
    `costs` is their unaries. `weights` is as `pairwise_weights` gives it. A candidate that trails
    by more than `margin` times its pixel's pairwise weights is dropped; at 1 that loses nothing.
    """
    height, width = candidates.shape[1:]
    if costs.shape != candidates.shape or weights.shape[1:] != (height, width):
        raise ValueError(f"shapes differ: {candidates.shape}, {costs.shape}, {weights.shape}")
    if candidates[0].min() < 0:
        raise ValueError("every pixel needs a candidate")
    # A border of weightless pixels spares the kernels any test for the frame's edge.
    steps = NEIGHBOURS[: len(weights)] @ np.array([width + 2, 1])
    flat = np.zeros((len(weights), (height + 2) * (width + 2)), np.float32)
    flat.reshape(-1, height + 2, width + 2)[:, 1:-1, 1:-1] = weights
    labels, held, places, options, prices = _open_pixels(candidates, costs, flat, steps, margin)
    order, starts = _batches(places, options, width + 2)
    places, options, prices = places.take(order), options.take(order), prices.take(order)
    nodes = np.full(len(labels), -1, np.int32)
    for _ in range(cycles):
        changed = 0
        for batch in map(slice, starts[:-1], starts[1:]):
            move = places[batch], options[batch], prices[batch]
            chosen, stay, switch, ends, capacities = _build(*move, labels, held, flat, steps, nodes)
            if len(chosen):
                switched = _cut(stay, switch, ends, capacities)
                changed += _apply(*move, chosen, switched, labels, held)
        if not changed:
            break
    return labels.reshape(height + 2, width + 2)[1:-1, 1:-1].copy()


def _cut(stay: Doubles, switch: Doubles, ends: Ints, capacities: Doubles) -> Mask:
    graph = maxflow.GraphFloat(len(stay), ends.shape[1])
    nodes = graph.add_nodes(len(stay))
    graph.add_edges(ends[0], ends[1], capacities[0], capacities[1])
    graph.add_grid_tedges(nodes, switch, stay)
    graph.maxflow()
    return graph.get_grid_segments(nodes)  # type: ignore[no-any-return]


@kernel
def _open_pixels(
    candidates: Ints, costs: Floats, weights: Floats, steps: Longs, margin: float
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    """The cheapest labels and their costs, and the place, label and cost of each open choice."""
    slots, height, width = candidates.shape
    labels, held = np.full(weights.shape[1], -1, np.int32), np.zeros(weights.shape[1], np.float32)
    places, options = np.empty(costs.size + 1, np.int32), np.empty(costs.size + 1, np.int32)
    prices = np.empty(costs.size + 1, np.float32)
    reach, choices = np.empty(width, np.float32), np.empty(width, np.int32)
    columns, share, count = np.empty(width + 1, np.uint32), np.float32(margin), 0
    for y in range(height):  # Each step goes along the whole row, so that it vectorises.
        p = (y + 1) * (width + 2) + 1
        best, least = labels[p : p + width], held[p : p + width]
        least[:] = np.inf
        for k in range(slots):
            for x in range(width):
                label, cost = candidates[k, y, x], costs[k, y, x]
                cheaper = (label >= 0) & (cost < least[x])
                best[x], least[x] = label if cheaper else best[x], cost if cheaper else least[x]
        for x in range(width):
            reach[x], choices[x] = least[x], 0
        for n in range(len(steps)):
            ahead, behind = weights[n, p:], weights[n, p - steps[n] :]
            for x in range(width):
                reach[x] += share * (ahead[x] + behind[x])
        for k in range(slots):
            for x in range(width):
                choices[x] += (candidates[k, y, x] >= 0) & (costs[k, y, x] < reach[x])
        opened = 0
        for x in range(width):
            columns[np.uint32(opened)] = x
            opened += choices[x] > 1
        for x in columns[:opened]:
            for k in range(slots):
                i = np.uint32(count)
                places[i], options[i], prices[i] = p + x, candidates[k, y, x], costs[k, y, x]
                count += (candidates[k, y, x] >= 0) & (costs[k, y, x] < reach[x])
    return labels, held, places[:count], options[:count], prices[:count]


@kernel
def _batches(places: Ints, options: Ints, stride: int) -> tuple[Ints, Ints]:
    """Sort choices into batches, in each of which no two labels are offered at or beside a pixel.

    Returns their order, and where each batch starts.
    """
    count = options.max() + 1 if len(options) else 0
    first, following = np.full(count, -1, np.int32), np.empty(len(options), np.int32)
    for i in range(len(options) - 1, -1, -1):
        following[i], first[options[i]] = first[options[i]], i
    # One bit for each batch that claims a pixel. Beyond 63, a label has a batch of its own.
    claimed = np.zeros((places[-1] if len(places) else 0) + stride + 2, np.int64)
    batches = np.zeros(count, np.int32)
    sizes = np.zeros(count + 65, np.int32)
    for label in range(count):
        taken, size, i = 0, 0, first[label]
        while i >= 0:
            for p in (places[i] - stride, places[i] + 0, places[i] + stride):
                taken |= claimed[p - 1] | claimed[p] | claimed[p + 1]
            size, i = size + 1, following[i]
        batch = 0
        while batch < 63 and taken >> batch & 1:
            batch += 1
        i = first[label] if batch < 63 else -1
        while i >= 0:
            claimed[places[i]] |= 1 << batch
            i = following[i]
        batches[label] = batch if batch < 63 else 63 + label
        sizes[batches[label] + 1] += size
    starts = np.cumsum(sizes).astype(np.int32)
    order, filled = np.empty(len(options), np.int32), starts.copy()
    for i in range(len(options)):
        order[filled[batches[options[i]]]] = i
        filled[batches[options[i]]] += 1
    return order, starts[np.flatnonzero(np.append(1, sizes[1:]))]


@kernel
def _build(
    places: Ints,
    options: Ints,
    prices: Floats,
    labels: Ints,
    held: Floats,
    weights: Floats,
    steps: Longs,
    nodes: Ints,
) -> tuple[Ints, Doubles, Doubles, Ints, Doubles]:
    """The graph of one move: its choices, their costs either way, and its edges."""
    chosen = np.empty(len(places) + 1, np.int32)
    count = 0
    for i in range(len(places)):
        if labels[places[i]] != options[i]:
            chosen[count], nodes[places[i]] = i, count
            count += 1
    stay, switch = np.empty(count), np.empty(count)
    ends, capacities = (
        np.empty((2, count * len(steps)), np.int32),
        np.empty((2, count * len(steps))),
    )
    edges = 0
    for node in range(count):
        i = chosen[node]
        p, alpha = places[i], options[i]
        stays, switches = held[p], prices[i]
        for n in range(len(steps)):
            for q, weight in (
                (p + steps[n], weights[n, p]),
                (p - steps[n], weights[n, p - steps[n]]),
            ):
                apart = labels[p] != labels[q]
                if nodes[q] < 0:
                    stays += weight * apart
                    switches += weight * (labels[q] != alpha)
                elif q > p:
                    # Pixels that differ already pay unless both switch.
                    stays += weight * apart
                    ends[0, edges], ends[1, edges] = node, nodes[q]
                    capacities[0, edges], capacities[1, edges] = weight * (not apart), weight
                    edges += 1
        stay[node], switch[node] = stays, switches
    for node in range(count):
        nodes[places[chosen[node]]] = -1
    return chosen[:count], stay, switch, ends[:, :edges], capacities[:, :edges]


@kernel
def _apply(
    places: Ints,
    options: Ints,
    prices: Floats,
    chosen: Ints,
    switched: Mask,
    labels: Ints,
    held: Floats,
) -> int:
    changed = 0
    for node in range(len(chosen)):
        if switched[node]:
            i = chosen[node]
            labels[places[i]], held[places[i]] = options[i], prices[i]
            changed += 1
    return changed
