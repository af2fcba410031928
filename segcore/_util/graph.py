"""Graphs of regions whose node and edge statistics are sums, so that merging is addition."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel


@dataclass(frozen=True)
class Graph:
    nodes: Floats
    """(N, D) sums for each region."""
    pairs: Ints
    """(E, 2) distinct pairs of nodes, the lower first."""
    links: Floats
    """(E, C) sums for each pair."""

    def contracted(self, groups: Ints, count: int) -> "Graph":
        """Join the nodes that (N,) `groups` gives the same number, which is below `count`."""
        return Graph(
            sum_rows(self.nodes, groups, count), *sum_pairs(groups[self.pairs], self.links)
        )


def sum_rows(rows: Floats, groups: Ints, count: int) -> Floats:
    """Add up the (N, D) rows of each group. Returns (count, D)."""
    if len(groups) != len(rows) or (len(groups) and not 0 <= groups.min() <= groups.max() < count):
        raise ValueError(f"need a group below {count} for each of {len(rows)} rows")
    sums = np.zeros((count, rows.shape[1]), np.float32)
    _sum_rows(np.ascontiguousarray(rows, np.float32), groups.astype(np.int32, copy=False), sums)
    return sums


def sum_pairs(pairs: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Add up the (E, C) values of each unordered pair, leaving out a node's pairs with itself."""
    return _sum_pairs(
        np.ascontiguousarray(pairs, np.int32), np.ascontiguousarray(values, np.float32)
    )


def adjacency(labels: Ints, strength: Floats) -> tuple[Ints, Floats]:
    """Find which (H, W) labels touch.

    Returns (E, 2) pairs and (E, 2) sums: the boundary's length, and (H, W) `strength` along it.
    """
    return sum_pairs(*_boundary_steps(labels, strength))


def compact(parents: Ints) -> tuple[Ints, int]:
    """Number the trees of a union-find forest. Returns each node's tree, and how many there are."""
    return _compact(parents.astype(np.int32))


def inherit(groups: Ints, count: int, names: Ints, weights: Floats) -> Ints:
    """Pass the (N,) names of parts on to the groups that they now form. Returns (count,) names.

    A group claims the name that most of it had. Of several claims the heaviest wins, and the other
    groups get -1, which among `names` means no name.
    """
    offset = np.array([0, count + 1], np.int32)  # Names follow the groups, with -1 as the first.
    pairs, sums = sum_pairs(np.column_stack([groups, names]) + offset, weights[:, None])
    return _inherit(pairs - offset, sums[:, 0].copy(), count)


@kernel
def _inherit(claims: Ints, weights: Floats, count: int) -> Ints:
    names, heaviest = np.full(count, -1, np.int32), np.full(count, -1, np.float32)
    for i in range(len(claims)):
        if weights[i] > heaviest[claims[i, 0]]:
            names[claims[i, 0]], heaviest[claims[i, 0]] = claims[i, 1], weights[i]
    heirs = np.full(names.max() + 2, -1, np.int32)
    for group in range(count):
        if heirs[names[group]] < 0 or heaviest[group] > heaviest[heirs[names[group]]]:
            heirs[names[group]] = group
    for group in range(count):
        names[group] = names[group] if heirs[names[group]] == group else -1
    return names


@kernel
def root(parents: Ints, node: int) -> int:
    """The root of a node's tree in a union-find forest, whose paths it halves on the way."""
    at = np.uint32(parents[np.uint32(parents[np.uint32(node)])])  # Few lie deeper than this.
    while parents[at] != at:
        parents[at] = parents[np.uint32(parents[at])]
        at = np.uint32(parents[at])
    parents[np.uint32(node)] = at
    return at  # type: ignore[return-value]


@kernel
def _compact(parents: Ints) -> tuple[Ints, int]:
    groups = np.empty(len(parents), np.int32)
    count = 0
    for node in range(len(parents)):
        groups[node] = count
        count += parents[node] == node
    for node in range(len(parents)):
        groups[node] = groups[root(parents, node)]
    return groups, count


@kernel
def _sum_rows(rows: Floats, groups: Ints, sums: Floats) -> None:
    for i in range(len(rows)):
        row, total = rows[i], sums[groups[i]]
        for c in range(len(row)):
            total[c] += row[c]


@kernel
def _sum_pairs(pairs: Ints, values: Floats) -> tuple[Ints, Floats]:
    size = 16
    while size < 2 * len(pairs):
        size *= 2
    table = np.full(size, -1, np.int32)
    found, sums = np.empty_like(pairs), np.empty_like(values)
    count = 0
    for i in range(len(pairs)):
        a, b = min(pairs[i, 0], pairs[i, 1]), max(pairs[i, 0], pairs[i, 1])
        if a == b:
            continue
        slot = ((a * 1_000_003 + b) * 2_654_435_761 >> 12) & (size - 1)
        while table[slot] >= 0 and (found[table[slot], 0] != a or found[table[slot], 1] != b):
            slot = (slot + 1) & (size - 1)
        if table[slot] < 0:
            table[slot], found[count, 0], found[count, 1] = count, a, b
            for c in range(values.shape[1]):
                sums[count, c] = 0
            count += 1
        for c in range(values.shape[1]):
            sums[table[slot], c] += values[i, c]
    return found[:count].copy(), sums[:count].copy()


@kernel
def _boundary_steps(labels: Ints, strength: Floats) -> tuple[Ints, Floats]:
    height, width = labels.shape
    pairs = np.empty((2 * labels.size, 2), np.int32)
    values = np.empty((2 * labels.size, 2), np.float32)
    count = np.uint32(0)
    for y in range(height):  # Every step is written, and kept only if it crosses a boundary.
        row, edge = labels[y], strength[y]
        for x in range(width - 1):
            pairs[count, 0], pairs[count, 1] = row[x], row[x + 1]
            values[count, 0], values[count, 1] = 1, max(edge[x], edge[x + 1])
            count += np.uint32(row[x] != row[x + 1])
        below, lower_edge = labels[min(y + 1, height - 1)], strength[min(y + 1, height - 1)]
        for x in range(width):
            pairs[count, 0], pairs[count, 1] = row[x], below[x]
            values[count, 0], values[count, 1] = 1, max(edge[x], lower_edge[x])
            count += np.uint32(row[x] != below[x])
    return pairs[:count], values[:count]
