"""Choosing the number of layers: split them, and merge what motion cannot defend."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore.cues.textons import learn_codebook, nearest_textons
from segcore.grouping.layers import models
from segcore.grouping.layers.appearance import shares
from segcore.grouping.layers.growth import best_stretch
from segcore.grouping.layers.labelling import Labelling
from segcore.grouping.layers.window import PALETTE, Window, binned, relative_velocities

_LEAST_SPLIT, _LEAST_PIECE = 15, 4  # Nodes in a frame.
_PIECES = 4  # Most that are split off in a window.
_STRETCH = 32  # Frames over which a layer must earn its cost.
_CUT = 3.0  # False layers gain about as much as their boundary costs; true ones, many times that.
_TOUCH = 0.02  # Share of its outline under which a layer does not count as touching another.
_ABREAST = 0.5  # Most speed between pieces of one layer, as a share of theirs against the ground.
_ALIKE = 0.6  # Least Bhattacharyya coefficient between a thing's looks before and after it hides.
_LATE = 1e-3  # Shrinks the gain of a merge that should come last.
_MEETING = 0.25  # Of the frame's size: how far a thing may go while it is hidden.
_USUAL_LABELS = 1500  # In a frame. Fewer give less evidence, so a layer costs less.
_COLOUR = 0.5  # Weight of the difference in looks.
_COLOUR_FOR_MOTION = 2.0  # Looks strengthen a difference in motion, and never stand in for one.

_Group = frozenset[int]


def split_by_looks(window: Window, labelling: Labelling, wanted: int | None) -> Labelling:
    """Halve the largest things by colour and texture, and any layer while there are too few.

    A reflection, a shadow or a patch of flat ground moves much as the thing beside it does. Once
    it has a model of its own, it can join the layer that it belongs to.
    """
    layers, graph = labelling.layers.copy(), window.graph
    free = np.arange(len(layers)) >= labelling.settled
    within = replace(graph, weights=graph.weights * ~graph.cut(layers))
    looks = np.column_stack([within.spread(column, 6) for column in window.looks.T])

    def halve(layer: int) -> None:
        members = np.flatnonzero((layers == layer) & free)
        if np.ptp(looks[members], axis=0).max() < 1:
            return
        halves = _halves(looks[members])
        layers[members[halves != np.bincount(halves).argmax()]] = max(
            layers.max() + 1, labelling.known
        )

    sizes = window.by_frame(layers, labelling.count, free.astype(np.float32))
    # A known layer may be standing still, and then motion could not put its halves together again.
    sizes[:, : labelling.known] = sizes[:, window.background(layers)] = 0
    for layer in np.argsort(-sizes.sum(0), kind="stable")[:3]:
        if sizes[:, layer].sum() > _LEAST_SPLIT * np.count_nonzero(sizes[:, layer]):
            halve(int(layer))
    for _ in range((wanted or 0) - len(np.unique(layers[free]))):
        halve(int(np.bincount(layers[free]).argmax()))
    return labelling.with_layers(layers)


def split_pieces(window: Window, labelling: Labelling) -> Labelling:
    """Make a layer of each sizeable piece of a thing that never touches the rest of it."""
    layers, pieces = labelling.layers, window.graph.pieces(labelling.layers)
    sizes, owners = np.bincount(pieces), np.zeros(pieces.max() + 1, np.int32)
    owners[pieces] = layers
    sizes[pieces[: labelling.settled]] = len(layers)  # These keep their layers, as the largest do.
    largest = np.zeros(labelling.count, np.int64)
    np.maximum.at(largest, owners, sizes)
    loose = (sizes < largest[owners]) & (owners != window.background(layers))
    loose &= sizes > _LEAST_PIECE * min(window.length, _STRETCH)
    chosen = np.argsort(-sizes * loose, kind="stable")[: min(loose.sum(), _PIECES)]
    owners[chosen] = labelling.count + np.arange(len(chosen))
    return labelling.with_layers(owners[pieces])


def _halves(looks: Floats) -> Bytes:
    """Two-means, started from the ends of the direction in which (N, D) looks vary most."""
    sample = looks[:: len(looks) // 2000 + 1]
    centred = sample - sample.mean(0)
    along = (centred * np.linalg.eigh(np.einsum("ni,nj->ij", centred, centred))[1][:, -1]).sum(1)
    tail = len(sample) // 10
    ordered = sample[np.argsort(along, kind="stable")[tail : len(sample) - tail]]
    return nearest_textons(looks, learn_codebook(ordered[None], 2))


def merge_layers(
    window: Window, labelling: Labelling, wanted: int | None, whole: bool = False
) -> Labelling:
    """Merge the pair that has least to lose, down to `wanted` or until every pair loses.

    Until the things are `whole`, with their limbs on, there may be more than `most` of them, and
    none is taken for another that shows at a different time.
    """
    costs = _MergeCosts(window, labelling, whole or bool(wanted))
    most = wanted or (window.params.most if whole else labelling.count)
    loss_of = cache(costs.loss)
    groups = [frozenset([layer]) for layer in np.unique(labelling.layers).tolist()]
    present = set(labelling.present.tolist())
    while len(groups) > 1:
        back = next(group for group in groups if costs.back in group)
        showing = sum(not group.isdisjoint(present) for group in groups)
        crowded = showing > most
        loss, a, b = min(
            ((loss_of(a, b, back), a, b) for a, b in combinations(groups, 2)),
            key=lambda trial: trial[0],
        )
        if not crowded and (wanted or loss > 0):
            break
        groups = [group for group in groups if group not in (a, b)] + [a | b]
    return labelling.merged(groups)


class _MergeCosts:
    """Prices merges of groups of layers, frame by frame, on a sample of their nodes."""

    def __init__(self, window: Window, labelling: Labelling, across_time: bool) -> None:
        layers, count, self._across_time = labelling.layers, labelling.count, across_time
        self.back = window.background(layers)
        self._window, self._layers, self._known = window, layers, labelling.known
        scale = (len(layers) / window.length / _USUAL_LABELS) ** 0.5
        self._price: float = scale * window.params.layer_cost
        self._stride = window.length // 24 + 1
        chosen, self._weights = window.sample(layers, count, 50)
        self._chosen = chosen[window.frames[chosen] % self._stride == 0]
        periods = window.frames // self._stride
        self._periods = int(periods[-1]) + 1
        bins = (periods * count + layers) * PALETTE + window.palette_index
        palette_index = binned(bins, window.weights, self._periods * count * PALETTE)
        self._shades = window.blurred(palette_index.reshape(-1, count, PALETTE)) / self._stride
        cuts = window.between(layers, count, window.graph.weights / np.float32(self._stride))
        self._cuts = np.add.reduceat(cuts, np.arange(0, window.length, self._stride))
        columns = window.areas, *(window.areas * window.places.T)
        self._moments = np.dstack([window.by_frame(layers, count, column) for column in columns])
        self._flows = window.flows(layers, count)
        self._misfits: dict[_Group, Floats] = {}

    def loss(self, a: _Group, b: _Group, back: _Group) -> float:
        """What a merge loses in a frame of the stretch where it loses most, less a layer's cost."""
        motion, cut = self._apart(a, b), self._cut(a, b)
        colour = self._disorder(a | b) - self._disorder(a) - self._disorder(b)
        # Flat ground between moving things seems to move a little, and has a colour of its own.
        credible = (motion - cut if back in (a, b) else motion).clip(0)
        losses = motion + np.clip(_COLOUR * colour, 0, _COLOUR_FOR_MOTION * credible)
        span = min(max(_STRETCH // self._stride, 1), self._periods)
        charge = _CUT * cut if back in (a, b) else cut
        loss = best_stretch(losses - charge - self._price, span) / span
        # Two that have been reported as things stay so, for one may only be standing still.
        barred = max(min(a), min(b)) < self._known
        if back not in (a, b) and not barred:
            # A stray node that shows no motion is no sign of life.
            lives = [self._flows[:, sorted(group), 0].sum(1) > 1 for group in (a, b)]
            if 2 * (lives[0] & lives[1]).sum() < min(life.sum() for life in lives):
                # Motion cannot compare these, so they wait for the merges that it can price.
                barred = not self._across_time or self._strangers(a, b)
                loss = max(loss, _LATE * loss)
            elif cut.sum() < _TOUCH * min(self._outline(a), self._outline(b)):
                # One model can fit any two patches that lie apart, so that proves nothing.
                gaps = [self._gap(*pair) for pair in ((a, b), (a, back), (b, back))]
                barred = gaps[0] > _ABREAST * min(gaps[1:])
        return max(loss, 0) + self._price + 1 if barred else loss

    def _strangers(self, a: _Group, b: _Group) -> bool:
        """Whether two groups look unlike, or never come near each other."""
        paths, looks = [], []
        for group in (a, b):
            sums = self._moments[:, sorted(group)].sum(1)
            life = np.flatnonzero(sums[:, 0])
            places = sums[life, 1:] / sums[life, :1]
            paths.append(np.column_stack([places, life * _MEETING / _STRETCH]))
            looks.append(shares(self._shades[:, sorted(group)].sum((0, 1))))
        nearest = np.linalg.norm(paths[0][:, None] - paths[1], axis=2).min()
        return bool(nearest > _MEETING or np.sqrt(looks[0] * looks[1]).sum() < _ALIKE)

    def _gap(self, a: _Group, b: _Group) -> float:
        """The mean speed of one group against another, while both show their motion."""
        sums = [self._flows[:, sorted(group)].sum(1) for group in (a, b)]
        speeds = np.hypot(*relative_velocities(*sums)[1].T)
        return float(speeds.sum()) / max(len(speeds), 1)

    def _outline(self, group: _Group) -> float:
        return float(self._cut(group, frozenset(range(self._cuts.shape[1])) - group).sum())

    def _apart(self, a: _Group, b: _Group) -> Floats:
        return self._misfit(a | b) - self._misfit(a) - self._misfit(b)

    def _cut(self, a: _Group, b: _Group) -> Floats:
        return self._cuts[:, sorted(a)][:, :, sorted(b)].sum((1, 2))  # type: ignore[no-any-return]

    def _disorder(self, group: _Group) -> Floats:
        counts = self._shades[:, sorted(group)].sum(1) + 1e-9
        return -(counts * np.log(counts / counts.sum(1, keepdims=True))).sum(1)  # type: ignore[no-any-return]

    def _misfit(self, group: _Group) -> Floats:
        if group not in self._misfits:
            self._misfits[group] = self._fit(group)
        return self._misfits[group]

    def _fit(self, group: _Group) -> Floats:
        """The cost in each sampled frame of explaining a group by one motion."""
        window = self._window
        nodes: Ints = self._chosen[np.isin(self._layers[self._chosen], sorted(group))]
        periods = window.frames[nodes] // self._stride
        starts = np.searchsorted(periods, np.arange(self._periods + 1))
        fitted = models.fit(
            window.places, window.matches, self._weights, nodes, starts, window.prior
        )
        costs = models.costs(window.places[nodes], window.matches[nodes], periods, fitted[:, None])
        return binned(periods, costs[:, 0] * self._weights[nodes], self._periods)
