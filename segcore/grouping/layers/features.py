"""What one frame shows of each supervoxel: all that the choice of layers rests on.

It comes from the pictures and the stored supervoxels alone, so a regrouping can measure it again.
"""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.graph import adjacency
from segcore._util.kernels import kernel
from segcore.cues.matching import match_labels
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.grouping.layers.alignment import align, with_gradients
from segcore.supervoxels.cues import to_lab
from segcore.supervoxels.handovers import follow

_UNSEEN = np.array([0, 0, 1e3, 0, 1e3, 0], np.float32)  # The match where there is no frame.
_FAINTEST = 0.06  # Least overlap that is kept, as a share of a mean label.


@dataclass(frozen=True)
class LabPicture:
    """A frame at the working size."""

    rgb: Bytes
    lab: Floats
    gradients: Floats
    """As `with_gradients` gives them."""

    @classmethod
    def of(cls, rgb: Bytes) -> "LabPicture":
        lab = to_lab(rgb)
        return cls(rgb, lab, with_gradients(lab))


Pictures = tuple[LabPicture | None, LabPicture, LabPicture | None]
"""A frame between the one before and the next, where its shot has them."""


@dataclass(frozen=True)
class FrameFeatures:
    width: int
    height: int
    areas: Floats
    """(N,) pixels."""
    places: Floats
    """(N, 2) x and y."""
    looks: Floats
    """(N, 4) mean Lab and mean gradient."""
    rgb: Floats
    """(N, 3) mean colour."""
    matches: Floats
    """(N, 2, 6) as `align` gives them: to the next frame, and to the one before."""
    borders: Ints
    """(E, 2) labels that touch."""
    lengths: Floats
    """(E,) of their boundary."""
    handovers: Ints
    """(F, 2) a label of the frame before, and one here that its pixels went to."""
    overlaps: Floats
    """(F,) how many did, discounted by their change of colour."""


def measure_features(
    frame: SupervoxelFrame, pictures: Pictures, earlier: Ints | None, steps: int = 2
) -> FrameFeatures:
    """Measure a frame's supervoxels, given the (H, W) labels of the frame before, if wanted.

    Each match is polished in so many `steps`.
    """
    (before, now, after), labels = pictures, frame.labels
    if labels.shape != now.rgb.shape[:2] or (earlier is not None and earlier.shape != labels.shape):
        raise ValueError(f"need labels of {now.rgb.shape[:2]}; got {labels.shape}")
    sums = _sums(labels, now.gradients, now.rgb, len(frame.ids))
    areas = np.maximum(sums[:, 0], 1)
    places, looks, rgb = np.split(
        np.divide(sums[:, 1:], areas[:, None], dtype=np.float32), [2, 6], axis=1
    )
    borders, edges = adjacency(labels, np.zeros(labels.shape, np.float32))
    matches = np.tile(_UNSEEN, (len(areas), 2, 1))
    passed, overlaps = np.empty((0, 2), np.int32), np.empty(0, np.float32)
    if after:
        matches[:, 0] = align(now.gradients, after.gradients, labels, frame.motions, steps)
    if before:
        back = match_labels(now.lab, before.lab, labels, borders, -frame.arrivals, -frame.motions)
        matches[:, 1] = align(now.gradients, before.gradients, labels, back, steps)
        if earlier is not None:
            passed, overlaps = _handovers(earlier, before, labels, now, -frame.arrivals, looks)
    size = labels.shape[1], labels.shape[0]
    return FrameFeatures(
        *size, areas, places, looks, rgb, matches, borders, edges[:, 0], passed, overlaps
    )


def _handovers(
    earlier: Ints, before: LabPicture, labels: Ints, now: LabPicture, back: Floats, looks: Floats
) -> tuple[Ints, Floats]:
    count = int(earlier.max()) + 1
    pairs, areas = follow(labels, now.lab, back, earlier, before.lab, np.full(count, -1, np.int32))
    pairs = pairs[:, ::-1]
    sums = _sums(earlier, before.gradients, before.rgb, count)[pairs[:, 0]]
    change = sums[:, 3:6] / np.maximum(sums[:, :1], 1) - looks[pairs[:, 1], :3]
    overlaps = areas / (1 + np.square(change).sum(1) / 100)
    strong = overlaps > _FAINTEST * labels.size / len(looks)
    return pairs[strong], overlaps[strong]


@kernel
def _sums(labels: Ints, gradients: Floats, rgb: Bytes, count: int) -> Floats:
    """For each label: its pixels, and their sums of x, y, Lab, the gradient's length and RGB."""
    sums = np.zeros((count, 10), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label, slope = np.uint32(labels[y, x]), np.float32(0)
            for c in range(3):
                sums[label, 3 + c] += gradients[y, x, c]
                sums[label, 7 + c] += np.float32(rgb[y, x, c])
                slope += gradients[y, x, 3 + c] ** 2 + gradients[y, x, 6 + c] ** 2
            for c, value in enumerate((np.float32(1), np.float32(x), np.float32(y))):
                sums[label, c] += value
            sums[label, 6] += np.sqrt(slope)
    return sums
