"""The trusted inner part of each label, from which it is propagated and modelled."""

import numpy as np

from segcore._util.arrays import Ints, Mask
from segcore._util.kernels import kernel


def interiors(labels: Ints, depth: int) -> Mask:
    """Mark the pixels at least `depth` steps inside their label. Thin labels keep their deepest."""
    inside = np.ones(labels.shape, np.bool_)
    for _ in range(depth):
        inside = _peel(labels, inside, int(labels.max()) + 1)
    return inside


def skeletons(labels: Ints, depth: int) -> Mask:
    """Mark each label's dilated skeleton, where it is at least `depth` deep (section IV-A)."""
    from skimage.morphology import dilation, skeletonize

    # Peeling first parts the labels, so that all are thinned at once.
    skeleton = skeletonize(interiors(labels, 1))
    wide: Mask = dilation(skeleton, np.ones((5, 5), np.bool_))
    return wide & interiors(labels, depth)


@kernel
def _peel(labels: Ints, inside: Mask, count: int) -> Mask:
    height, width = labels.shape
    peeled = inside.copy()
    for y in range(height):
        for v in (max(y - 1, 0), min(y + 1, height - 1)):
            for x in range(width):
                peeled[y, x] &= inside[v, x] & (labels[v, x] == labels[y, x])
        for x in range(width - 1):
            peeled[y, x] &= inside[y, x + 1] & (labels[y, x + 1] == labels[y, x])
        for x in range(width - 1):
            peeled[y, x + 1] &= inside[y, x] & (labels[y, x + 1] == labels[y, x])
    balance = np.zeros(count, np.int32)
    for y in range(height):
        for x in range(width):
            balance[np.uint32(labels[y, x])] += 4 * peeled[y, x] - inside[y, x]
    for y in range(height):
        for x in range(width):
            peeled[y, x] |= inside[y, x] & (balance[np.uint32(labels[y, x])] < 0)
    return peeled
