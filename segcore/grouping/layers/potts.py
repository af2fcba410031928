"""Labelling a graph under a Potts model, by sequential tree-reweighted message passing.

After Kolmogorov, "Convergent Tree-reweighted Message Passing for Energy Minimization". Nodes are
in time order, so one sweep carries evidence through a whole window.
"""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Floats, Ints, Mask
from segcore._util.graph import compact
from segcore._util.kernels import kernel
from segcore._util.pieces import connect


@dataclass(frozen=True)
class Potts:
    """Edges that cost their weight when their ends differ."""

    pairs: Ints
    """(E, 2) nodes, the lower first."""
    weights: Floats
    _edges: Ints
    """Each node's edges: those to earlier nodes, then those to later ones."""
    _starts: Ints
    """(2N + 1,) where each of those groups begins."""

    @classmethod
    def of(cls, count: int, pairs: Ints, weights: Floats) -> "Potts":
        if len(pairs) and not (0 <= pairs.min() <= pairs.max() < count):
            raise ValueError(f"edges must join nodes below {count}")
        pairs = np.ascontiguousarray(pairs, np.int32)
        return cls(pairs, weights.astype(np.float32), *_index(pairs, count))

    def solve(self, costs: Floats, sweeps: int) -> Ints:
        """Choose a label for each node, given their (N, K) costs."""
        if 2 * len(costs) + 1 != len(self._starts):
            raise ValueError(f"need costs for {len(self._starts) // 2} nodes; got {len(costs)}")
        messages = np.zeros((len(self.pairs), costs.shape[1]), np.float32)
        labels = np.zeros(len(costs), np.int32)
        costs = np.ascontiguousarray(costs, np.float32)
        for sweep in range(2 * sweeps):
            _sweep(costs, self.weights, self._edges, self._starts, sweep % 2 == 0, messages)
        _choose(costs, self.pairs, self.weights, self._edges, self._starts, messages, labels)
        return labels

    def revise(self, costs: Floats, labels: Ints, doubtful: Mask, sweeps: int) -> Ints:
        """Like `solve`, for the `doubtful` nodes and those at or beside a boundary of `labels`."""
        if not len(costs) == len(labels) == len(doubtful) == len(self._starts) // 2:
            raise ValueError(f"need costs, labels and doubts for {len(self._starts) // 2} nodes")
        free = _widened(self.pairs, labels, doubtful)
        own, revised = costs[free].astype(np.float32), labels.copy()
        pairs, weights = _restricted(self.pairs, self.weights, labels, free, own)
        revised[free] = Potts.of(len(own), pairs, weights).solve(own, sweeps)
        return revised

    def spread(self, values: Floats | Mask, rounds: int) -> Floats:
        """Blur (N,) values: each round averages a node with its neighbours, by their weights."""
        return _spread(values.astype(np.float32), self.pairs, self.weights, rounds)

    def cut(self, labels: Ints) -> Mask:
        """Which edges join different labels."""
        return labels.take(self.pairs[:, 0]) != labels.take(self.pairs[:, 1])  # type: ignore[no-any-return]

    def pieces(self, labels: Ints) -> Ints:
        """Number the connected pieces of nodes that have the same label."""
        if 2 * len(labels) + 1 != len(self._starts):
            raise ValueError(f"need labels for {len(self._starts) // 2} nodes; got {len(labels)}")
        return compact(connect(self.pairs, labels))[0]


@kernel
def _widened(pairs: Ints, labels: Ints, doubtful: Mask) -> Mask:
    near = doubtful.copy()
    for e in range(len(pairs)):
        a, b = np.uint32(pairs[e, 0]), np.uint32(pairs[e, 1])
        if labels[a] != labels[b]:
            near[a] = near[b] = True
    free = near.copy()
    for e in range(len(pairs)):
        a, b = np.uint32(pairs[e, 0]), np.uint32(pairs[e, 1])
        if near[a] | near[b]:
            free[a] = free[b] = True
    return free


