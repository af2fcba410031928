"""Giving back to the background what only ripples in it, such as open water.

Such a patch has motion of its own, but the picture shows no outline round it. Its edge then wanders
from frame to frame. A camouflaged thing has no outline either, but is rigid or lies in the frame.
"""

import numpy as np

from segcore.grouping.layers.labelling import Labelling
from segcore.grouping.layers.window import Window

_OUTLINE = 0.14  # Least log ratio of the contrast across an outline to that on either side of it.
_SUPPLE = 1.15
_RIM, _ON_RIM = 0.9, 0.8  # `outwardness` at the frame's edge, and the share of frames spent there.


def without_ripples(window: Window, labelling: Labelling) -> Labelling:
    """Merge into the background each new layer that is supple, unbounded and without outline."""
    layers, count = labelling.layers, labelling.count
    back = window.background(layers)
    shown = window.by_frame(layers, count)
    on_rim = (
        window.by_frame(layers, count, (window.rims > _RIM * window.areas).astype(np.float32)) > 0
    )
    unbounded = on_rim.sum(0) > _ON_RIM * np.count_nonzero(shown, axis=0)
    unbounded[: labelling.known] = unbounded[back] = False
    if not unbounded.any():
        return labelling
    supple = (window.suppleness(layers, count) * shown).sum(0) > _SUPPLE * shown.sum(0)
    doubtful = np.flatnonzero(unbounded & supple).tolist()
    ripples = [layer for layer in doubtful if not _has_outline(window, labelling, layer, back)]
    return labelling.merged([[back, *ripples]])


def _has_outline(window: Window, labelling: Labelling, layer: int, back: int) -> bool:
    pairs = window.graph.pairs[np.equal(*window.frames[window.graph.pairs].T)]
    ends = labelling.layers[pairs]
    across = (ends == layer).any(1) & (ends == back).any(1)
    on_boundary = np.isin(np.arange(len(window.frames)), pairs[ends[:, 0] != ends[:, 1]])
    beside = (window.graph.spread(on_boundary, 1) > 0)[pairs[:, 0]]
    sides = [beside & (ends == own).all(1) for own in (layer, back)]
    if not all(edges.any() for edges in (across, *sides)):
        return True
    contrast, *usual = (
        np.log1p(np.linalg.norm(np.subtract(*window.looks[pairs[edges].T]), axis=1)).mean()
        for edges in (across, *sides)
    )
    return bool(contrast - np.mean(usual) > _OUTLINE)
