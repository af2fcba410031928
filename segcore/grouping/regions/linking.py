"""One id for regions that merging left apart.

Merging stops at a number of regions in a frame, so it has little reason to join what lives at
different times, or what does not touch. Three rules do, each by how two regions look and move.
"""

import math

import numpy as np

from segcore._util.arrays import Floats, Ints, Longs, Mask
from segcore._util.graph import Graph, compact, root
from segcore._util.kernels import kernel
from segcore.grouping.regions.features import (
    CHROMA,
    COLOURS,
    PERIOD,
    PERIODS,
    PLACE,
    RGB,
    SALIENCE,
    TINY,
    VOLUME,
    by_period,
)
from segcore.grouping.regions.merging import histogram_distance, over_time, squared_gap
from segcore.params.regions import Merging
from segcore.supervoxels.observation import HANDOVER, LENGTH

_CRUMBS, _LIKENESS, _SUCCESSION = range(3)
_CRUMB_RULES = (_CRUMBS, 0.6), (_CRUMBS, np.inf)  # Like crumbs first get to make up a region.
_LONGEST_ABSENCE = 4  # Periods.
# Weights in a difference, where that of the distance between Lab histograms is 1.
_COLOUR, _SALIENCE, _MOTION, _CONTACT, _GAP = 0.004, 0.8, 0.4, 0.1, 0.6
_INHERITED = 0.2  # What having all its pixels from the other is worth, against moving with it.
_MOST_FORGIVEN = 0.25  # Of moving with it, so that a red part never succeeds a blue one.
_ORIGINAL = 0.03  # Added to that if the other's id is as old as the window, as a picked one is.
_LATER = 4 / 3  # The tolerance for a successor, against that for a region in view.
# Distances are in units of the square root of the frame's area.
_REACH = 0.2  # Between two outlines.
_TRAVEL = 0.25  # Added for each period that a moving thing is out of sight.
_PATCH = 0.3  # Most area, against the other's, of a region that is linked while both are in view.
_STILL = 0.5  # Salience that parallax and errors of flow give to things that do not move.
_LARGEST_THING = 0.2  # Volume in a period. What moves and is larger is water, or near ground.


def link_regions(
    graph: Graph, groups: Ints, births: Ints, earlier: Ints, least: float, params: Merging
) -> tuple[Ints, int]:
    """Join some of the (N,) `groups` of a graph's nodes. Returns new groups, and their number.

    Each node begins in the frame `births`, and had the region `earlier` in the last window, or -1.

    - A crumb, which never covers `least` of the frame, joins the neighbour that it is most like.
    - Regions that look and move alike, and are near without touching, are one thing that returns
      or shows on both sides of another. Two of like size in view together stay two things.
    - A region that begins later than one like it succeeds that one. This needs less likeness if
      both move against the scene, since a thing that turns or swings its limbs shows new sides.
    """
    count, heaviest_last = int(groups.max()) + 1, np.argsort(graph.nodes[:, VOLUME])
    known = heaviest_last[earlier[heaviest_last] >= 0]
    graph = graph.contracted(groups, count)
    alike = _LIKENESS, params.linking
    later = _SUCCESSION, _LATER * params.linking
    for rule, tolerance in (*_CRUMB_RULES, alike, later, alike):
        starts, names = np.full(count, births.max()), np.full(count, -1, np.int32)
        np.minimum.at(starts, groups, births)
        names[groups[known]] = earlier[known]
        volumes = by_period(graph.nodes)[..., 0]
        crumbs = (volumes < least * volumes.sum(0)).all(1)
        seniority = {_CRUMBS: crumbs, _LIKENESS: 0 * starts, _SUCCESSION: starts}[rule]
        order = np.lexsort((-graph.nodes[:, VOLUME], seniority))
        regions = graph.nodes, graph.pairs, graph.links, starts, names, crumbs
        joined, count = compact(_seniors(rule, order, *regions, tolerance, params.succession))
        groups, graph = joined[groups], graph.contracted(joined, count)
    return groups, count


