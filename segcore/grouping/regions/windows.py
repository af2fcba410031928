"""Deciding a shot's regions window by window, so that memory does not grow with its length.

Evidence waits in blocks of a few frames. A shot that fits one window is merged whole. In a longer
one, each window is swayed by the one before and inherits its ids.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from segcore._util import serialization
from segcore._util.arrays import Ints, Longs
from segcore._util.graph import Graph, inherit
from segcore.grouping.interface import Assignment, Summary
from segcore.grouping.regions.components import FrameComponents, region_counts
from segcore.grouping.regions.linking import link_apart
from segcore.grouping.regions.merging import VISIBLE, groups_after, merge_order
from segcore.params.regions import Merging
from segcore.supervoxels import evidence as columns
from segcore.supervoxels.evidence import Evidence, in_sequence, pooled

_AGES = 10_000
_TRIES = 4  # Tidying joins some of the regions that a cut counted, so the next aims higher.
_SLACK = 0.06  # Share by which a count may be missed, so that regions need not split or join.
_IN_VIEW = 1.5  # Regions seen during a period, for each in one frame.
_COUNTED_FRAMES = 64  # Most frames that a shot's hierarchy is counted on.


@dataclass(frozen=True)
class Block:
    evidence: Evidence
    components: tuple[FrameComponents, ...]
    """Of its first and middle frames."""
    frames: tuple[Ints, ...]
    """The labels in each frame."""


@dataclass(frozen=True)
class MergeState:
    ids: Ints
    """Sorted labels that the last window saw, and the regions that it gave them."""
    regions: Ints
    next_region: int

    @classmethod
    def empty(cls) -> "MergeState":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), 0)


@dataclass(frozen=True)
class _Notes:
    """Evidence and components by region, from which the shot's hierarchy is made."""

    evidence: Evidence
    components: tuple[FrameComponents, ...]


def decide(
    state: MergeState, blocks: Sequence[Block], decided: int, wanted: int, params: Merging
) -> tuple[MergeState, Assignment]:
    """Merge the blocks' labels to `wanted` regions a frame, and assign the first `decided`."""
    seen = in_sequence(block.evidence for block in blocks)
    earlier = np.full(len(seen.ids), -1, np.int32)
    _, here, there = np.intersect1d(seen.ids, state.ids, assume_unique=True, return_indices=True)
    earlier[here] = state.regions[there]
    groups, count = _group(seen, earlier, blocks, wanted, params)

    volumes = columns.by_period(seen.graph.nodes)[..., 0]
    names = inherit(groups, count, earlier, volumes[:, 0] + 1e-3 * volumes.sum(1) * (earlier >= 0))
    fresh = names < 0
    names[fresh] = state.next_region + np.arange(fresh.sum())
    waiting = MergeState(seen.ids, names[groups], state.next_region + int(fresh.sum()))
    return waiting, _assignment(blocks[:decided], seen.ids, names[groups])