@kernel
def _restricted(
    pairs: Ints, weights: Floats, labels: Ints, free: Mask, costs: Floats
) -> tuple[Ints, Floats]:
    """The edges among the free nodes. Those to other nodes go into the free ones' `costs`."""
    numbers = np.cumsum(free) - 1
    inner, kept, count = np.empty_like(pairs), np.empty_like(weights), 0
    for e in range(len(pairs)):
        a, b = np.uint32(pairs[e, 0]), np.uint32(pairs[e, 1])
        if free[a] & free[b]:
            inner[count, 0], inner[count, 1], kept[count] = numbers[a], numbers[b], weights[e]
            count += 1
        elif free[a]:
            costs[numbers[a], labels[b]] -= weights[e]
        elif free[b]:
            costs[numbers[b], labels[a]] -= weights[e]
    return inner[:count], kept[:count]


@kernel
def _index(pairs: Ints, count: int) -> tuple[Ints, Ints]:
    starts = np.zeros(2 * count + 1, np.int32)
    for e in range(len(pairs)):
        starts[2 * pairs[e, 0] + 2] += 1
        starts[2 * pairs[e, 1] + 1] += 1
    starts = np.cumsum(starts).astype(np.int32)
    edges, filled = np.empty(pairs.size, np.int32), starts.copy()
    for e in range(len(pairs)):
        for group in (2 * pairs[e, 0] + 1, 2 * pairs[e, 1] + 0):
            edges[filled[group]] = e
            filled[group] += 1
    return edges, starts


@kernel
def _sweep(
    costs: Floats, weights: Floats, edges: Ints, starts: Ints, forward: bool, messages: Floats
) -> None:
    """An edge holds one message, to the end that the sweep reaches next."""
    count, labels = costs.shape
    belief = np.empty(labels, np.float32)
    for step in range(count):
        node = step if forward else count - 1 - step
        first, middle, end = starts[2 * node], starts[2 * node + 1], starts[2 * node + 2]
        share = np.float32(1 / max(middle - first, end - middle, 1))
        for k in range(labels):
            belief[k] = costs[node, k]
        for i in range(first, end):
            e = np.uint32(edges[np.uint32(i)])
            for k in range(labels):
                belief[k] += messages[e, k]
        for i in range(middle if forward else first, end if forward else middle):
            e, least = np.uint32(edges[np.uint32(i)]), np.float32(np.inf)
            for k in range(labels):
                value = share * belief[k] - messages[e, k]
                messages[e, k] = value
                least = value if value < least else least
            weight = weights[e]
            for k in range(labels):
                value = messages[e, k] - least
                messages[e, k] = value if value < weight else weight


@kernel
def _choose(
    costs: Floats,
    pairs: Ints,
    weights: Floats,
    edges: Ints,
    starts: Ints,
    messages: Floats,
    labels: Ints,
) -> None:
    belief = np.empty(costs.shape[1], np.float32)
    for node in range(len(costs)):
        for k in range(len(belief)):
            belief[k] = costs[node, k]
        for i in range(starts[2 * node], starts[2 * node + 1]):
            belief[labels[pairs[edges[i], 0]]] -= weights[edges[i]]
        for i in range(starts[2 * node + 1], starts[2 * node + 2]):
            for k in range(len(belief)):
                belief[k] += messages[edges[i], k]
        labels[node] = belief.argmin()


@kernel
def _spread(values: Floats, pairs: Ints, weights: Floats, rounds: int) -> Floats:
    own = np.float32(1e-6) + weights.sum() / np.float32(len(values) * 2)
    totals = np.full(len(values), own, np.float32)
    for e in range(len(pairs)):
        totals[np.uint32(pairs[e, 0])] += weights[e]
        totals[np.uint32(pairs[e, 1])] += weights[e]
    for _ in range(rounds):
        sums = values * own
        for e in range(len(pairs)):
            a, b = np.uint32(pairs[e, 0]), np.uint32(pairs[e, 1])
            sums[a] += weights[e] * values[b]
            sums[b] += weights[e] * values[a]
        values = sums / totals
    return values
