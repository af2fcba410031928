"""One round of the estimate: fit every layer's motion and looks, then label all nodes anew."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Floats, Ints, Longs, Mask
from segcore.grouping.layers.appearance import colour_costs, place_costs
from segcore.grouping.layers.window import Window

MOST_MOTION = 6.0
"""Most that motion may tell against a layer at one node, since a match can be confidently wrong."""

_CONVINCING = 4.0  # Lead over the background's motion at which a node has a full vote on colour.
_MOVING = 1.0  # Mean lead from which a layer counts as moving.
_SETTLED = 1e3
_DOUBT = 4.0  # Far from a boundary, a node stays put if every other layer costs this much more.
_POCKET = 0.1  # Share of the background under which a separate piece of it is a pocket.


@dataclass(frozen=True)
class Labelling:
    layers: Ints
    """(N,) each node's layer."""
    settled: int
    """So many first nodes were decided by the window before, and keep their layers."""
    known: int
    """Layers below this number come from that window."""

    @property
    def count(self) -> int:
        return max(int(self.layers.max()) + 1, self.known)

    @property
    def present(self) -> Ints:
        """The layers that have a node which is not settled."""
        return np.flatnonzero(np.bincount(self.layers[self.settled :])).astype(np.int32)

    def with_layers(self, layers: Ints | Longs) -> "Labelling":
        """Take (N,) layers for the nodes that are not settled."""
        kept = np.concatenate([self.layers[: self.settled], layers[self.settled :]])
        return Labelling(kept.astype(np.int32), self.settled, self.known)

    def merged(self, groups: Iterable[Iterable[int]]) -> "Labelling":
        """Give each group of layers the number of its largest, preferring one that is known."""
        table, sizes = np.arange(self.count, dtype=np.int32), np.bincount(self.layers)
        for group in map(sorted, groups):
            table[group] = max(group, key=lambda layer: (layer < self.known, sizes[layer]))
        # Settled nodes are only context by now, so they follow their layer.
        return Labelling(table[self.layers], self.settled, self.known)


def relabel(window: Window, labelling: Labelling) -> Labelling:
    """Choose anew among the layers that are in use. Their numbers stay."""
    used = np.bincount(labelling.layers) > 0
    names, layers = np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[labelling.layers]
    count, params, nodes = len(names), window.params, np.arange(len(layers))
    if count == 1:
        return labelling
    motion = window.motion_costs(window.fit(layers, count))
    back = window.background(layers)
    lead = motion[:, back] - motion[nodes, layers]
    # A layer learns its colours where it visibly moves, or it would defend its own mistakes. Only
    # the open background is taken on trust: a pocket of it may be a flat part of what is round it.
    outside = _open_background(window, layers, count, back)
    pockets = np.flatnonzero((layers == back) & ~outside)
    proof = lead.copy()
    proof[pockets] = np.delete(motion[pockets], back, 1).min(1) - motion[pockets, back]
    votes = np.where(outside, 1, np.clip(proof / _CONVINCING, 0.02, 1)) * window.areas

    costs = np.minimum(motion - motion.min(1, keepdims=True), MOST_MOTION)
    costs += params.colour * colour_costs(window, layers, count, votes)
    costs += params.place * place_costs(window, layers, count)
    costs[:, back] -= params.background * (window.graph.spread(outside, 3) > 0)
    held = _held(window, layers, count, lead, back, labelling.settled)
    costs[held >= 0, held[held >= 0]] -= params.hold
    costs *= window.weights[:, None]
    costs[nodes[: labelling.settled], layers[: labelling.settled]] -= _SETTLED
    bound = costs[nodes, layers] + _DOUBT * window.weights
    doubtful = np.count_nonzero(costs < bound[:, None], axis=1) > 1
    return labelling.with_layers(names[window.graph.revise(costs, layers, doubtful, 2)])


def _open_background(window: Window, layers: Ints, count: int, back: int) -> Mask:
    """The nodes in each frame's large pieces of background."""
    pieces = window.graph.pieces(window.frames * count + layers)
    whole = window.by_frame(layers, count, window.areas)[window.frames, back]
    return np.asarray(
        (layers == back) & (np.bincount(pieces, window.areas)[pieces] > _POCKET * whole)
    )


def _held(window: Window, layers: Ints, count: int, lead: Floats, back: int, settled: int) -> Ints:
    """For each node that is still in a layer which it once visibly moved with, that layer, or -1.

    Nothing else tells a thing that has stopped from a layer that has spread over the background.
    """
    leads = window.by_frame(layers, count, lead) / (window.by_frame(layers, count) + 1e-6)
    moving = (leads > _MOVING)[window.frames, layers]
    proven = moving & (lead > 0)
    proven[:settled] = True
    for way in (1, -1):
        for t in range(1, window.length)[::way]:
            (pairs, weights), ends = window.links[t], window.starts[[t - 1, t]]
            source, target = (pairs + ends).T[::way]
            nodes = window.nodes(t if way > 0 else t - 1)
            agreed = proven[source] & (layers[source] == layers[target])
            votes = np.bincount(
                target - nodes.start, weights * (2 * agreed - 1), nodes.stop - nodes.start
            )
            proven[nodes] |= votes > 0
    return np.where(proven & ~moving & (layers != back), layers, -1).astype(np.int32)
