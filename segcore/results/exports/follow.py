"""Carry a choice of regions from frame to frame, deciding on the others as they appear.

Each region is scored by how its colours and its motion compare with the thing's and with those of
the thing's surroundings, by where the flow puts the thing, and by what was decided before.
Scores are log odds. The weights are round numbers chosen with the matte benchmark.
"""

from collections import ChainMap
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Doubles, Floats, Ints, Mask
from segcore.results.exports.views import COLOUR_BINS, MOTION_BINS, View

_COLOUR, _MOTION, _MOVING = 4.0, 1.5, 3.0
_CARRIED, _DISTANCE, _NEIGHBOURS = 0.5, 2.0, 1.5
_BEFORE, _CHOSEN = 1.0, 3.0

_REACH, _FARTHEST = 0.3, 3.0  # In units of the thing's size, which is the root of its area.
_THING_RATE, _SURROUNDINGS_RATE = 0.01, 0.2


@dataclass(frozen=True)
class Choice:
    """What the caller has said about one shot."""

    seeds: dict[int, dict[int, bool]]
    """For at least one frame, whether each of its ids is part of the thing.

    An id that was left out stays out. One that was taken is dropped if it strays from the thing.
    """
    orders: dict[int, bool]
    """Ids that are in or out in every frame, whatever else is known."""

    def assignments(self) -> dict[int, bool]:
        """All that was said. Where seeds disagree, the earliest counts."""
        return dict(ChainMap(self.orders, *(self.seeds[frame] for frame in sorted(self.seeds))))


class Follower:
    """Takes views one after another, forwards or backwards, beginning at a seed."""

    def __init__(self, choice: Choice) -> None:
        self._choice = choice
        self._assignments = choice.assignments()
        self._beliefs = {region: 2.0 * taken - 1 for region, taken in self._assignments.items()}
        """From -1 to 1, for every id met so far."""
        self._thing = self._surroundings = np.zeros(COLOUR_BINS, np.float32)
        self._mask = self._rivals = np.zeros((0, 0), np.float32)
        self._seed_area = 0.0

    def step(self, view: View) -> Ints:
        """The thing's ids in this view."""
        ids = view.ids.tolist()
        seed = self._choice.seeds.get(view.frame)
        if seed is not None:
            self._assignments |= {**seed, **self._choice.orders}
            beliefs = np.array([2.0 * self._assignments.get(region, False) - 1 for region in ids])
            self._mask = view.paint(beliefs > 0)
            self._seed_area = float(self._mask.sum())
            around = _surroundings(self._mask, _distance(self._mask))
            self._learn(view, around, 0.5 if self._thing.any() else 1, 1)
            self._rivals = view.paint((beliefs < 0) & (self._colour_score(view) > 0))
        else:
            beliefs = self._judge(view)
        self._beliefs.update(zip(ids, beliefs.tolist(), strict=True))
        return view.ids[(beliefs > 0) & (view.ids > 0)]

    def _judge(self, view: View) -> Doubles:
        ids = view.ids.tolist()
        carried = view.carry(self._mask)
        distance = _distance(carried)
        around = _surroundings(carried, distance)
        likeness = self._colour_score(view) + _motion_score(view, carried, around)

        # What grows out of a look-alike that the caller left out is left out too: a chosen shirt
        # must not spread over the person who wears it.
        for region in view.ids[view.means(view.carry(self._rivals)) > 0.5].tolist():
            if region not in self._beliefs:
                self._assignments[region] = False
        said = np.array([self._assignments.get(region, np.nan) for region in ids], float)
        ordered = np.array([self._choice.orders.get(region, False) for region in ids])
        before = np.array([self._beliefs.get(region, 0.0) for region in ids])

        score = likeness + _BEFORE * before + _CHOSEN * (said == 1)
        overlap = view.means(2 * carried - 1)
        score += _CARRIED * overlap
        score -= _DISTANCE * view.means(distance) * (before <= 0)  # A part may return from hiding.
        score[said == 0], score[ordered] = -np.inf, np.inf
        score += _NEIGHBOURS * view.neighbour_means(np.tanh(score / 2))
        beliefs: Doubles = np.tanh(score / 2)

        # While the thing is in plain sight, something similar that turns up elsewhere is not it.
        known = (beliefs > 0) & ((before > 0) | (said == 1) | (overlap > 0))
        if view.paint(known & (likeness > 0)).sum() > self._seed_area / 2:
            apart = _apart(view, beliefs > 0, known, distance)
            beliefs[apart], said[apart & (before == 0)] = -1, 0
            self._assignments |= dict.fromkeys(view.ids[said == 0].tolist(), False)

        self._mask = view.paint((beliefs + 1) / 2)
        self._rivals = view.paint((said == 0) & (likeness > 0))
        around = _surroundings(self._mask, distance) * (self._mask < 0.5)
        self._learn(view, around, _THING_RATE, _SURROUNDINGS_RATE)
        return beliefs

    def _learn(self, view: View, around: Floats, thing_rate: float, around_rate: float) -> None:
        if (inside := self._mask > 0.5).any():
            colours = _histogram(view.colours, inside, COLOUR_BINS)
            self._thing = self._thing + thing_rate * (colours - self._thing)
        colours = _histogram(view.colours, around, COLOUR_BINS)
        self._surroundings = self._surroundings + around_rate * (colours - self._surroundings)

    def _colour_score(self, view: View) -> Doubles:
        taps = np.array([0.15, 0.7, 0.15], np.float32)
        thing, around = (
            cv2.filter2D(
                cv2.sepFilter2D(cube, -1, taps, taps).reshape(-1, len(cube)), -1, taps[None]
            )
            for cube in (self._thing, self._surroundings)
        )
        return _COLOUR * view.means(_contrast(thing, around).take(view.colours))