def _group(
    seen: Evidence, earlier: Ints, blocks: Sequence[Block], wanted: int, params: Merging
) -> tuple[Ints, int]:
    merges, same = merge_order(
        _tied(seen.graph, earlier), params, earlier, _lives(blocks, seen.ids)
    )
    continued = earlier.max() >= 0
    # The last window fixed much of this one's start. Making up for its count there in the rest
    # would overshoot, more with every window.
    counted = blocks[len(blocks) // 3 :] if continued else blocks
    components, least = [one for block in counted for one in block.components], least_area(wanted)
    counts = region_counts(components, seen.ids, merges, least)
    upsets = _upsets(earlier[merges])
    slack = max(_SLACK * wanted, 1) if continued else 0
    aim, tries = wanted - 0.5, []  # The cut stops above its aim.
    for _ in range(_TRIES):
        enough = np.flatnonzero(counts >= aim)
        exact = enough[-1] if len(enough) else counts.argmax()
        near = np.flatnonzero(np.abs(counts - counts[exact]) <= slack)
        steps = max(near[np.lexsort((np.abs(near - exact), upsets[near]))[0]], same)
        groups, count = groups_after(merges[:steps], len(seen.ids))
        kept, count = _without_crumbs(seen.graph.contracted(groups, count), 0.7 * least)
        linked, count = link_apart(seen.graph.contracted(kept[groups], count), params.linking)
        groups = linked[kept[groups]]
        regions = [one.renamed(seen.ids, groups) for one in components]
        left = region_counts(regions, np.arange(count, dtype=np.int32), merges[:0], least)[0]
        tries.append((abs(left - wanted), groups, count))
        if left >= 0.97 * wanted - 0.5 - slack or not len(enough) or steps == same:
            break
        aim += wanted - 0.5 - left
    return min(tries, key=itemgetter(0))[1:]


def _upsets(regions: Ints) -> Longs:
    """How many of the last window's decisions a cut after 0 to M merges overturns, but for a
    constant. (M, 2) `regions` are those that it gave each merge's nodes, or -1."""
    known = (regions >= 0).all(1)
    return np.cumsum(np.append(0, known * np.where(regions[:, 0] == regions[:, 1], -1, 1)))


def _without_crumbs(graph: Graph, least: float) -> tuple[Ints, int]:
    """Give each region that never covers `least` of the frame to the one that it touches most.

    Such a region would blink, as it passed the size at which specks are removed.
    """
    volumes = columns.by_period(graph.nodes)[..., 0]
    crumbs = (volumes < least * volumes.sum(0)).all(1)
    pairs = graph.pairs[np.argsort(-graph.links[:, columns.LENGTH], kind="stable")]
    pairs = pairs[crumbs[pairs].sum(1) == 1]
    pairs = np.where(crumbs[pairs[:, :1]], pairs[:, ::-1], pairs)
    return groups_after(pairs[np.unique(pairs[:, 1], return_index=True)[1]], len(crumbs))


def _assignment(blocks: Sequence[Block], ids: Ints, regions: Ints) -> Assignment:
    colours = np.zeros((len(ids), 4), np.float32)
    by_region, components = [], []
    for block in blocks:
        rows, graph = np.searchsorted(ids, block.evidence.ids), block.evidence.graph
        colours[rows] += graph.nodes[:, : columns.SHOWN + 3]
        by_region.append(pooled([Evidence(regions[rows], graph)]))
        components.append(block.components[-1].renamed(ids, regions))
    notes = serialization.pack(_Notes(in_sequence(by_region), tuple(components)))
    return Assignment(sum(len(block.frames) for block in blocks), ids, regions, colours, notes)


def hierarchy(assignments: Sequence[Assignment], wanted: int, params: Merging) -> Summary:
    """Carry on merging a whole shot's regions, down to one."""
    components: list[FrameComponents] = []

    def evidence_of(index: int) -> Evidence:
        notes = serialization.unpack(_Notes, assignments[index].notes)
        stride = 1 + len(assignments) * len(notes.components) // _COUNTED_FRAMES
        components.extend(notes.components[index * len(notes.components) % stride :: stride])
        return notes.evidence

    shot = in_sequence(map(evidence_of, range(len(assignments))))
    merges, _ = merge_order(shot.graph, params, most=_IN_VIEW * wanted)
    # What never touched, as on the two sides of a black frame, joins last.
    roots = np.setdiff1d(np.arange(len(shot.ids), dtype=np.int32), merges[:, 1])
    merges = np.vstack([merges, np.column_stack([np.full_like(roots[1:], roots[0]), roots[1:]])])
    counts = np.minimum.accumulate(region_counts(components, shot.ids, merges, least_area(wanted)))
    return Summary(float(counts[0]), shot.ids[merges], counts[1:].astype(np.float32))


def least_area(wanted: int) -> float:
    """The share of a frame from which a piece counts as a region."""
    return min(VISIBLE, 0.15 / wanted)


def _lives(blocks: Sequence[Block], ids: Ints) -> Ints:
    """(N, 2) first and last frames. A life that reaches an end of the window may go on and on."""
    frames = [np.searchsorted(ids, seen) for block in blocks for seen in block.frames]
    lives = np.zeros((len(ids), 2), np.int32)
    for frame, (early, late) in enumerate(zip(frames[::-1], frames, strict=True)):
        lives[early, 0], lives[late, 1] = len(frames) - 1 - frame, frame
    lives[frames[0], 0], lives[frames[-1], 1] = -_AGES, _AGES
    return lives


def _tied(graph: Graph, earlier: Ints) -> Graph:
    """Link the labels of each earlier region, which may not touch in this window."""
    members = np.flatnonzero(earlier >= 0)
    members = members[np.lexsort((-graph.nodes[members, columns.VOLUME], earlier[members]))]
    _, firsts, groups = np.unique(earlier[members], return_index=True, return_inverse=True)
    pairs = np.column_stack([members, members[firsts][groups]]).astype(np.int32)
    links = np.zeros((len(pairs), graph.links.shape[1]), np.float32)
    tied = Graph(
        graph.nodes, np.concatenate([graph.pairs, pairs]), np.concatenate([graph.links, links])
    )
    return tied.contracted(np.arange(len(earlier), dtype=np.int32), len(earlier))
