"""Finding new layers: start where motion is explained worst, and follow that thing through time."""

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints, Mask
from segcore.grouping.layers import models
from segcore.grouping.layers.appearance import RAREST, shares
from segcore.grouping.layers.labelling import MOST_MOTION, Labelling
from segcore.grouping.layers.window import PALETTE, Window, binned

_SEED = 8  # Nodes that a layer starts from.
_RELUCTANCE = 0.5  # Cost of joining, which keeps a layer out of areas that show no motion.
_LEAST_GAIN = 3.0  # In a frame. Proposals are cheap to merge away later, so the bar is low.
_STRETCH = 24  # Frames over which that gain is due.
_OUT_OF_REACH = 50.0
_MOVING = 1.5  # Mean gain of its nodes under which a layer counts as resting.
_REMNANT = 0.5


def continue_layers(window: Window, labelling: Labelling, first: int) -> Labelling:
    """Carry the layers of frame `first` - 1 on to the window's end."""
    layers, rest = labelling.layers.copy(), slice(window.starts[first], None)
    layers[rest] = back = window.background(layers[: rest.start])
    costs = _own_costs(window, layers)
    before = layers[window.nodes(first - 1)]
    sizes = np.bincount(before)
    for layer in np.argsort(-sizes, kind="stable"):
        if layer != back and sizes[layer]:
            follower = _Follower(window, costs)
            follower.follow(first - 1, before == layer, 1, 0)
            layers[follower.support] = layer
            costs = np.where(follower.support, follower.costs, costs)
    return labelling.with_layers(layers)


def add_layers(window: Window, labelling: Labelling, proposals: int, among: Mask) -> Labelling:
    """Try layers from the nodes `among` which fit worst, and keep those that lower the energy."""
    costs, graph = _own_costs(window, labelling.layers), window.graph
    tried = ~among | (np.arange(len(costs)) < labelling.settled)
    for _ in range(proposals):
        seed = int((graph.spread(np.minimum(costs, 20) * ~tried, 8) * ~tried).argmax())
        follower = _Follower(window, costs)
        follower.grow(seed)
        support, new = follower.support, labelling.count
        support[: labelling.settled] = False
        tried |= support | (graph.spread(np.arange(len(costs)) == seed, 5) > 0)
        if not support.any():
            continue
        trial = labelling.with_layers(np.where(support, new, labelling.layers))
        saved = (costs - follower.costs) * window.weights * support
        added = graph.weights * (graph.cut(trial.layers) & ~graph.cut(labelling.layers))
        gains = binned(window.frames, saved, window.length)
        gains -= binned(window.frames[graph.pairs[:, 1]], added, window.length)
        if best_stretch(gains, 1) > _LEAST_GAIN * min(window.length, _STRETCH):
            labelling, costs = trial, _own_costs(window, trial.layers)
    return labelling


def best_stretch(gains: Floats | Doubles, least: int) -> float:
    """The largest sum of at least `least` consecutive values."""
    totals = np.cumsum([0, *gains])
    return float((totals[least:] - np.minimum.accumulate(totals)[:-least]).max())


def _own_costs(window: Window, layers: Ints) -> Floats:
    fitted = window.fit(layers, int(layers.max()) + 1)
    own = fitted.reshape(-1, 1, *fitted.shape[2:])
    groups = (window.frames * fitted.shape[1] + layers).astype(np.int32)
    return models.costs(window.places, window.matches, groups, own)[:, 0]


class _Follower:
    """Takes nodes for one layer, a frame at a time, where it beats their (N,) `rival` costs."""

    def __init__(self, window: Window, rival: Floats) -> None:
        self.support = np.zeros(len(rival), bool)
        self.costs = np.zeros(len(rival), np.float32)
        self._window, self._rival = window, rival

    def grow(self, seed: int) -> None:
        frame = int(self._window.frames[seed])
        nodes = self._window.nodes(frame)
        nearness = self._window.frame_graphs[frame].spread(
            np.arange(nodes.start, nodes.stop) == seed, 3
        )
        inside = (nearness >= np.sort(nearness)[-_SEED:][0]) & (nearness > 0)
        for _ in range(5):
            inside = self._claim(frame, inside.astype(np.float32), np.zeros(PALETTE, np.float32), 0)
        for way in (1, -1):
            self.follow(frame, inside, way, _REMNANT)

    def follow(self, start: int, inside: Mask, way: int, remnant: float) -> None:
        """Go on from the nodes `inside` the layer in frame `start`, forward or back.

        It ends where it rests with under `remnant` of its usual area. A thing that stops keeps its
        size, so that is only some ground left over from one that has gone.
        """
        window, history = self._window, np.zeros(PALETTE, np.float32)
        usual = window.areas[window.nodes(start)][inside].sum()
        for frame in range(start + way, window.length if way > 0 else -1, way):
            if not inside.any():
                break
            history = 0.9 * history + self._shades(frame - way, inside.astype(np.float32))
            pairs, weights = window.links[max(frame, frame - way)]
            source, target = pairs.T[::way]
            count = int(window.starts[frame + 1] - window.starts[frame])
            pull, total = (
                binned(target, values, count) for values in (weights * inside[source], weights)
            )
            inside = self._claim(frame, pull / (total + 0.1), history, total - 2 * pull)
            nodes = window.nodes(frame)
            area = window.areas[nodes][inside].sum()
            gains = (self._rival[nodes] - self.costs[nodes])[inside]
            if gains.clip(-MOST_MOTION, MOST_MOTION).sum() > _MOVING * len(gains):
                usual += (area - usual) * (0.5 if area > usual else 0.15)
            elif area < remnant * usual:
                self.support[nodes] = False
                break

    def _claim(self, frame: int, expected: Floats, history: Floats, inertia: Floats | int) -> Mask:
        """Fit the layer to the nodes that are `expected` in it, and cut it out of the frame."""
        window, nodes = self._window, self._window.nodes(frame)
        members = np.flatnonzero(expected > 0.3)
        inside = np.zeros(len(expected), bool)
        if len(members):
            members = members[:: len(members) // 150 + 1]
            seen, weights = (window.places[nodes], window.matches[nodes]), window.weights[nodes]
            bounds = np.array([0, len(members)])
            model = models.fit(*seen, weights * expected, members, bounds, window.prior)
            self.costs[nodes] = models.costs(*seen, inside.astype(np.int32), model[None])[:, 0]
            ratio = shares(history + self._shades(frame, expected)) / (
                shares(self._shades(frame, np.ones_like(expected))) + 1e-6
            )
            liking = np.minimum(np.log(ratio + RAREST), 0.5)[window.palette_index[nodes]]
            costs = np.clip(self.costs[nodes] - self._rival[nodes], -MOST_MOTION, MOST_MOTION)
            costs = (costs + _RELUCTANCE - window.params.colour * liking) * weights + inertia
            costs += _OUT_OF_REACH * (window.frame_graphs[frame].spread(expected, 4) <= 0)
            inside = window.frame_graphs[frame].solve(np.column_stack([0 * costs, costs]), 2) > 0
        self.support[nodes] = inside
        return inside

    def _shades(self, frame: int, shares_inside: Floats) -> Floats:
        window, nodes = self._window, self._window.nodes(frame)
        counts = binned(window.palette_index[nodes], window.areas[nodes] * shares_inside, PALETTE)
        return window.blurred(counts)