def _motion_score(view: View, carried: Floats, around: Floats) -> Doubles:
    """Whether regions move as the thing does, and whether they move at all if it does."""
    assert view.motion is not None, "only a seed's view lacks motion"
    if not (carried > 0.5).any():
        return np.zeros(len(view.ids))
    bins, speed = view.motion.bins, view.motion.speed
    thing, others = (
        cv2.GaussianBlur(_histogram(bins, weights, MOTION_BINS), (0, 0), 1)
        for weights in (carried, around)
    )
    pace = float((speed * carried).sum() / carried.sum()) + 1e-3
    stands_out = max(0.0, 1 - 2 * (float(np.median(speed[::4, ::4])) + 0.1) / pace)
    moving = view.means(2 * np.minimum(speed / pace, 1) - 1)
    return _MOTION * view.means(_contrast(thing, others).take(bins)) + _MOVING * stands_out * moving


def _apart(view: View, taken: Mask, known: Mask, distance: Floats) -> Mask:
    """Taken regions that no chain of taken ones links to a known part, or to the thing's place."""
    if not (taken & ~known).any():
        return np.zeros_like(taken)
    inside = view.paint(taken) > 0
    pieces = np.asarray(cv2.connectedComponents(inside.view(np.uint8))[1], np.int32)
    linked = np.zeros(pieces.max() + 1, np.float32)
    linked[pieces[inside & ((distance < _REACH) | (view.paint(known) > 0))]] = 1
    return np.asarray(taken & ~known & (view.means(linked[pieces]) < 0.5))


def _distance(mask: Floats) -> Floats:
    """From the thing, in units of its size. While it is out of sight, all places are alike."""
    outside = mask <= 0.5
    if outside.all():
        return np.ones_like(mask)
    size = max(float(np.sqrt(outside.size - np.count_nonzero(outside))), 6.0)
    pixels = cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(np.minimum(pixels / size, _FARTHEST), np.float32)


def _surroundings(mask: Floats, distance: Floats) -> Floats:
    """Weights for what is not the thing, highest beside it."""
    return np.asarray((1 - mask) * (np.exp(-2 * distance) + 0.02), np.float32)


def _histogram(bins: NDArray[Any], weights: Floats | Mask, shape: tuple[int, ...]) -> Floats:
    counts = np.bincount(bins.ravel(), weights.ravel(), np.prod(shape)).reshape(shape)
    return np.asarray(counts / max(counts.sum(), 1e-6), np.float32)


def _contrast(thing: NDArray[Any], others: NDArray[Any]) -> Doubles:
    """From -1 to 1: how much more a bin speaks for the thing. An empty one says nothing."""
    return np.asarray((thing - others) / (thing + others + 1e-4), np.float64)