@kernel
def _gap(p: Floats, q: Floats, travel: float) -> float:
    """How near two regions come, if the first may `travel` unseen."""
    least, absence = np.inf, _LONGEST_ABSENCE * PERIOD
    for c in range(PERIODS, len(p), PERIOD):
        for d in range(max(c - absence, PERIODS), min(c + absence + 1, len(p)), PERIOD):
            if p[c] > 0 and q[d] > 0:
                dx = p[c + PLACE] / p[c] - q[d + PLACE] / q[d]
                dy = p[c + PLACE + 1] / p[c] - q[d + PLACE + 1] / q[d]
                radii = 0.25 * (math.sqrt(p[c]) + math.sqrt(q[d]))  # A period is eight frames.
                unseen = travel * abs(c - d) / PERIOD
                least = min(least, math.sqrt(dx * dx + dy * dy) - radii - unseen)
    return least


@kernel
def _seniors(
    rule: int,
    order: Longs,
    nodes: Floats,
    pairs: Ints,
    links: Floats,
    births: Ints,
    names: Ints,
    crumbs: Mask,
    tolerance: float,
    succession: float,
) -> Ints:
    """For each region, the one before it in `order` that it joins; or itself."""
    seniors = np.arange(len(nodes), dtype=np.int32)
    salience = nodes[:, SALIENCE] / (nodes[:, VOLUME] + TINY)
    ranks, contacts = np.argsort(order), np.zeros((len(nodes), links.shape[1]), np.float32)
    # Each region's links to those before it, as a chain.
    first, following = np.full(len(nodes), -1), np.empty(len(pairs), np.int64)
    for e in range(len(pairs)):
        junior = pairs[e, int(ranks[pairs[e, 1]] > ranks[pairs[e, 0]])]
        following[e], first[junior] = first[junior], e
    neighbours, touched = np.empty(len(nodes), np.int64), 0
    for rank, a in enumerate(order):
        if (rule == _CRUMBS and not crumbs[a]) or (rule == _SUCCESSION and births[a] <= 0):
            continue
        for b in neighbours[:touched]:
            contacts[b] = 0
        e, touched = first[a], 0
        while e >= 0:
            b = neighbours[touched] = pairs[e, 0] + pairs[e, 1] - a
            contacts[b, LENGTH], contacts[b, HANDOVER] = links[e, LENGTH], links[e, HANDOVER]
            e, touched = following[e], touched + 1
        p, best = nodes[a], tolerance
        peak, travel = PERIODS + PERIOD * p[PERIODS::PERIOD].argmax(), _TRAVEL * salience[a]
        for b in neighbours[:touched] if rule == _CRUMBS else order[:rank]:
            contact = contacts[b, LENGTH] + contacts[b, HANDOVER]
            difference = _SALIENCE * abs(salience[a] - salience[b])
            if rule == _CRUMBS:
                difference -= _CONTACT * math.log(contact / math.sqrt(p[VOLUME] + TINY) + TINY)
            elif min(names[a], names[b]) >= 0 and names[a] != names[b]:
                continue  # The last window has shown them as two.
            elif rule == _SUCCESSION:
                moving = max(min(salience[a], salience[b]) - _STILL, 0)
                moving /= 1 + (p[peak] / _LARGEST_THING) ** 2
                original = births[root(seniors, b)] <= 0
                moving = min(moving, _MOST_FORGIVEN) + min(moving / 3, _ORIGINAL) * original
                inherited = min(contacts[b, HANDOVER] / (p[peak] + TINY), 1)
                difference -= succession * (moving + _INHERITED * inherited)
                difference += 0 if births[b] < births[a] and (contact or moving) else np.inf
            elif seniors[b] != b or contacts[b, LENGTH] > 0.05 * math.sqrt(p[VOLUME]):
                continue  # Joining neighbours would undo the count that merging has met.
            if difference >= best:
                continue
            q = nodes[b]
            # Against the eldest of the line, or grey would lead from black to white.
            eldest = nodes[root(seniors, b)]
            difference += _COLOUR * math.sqrt(squared_gap(p, eldest, RGB, CHROMA))
            difference += histogram_distance(p, eldest, COLOURS, PERIODS, 3)
            if difference >= best:
                continue
            difference += _MOTION * over_time(p, q)[2]
            if rule == _SUCCESSION and not contact and difference < best:
                difference += _CONTACT + _GAP * max(_gap(p, q, travel), 0)
            elif rule == _LIKENESS and difference < best:
                twins = q[peak] > 0.7 * q[PERIODS::PERIOD].max() and p[peak] > _PATCH * q[peak]
                difference += np.inf if twins or _gap(p, q, travel) > _REACH else 0
            if difference < best:
                best, seniors[a] = difference, b
    return seniors
