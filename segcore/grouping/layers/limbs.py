"""Putting a body together, once its parts have been outlined by motions of their own.

A limb stays on its body and swings to and fro. Things that only overlap slide steadily past each
other, as do near and far scenery, or a swan and the water.
"""

from itertools import combinations

import numpy as np

from segcore.grouping.layers import models
from segcore.grouping.layers.labelling import Labelling
from segcore.grouping.layers.window import Window, relative_velocities

_FRAMES = 6  # Fewest that can show a swing.
_STAYS, _JOINT = 0.66, 0.12  # Least shares in touch: of the frames, and of the shorter outline.
_SWING, _LEAST_SWING = 0.65, 0.7  # As a share of the relative speed, and in pixels a frame.
_SUPPLE = 1.08  # Slack, as a multiple of a rigid layer's.


def join_limbs(window: Window, labelling: Labelling) -> Labelling:
    """Merge things that stay in touch and swing against each other, unless both are rigid."""
    layers, count, params = labelling.layers, labelling.count, window.params
    things = np.setdiff1d(layers, window.background(layers)).tolist()
    if len(things) < 2:
        return labelling
    first, second = window.frames[window.graph.pairs].T
    contacts = window.between(layers, count, (first == second).astype(np.float32))
    flows = window.flows(layers, count)
    speeds = np.abs(flows[..., 1:]).sum(2) / (flows[..., 0] + 1e-6)
    slack = np.sqrt(window.fit(layers, count)[:, :, 0, models.SLACK])
    suppleness = slack / (params.slack + params.slack_with_speed * speeds)

    bodies = np.arange(count)
    for a, b in combinations(things, 2):
        both, velocities = relative_velocities(flows[:, a], flows[:, b])
        if both.sum() < _FRAMES:
            continue
        joint, outline = contacts[both, a, b], contacts[both][:, [a, b]].sum((0, 2)).min()
        speed, swing = (
            np.hypot(*v.T).mean() for v in (velocities, velocities - velocities.mean(0))
        )
        if (
            (joint > 0).mean() > _STAYS
            and joint.sum() > _JOINT * outline
            and swing > max(_SWING * speed, _LEAST_SWING)
            and suppleness[both][:, [a, b]].mean(0).max() > _SUPPLE
        ):
            bodies[bodies == bodies[b]] = bodies[a]
    return labelling.merged(np.flatnonzero(bodies == body).tolist() for body in set(bodies[things]))
