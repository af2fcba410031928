"""Putting a body together, once its parts have been outlined by motions of their own.

A limb stays on its body, and swings to and fro or travels with it. Things that only overlap slide
steadily past each other, as do near and far scenery, or a swan and the water.
"""

from itertools import combinations

import numpy as np

from segcore._util.arrays import Floats
from segcore.grouping.layers.labelling import Labelling
from segcore.grouping.layers.window import Window, relative_velocities

_FRAMES = 6  # Fewest that can show a swing.
_STAYS, _JOINT = 0.66, 0.12  # Least shares in touch: of the frames, and of the shorter outline.
_JITTER, _UNEVEN = 0.45, 0.33  # Least swing: in pixels a frame, plus a share of the speed.
_TOGETHER = 0.15  # Most relative speed of parts that do not swing, against that over the ground.
_HINGE = 0.5  # Most slip across a joint, as a share of the relative speed.
_SUPPLE = 1.08


def join_limbs(window: Window, labelling: Labelling) -> Labelling:
    """Join parts until none is left to join. A limb may touch the body more than any one part."""
    while bodies := _bodies(window, labelling):
        labelling = labelling.merged(bodies)
    return labelling


def _bodies(window: Window, labelling: Labelling) -> list[list[int]]:
    """Groups of things that stay in touch and do not slide apart. Two rigid ones need a hinge."""
    layers, count = labelling.layers, labelling.count
    back = window.background(layers)
    things = np.setdiff1d(layers, back).tolist()
    if len(things) < 2:
        return []
    first, second = window.frames[window.graph.pairs].T
    contacts = window.between(layers, count, (first == second).astype(np.float32))
    one, other = window.matches[:, 0][window.graph.pairs.T]
    trust = (first == second) * one[:, 5] * other[:, 5]
    trusted = window.between(layers, count, trust)
    slips = window.between(layers, count, trust * np.hypot(*(one[:, :2] - other[:, :2]).T))
    flows, suppleness = window.flows(layers, count), window.suppleness(layers, count)
    sizes = window.by_frame(layers, count)

    bodies = np.arange(count)
    for a, b in combinations(things, 2):
        both, velocities = relative_velocities(flows[:, a], flows[:, b])
        if both.sum() < _FRAMES:
            continue
        joint, outline = contacts[both, a, b], contacts[both][:, [a, b]].sum((0, 2)).min()
        speed, swing = _mean_length(velocities), _mean_length(velocities - velocities.mean(0))
        travel = _mean_length(relative_velocities(flows[both, a], flows[both, back])[1])
        hinged = slips[both, a, b].sum() < _HINGE * speed * trusted[both, a, b].sum()
        if (
            np.average(joint > 0, weights=sizes[both][:, [a, b]].min(1)) > _STAYS
            and joint.sum() > _JOINT * outline
            and (swing > _JITTER + _UNEVEN * speed or speed < _TOGETHER * travel)
            and (hinged or suppleness[both][:, [a, b]].mean(0).max() > _SUPPLE)
        ):
            bodies[bodies == bodies[b]] = bodies[a]
    groups = (np.flatnonzero(bodies == body).tolist() for body in set(bodies[things]))
    return [group for group in groups if len(group) > 1]


def _mean_length(vectors: Floats) -> float:
    return float(np.hypot(*vectors.T).sum()) / max(len(vectors), 1)
