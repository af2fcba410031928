"""Boundary precision, recall and F of the Berkeley benchmark (Martin, Fowlkes and Malik)."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow, min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from skimage.morphology import thin

from segcore._util.arrays import Ints, Mask

TOLERANCE = 0.0075
"""How far apart matched boundary pixels may be, as a share of the frame's diagonal."""


@dataclass(frozen=True)
class BoundaryCounts:
    """Boundary pixels and their matches. Add the counts of frames to score them together."""

    found: int = 0
    found_matched: int = 0
    """Matched with at least one annotator's."""
    true: int = 0
    """Summed over the annotators."""
    true_matched: int = 0

    def __add__(self, other: "BoundaryCounts") -> "BoundaryCounts":
        return BoundaryCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        """1 if nothing was found: none of it is wrong."""
        return self.found_matched / self.found if self.found else 1.0

    @property
    def recall(self) -> float:
        """1 if there was nothing to find."""
        return self.true_matched / self.true if self.true else 1.0

    @property
    def f(self) -> float:
        return harmonic_mean(self.precision, self.recall)


def harmonic_mean(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0


def outline(labels: Ints) -> Mask:
    """(H, W) lines one pixel wide between the regions of (H, W) labels."""
    edges = np.zeros(labels.shape, bool)
    edges[:, :-1] = labels[:, :-1] != labels[:, 1:]
    edges[:-1] |= labels[:-1] != labels[1:]
    return cast(Mask, thin(edges))


def compare_labels(labels: Ints, truths: Sequence[Ints], void: int | None = None) -> BoundaryCounts:
    """Match the boundaries of (H, W) labels with those of each annotator's labels.

    Boundaries out of reach inside what every annotator left `void` are not counted as wrong.
    """
    found = outline(labels)
    if void is not None:
        unknown = np.all([truth == void for truth in truths], axis=0).astype(np.uint8)
        found &= cv2.distanceTransform(unknown, cv2.DIST_L2, 5) <= _reach(found)
    return compare_outlines(found, [outline(truth) for truth in truths])


def compare_outlines(found: Mask, truths: Sequence[Mask]) -> BoundaryCounts:
    """Match an (H, W) map of thin boundaries one to one with each annotator's in turn."""
    if any(truth.shape != found.shape for truth in truths):
        raise ValueError(f"need truths of {found.shape}; got {[truth.shape for truth in truths]}")
    reach = _reach(found)
    ours = KDTree(np.argwhere(found))
    ever_matched = np.zeros(ours.n, bool)
    true = true_matched = 0
    for truth in truths:
        theirs = KDTree(np.argwhere(truth))
        true += theirs.n
        pairs = ours.sparse_distance_matrix(theirs, reach, output_type="ndarray")
        if len(pairs):
            # Which pixels match only matters to the union over annotators, and costs more to know.
            match = _largest_matching if len(truths) == 1 else _closest_matching
            matched = match(pairs, ours.n, theirs.n)
            ever_matched |= matched
            true_matched += int(matched.sum())
    return BoundaryCounts(ours.n, int(ever_matched.sum()), true, true_matched)


def _reach(frame: Mask) -> float:
    return TOLERANCE * float(np.hypot(*frame.shape))


def _largest_matching(pairs: NDArray[Any], ours: int, theirs: int) -> Mask:
    """Which of our points some largest matching uses."""
    source, sink = ours + theirs, ours + theirs + 1
    tails = np.r_[np.full(ours, source), pairs["i"], ours + np.arange(theirs)].astype(np.int32)
    heads = np.r_[np.arange(ours), ours + pairs["j"], np.full(theirs, sink)].astype(np.int32)
    graph = sparse.csr_array((np.ones_like(tails), (tails, heads)), shape=(sink + 1, sink + 1))
    flow = maximum_flow(graph, source, sink).flow
    return cast(Mask, flow[source : source + 1, :ours].toarray()[0] > 0)


def _closest_matching(pairs: NDArray[Any], ours: int, theirs: int) -> Mask:
    """Which of our points the benchmark's assignment of least distance uses.

    Each point also has a partner of its own that stands for no match, at a far higher cost.
    """
    # Whole costs keep the solver from cycling on rounding errors, and it reads 0 as no edge.
    costs = np.rint(100 * pairs["v"]) + 1
    costs = np.r_[costs, np.full(ours, 100 * costs.max())]
    places = np.r_[pairs["i"], np.arange(ours)], np.r_[pairs["j"], theirs + np.arange(ours)]
    graph = sparse.csr_array((costs, places), shape=(ours, theirs + ours))
    return min_weight_full_bipartite_matching(graph)[1] < theirs
