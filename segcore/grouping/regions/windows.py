"""Deciding a shot's regions window by window, so that memory does not grow with its length.

Evidence waits in blocks of a few frames. A shot that fits one window is merged whole. In a longer
one, each window is swayed by the one before and inherits its ids.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcore._util import serialization
from segcore._util.arrays import Ints
from segcore._util.graph import inherit
from segcore.grouping.interface import Assignment, Summary
from segcore.grouping.regions.blocks import Block
from segcore.grouping.regions.components import FrameComponents
from segcore.grouping.regions.cutting import MergeWindow, cut, refined_counts
from segcore.grouping.regions.features import (
    by_period,
    described,
    in_sequence,
    with_smooth_salience,
)
from segcore.grouping.regions.merging import merge_order
from segcore.params.regions import Merging
from segcore.supervoxels.observation import RGB, SHOWN, VOLUME, Evidence

_AGES = 10_000
_IN_VIEW = 1.5  # Regions seen during a period, for each in one frame.
_COUNTED_FRAMES = 64  # Most frames that a shot's hierarchy is counted on.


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


def window_of(blocks: Sequence[Block], state: MergeState) -> tuple[Ints, MergeWindow]:
    """The sorted supervoxels of some blocks, and all that is known of them."""
    seen = in_sequence(described(block.evidence) for block in blocks)
    earlier = np.full(len(seen.ids), -1, np.int32)
    _, here, there = np.intersect1d(seen.ids, state.ids, assume_unique=True, return_indices=True)
    earlier[here] = state.regions[there]
    # The last window fixed much of this one's start. Making up for its count there in the rest
    # would overshoot, more with every window.
    counted = blocks[len(blocks) // 3 :] if len(here) else blocks
    rows = np.arange(len(seen.ids), dtype=np.int32)
    components = [one.renamed(seen.ids, rows) for block in counted for one in block.components]
    graph = with_smooth_salience(seen.graph)
    return seen.ids, MergeWindow(graph, _lives(blocks, seen.ids), earlier, components)


def decide(
    state: MergeState, blocks: Sequence[Block], decided: int, wanted: int, params: Merging
) -> tuple[MergeState, Assignment]:
    """Merge the blocks' supervoxels to `wanted` regions a frame, and assign the first `decided`."""
    ids, window = window_of(blocks, state)
    groups, count = cut(window, *window.merge_order(params, wanted), wanted, params)

    volumes, earlier = by_period(window.graph.nodes)[..., 0], window.earlier
    names = inherit(groups, count, earlier, volumes[:, 0] + 1e-3 * volumes.sum(1) * (earlier >= 0))
    fresh = names < 0
    names[fresh] = state.next_region + np.arange(fresh.sum())
    waiting = MergeState(ids, names[groups], state.next_region + int(fresh.sum()))
    return waiting, _assignment(blocks[:decided], ids, names[groups])


def _assignment(blocks: Sequence[Block], ids: Ints, regions: Ints) -> Assignment:
    colours = np.zeros((len(ids), 4), np.float32)
    by_region, components = [], []
    for block in blocks:
        rows = np.searchsorted(ids, block.ids)
        colours[rows] += block.evidence.graph.nodes[:, [VOLUME, *range(SHOWN, RGB)]]
        own, groups = np.unique(regions[rows], return_inverse=True)
        graph = described(block.evidence).graph.contracted(groups.astype(np.int32), len(own))
        by_region.append(Evidence(own, graph))
        components.append(block.components[-1].renamed(ids, regions))
    notes = serialization.pack(_Notes(in_sequence(by_region), tuple(components)))
    return Assignment(sum(block.length for block in blocks), ids, regions, colours, notes)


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
    rows = np.arange(len(shot.ids), dtype=np.int32)
    components = [one.renamed(shot.ids, rows) for one in components]
    counts = np.minimum.accumulate(refined_counts(components, len(rows), merges, wanted))
    return Summary(float(counts[0]), shot.ids[merges], counts[1:].astype(np.float32))


def _lives(blocks: Sequence[Block], ids: Ints) -> Ints:
    """(N, 2) first and last frames. A life that reaches an end of the window may go on and on."""
    frames = [np.searchsorted(ids, seen) for block in blocks for seen in block.frames]
    lives = np.zeros((len(ids), 2), np.int32)
    for frame, (early, late) in enumerate(zip(frames[::-1], frames, strict=True)):
        lives[early, 0], lives[late, 1] = len(frames) - 1 - frame, frame
    lives[frames[0], 0], lives[frames[-1], 1] = -_AGES, _AGES
    return lives
