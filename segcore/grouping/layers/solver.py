"""The default estimate of a window's layers, in outline."""

import numpy as np

from segcore._util.arrays import Ints
from segcore.grouping.layers.growth import add_layers, continue_layers
from segcore.grouping.layers.labelling import Labelling, relabel
from segcore.grouping.layers.limbs import join_limbs
from segcore.grouping.layers.ripples import without_ripples
from segcore.grouping.layers.selection import merge_layers, split_by_looks, split_pieces
from segcore.grouping.layers.window import Window


def find_layers(window: Window, earlier: Ints, settled: int, wanted: int | None) -> Labelling:
    """Label every node of a window with one of `wanted` layers, or of as many as it shows.

    `earlier` has the layers, from 0, that the window before gave to the nodes of some first
    frames. Those of the first `settled` frames stand.
    """
    layers = np.pad(earlier, (0, len(window.frames) - len(earlier))).astype(np.int32)
    labelling = Labelling(layers, int(window.starts[settled]), int(earlier.max(initial=-1)) + 1)
    if wanted == 1:
        return labelling
    if 0 < len(earlier) < len(layers):
        labelling = continue_layers(window, labelling, int(window.frames[len(earlier)]))
    proposals, anywhere = window.params.proposals, np.ones(len(layers), bool)
    labelling = relabel(window, add_layers(window, labelling, proposals, anywhere))
    labelling = _refined(window, split_by_looks(window, labelling, wanted), 2, wanted)
    labelling = merge_layers(window, split_pieces(window, labelling), wanted)
    # The first background's motion was a compromise, which can hide a second thing in it.
    labelling = _refined(window, labelling, 1, wanted)
    behind = labelling.layers == window.background(labelling.layers)
    labelling = _refined(window, add_layers(window, labelling, proposals // 2, behind), 1, wanted)
    labelling = merge_layers(window, labelling, wanted)
    labelling = _refined(window, labelling, window.params.rounds, wanted)
    if not wanted:
        labelling = without_ripples(window, labelling)
        labelling = join_limbs(window, labelling) if window.params.limbs else labelling
    return merge_layers(window, labelling, wanted, whole=True)


def _refined(window: Window, labelling: Labelling, rounds: int, wanted: int | None) -> Labelling:
    for _ in range(rounds):
        better = relabel(window, labelling)
        if wanted and len(better.present) < min(wanted, len(labelling.present)):
            break  # It would lose a layer that was asked for.
        labelling = better
    return labelling
