"""Where to stop merging, so that a frame has the number of regions that was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from segcore._util.arrays import Doubles, Ints, Longs
from segcore._util.graph import Graph
from segcore.grouping.regions.components import FrameComponents, region_counts
from segcore.grouping.regions.features import VOLUME
from segcore.grouping.regions.linking import link_regions
from segcore.grouping.regions.merging import VISIBLE, groups_after, merge_order
from segcore.params.regions import Merging

_TRIES = 6  # Linking joins some regions that a cut counted and makes others of crumbs.
_FIRST_AIM = 1.04
_SLACK = 0.06  # Share by which a count may be missed, so that regions need not split or join.


@dataclass(frozen=True)
class MergeWindow:
    """The supervoxels of the frames that are merged together."""

    graph: Graph
    lives: Ints
    """(N, 2) first and last frames. A life that reaches an end of the window goes far beyond it."""
    earlier: Ints
    """(N,) the region that the window before gave each, or -1."""
    components: Sequence[FrameComponents]
    """Of the frames on which regions are counted, with nodes for ids."""

    def merge_order(self, params: Merging, wanted: int) -> tuple[Ints, int]:
        """As `merge_order` gives it, to well below `wanted` regions."""
        tied = _tied(self.graph, self.earlier) if self.earlier.max() >= 0 else self.graph
        return merge_order(tied, params, self.earlier, self.lives, fewest=wanted / 2)


def cut(
    window: MergeWindow, merges: Ints, same: int, wanted: int, params: Merging
) -> tuple[Ints, int]:
    """Make at least the `same` first of (M, 2) merges, and link what is left, to `wanted` regions.

    Returns each supervoxel's region, and their number.
    """
    nodes, least = len(window.lives), _least_area(wanted)
    counts = refined_counts(window.components, nodes, merges, wanted)
    upsets = _upsets(window.earlier[merges])
    slack = max(_SLACK * wanted, 1) if window.earlier.max() >= 0 else 0
    aims, lefts, tries = [_FIRST_AIM * wanted], [], []
    for _ in range(_TRIES):
        enough = np.flatnonzero(counts >= aims[-1])
        exact = enough[-1] if len(enough) else counts.argmax()
        near = np.flatnonzero(np.abs(counts - counts[exact]) <= slack)
        steps = max(near[np.lexsort((np.abs(near - exact), upsets[near]))[0]], same)
        groups, _ = groups_after(merges[:steps], nodes)
        known = np.maximum(window.lives[:, 0], 0), window.earlier
        groups, count = link_regions(window.graph, groups, *known, 0.7 * least, params)
        regions = [replace(one, ids=groups[one.ids]) for one in window.components]
        left = refined_counts(regions, count, merges[:0], wanted)[0]
        lefts.append(left)
        tries.append((abs(left - wanted), groups, count))
        if tries[-1][0] <= 0.03 * wanted + 0.2 + slack:
            break
        if left < wanted and (not len(enough) or steps == same):
            break
        aims.append(_next_aim(aims, lefts, wanted))
    return min(tries, key=itemgetter(0))[1:]


def _next_aim(aims: list[float], counts: list[float], wanted: int) -> float:
    """Between the nearest aims that gave too few and too many; or else further on."""
    if min(counts) < wanted < max(counts):
        return float(np.interp(wanted, np.sort(counts), np.take(aims, np.argsort(counts))))
    return float(aims[-1] * (wanted / max(counts[-1], wanted / 2)) ** 1.1)


def refined_counts(
    frames: Sequence[FrameComponents], count: int, merges: Ints, wanted: int
) -> Doubles:
    """What `region_counts` will be after refinement, which wears small regions down and cuts a
    few others in two."""
    least = _least_area(wanted)
    least += min(frames[0].wear, least / 2)
    return (1 + frames[0].splitting) * region_counts(frames, count, merges, least)


def _least_area(wanted: int) -> float:
    """The share of a frame from which a piece counts as a region."""
    return min(VISIBLE, 0.15 / wanted)


def _upsets(regions: Ints) -> Longs:
    """How many of the last window's decisions a cut after 0 to M merges overturns, but for a
    constant. (M, 2) `regions` are those that it gave each merge's nodes, or -1."""
    known = (regions >= 0).all(1)
    return np.cumsum(np.append(0, known * np.where(regions[:, 0] == regions[:, 1], -1, 1)))


def _tied(graph: Graph, earlier: Ints) -> Graph:
    """Link the labels of each earlier region, which may not touch in this window."""
    members = np.flatnonzero(earlier >= 0)
    members = members[np.lexsort((-graph.nodes[members, VOLUME], earlier[members]))]
    _, firsts, groups = np.unique(earlier[members], return_index=True, return_inverse=True)
    pairs = np.column_stack([members, members[firsts][groups]]).astype(np.int32)
    links = np.zeros((len(pairs), graph.links.shape[1]), np.float32)
    tied = Graph(
        graph.nodes, np.concatenate([graph.pairs, pairs]), np.concatenate([graph.links, links])
    )
    return tied.contracted(np.arange(len(earlier), dtype=np.int32), len(earlier))
