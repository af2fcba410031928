"""How many separate regions a frame shows after each merge, counted on a few frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints
from segcore._util.graph import root
from segcore._util.kernels import kernel


@dataclass(frozen=True)
class FrameComponents:
    """The connected pieces of one frame."""

    ids: Ints
    """(N,) the label or region that each belongs to."""
    areas: Floats
    """(N,) as shares of the frame."""
    pairs: Ints
    """(E, 2) pieces that touch."""
    black: bool = False
    """Then the frame is left out of a mean, which the others would have to make up for."""
    wear: float = 0.0
    """The area that refinement takes from a small region."""
    splitting: float = 0.0
    """The share of regions that it cuts in two."""

    def renamed(self, ids: Ints, names: Ints) -> "FrameComponents":
        """With each of the sorted `ids` replaced by its entry in `names`."""
        return replace(self, ids=names[np.searchsorted(ids, self.ids)])


def region_counts(
    frames: Sequence[FrameComponents], count: int, merges: Ints, least: float
) -> Doubles:
    """Mean number of connected regions of at least `least` of a frame, after 0 to M merges.

    The frames' ids are below `count`, and (M, 2) `merges` have the kept one, then the absorbed one.
    """
    frames = [frame for frame in frames if not frame.black] or frames
    starts = np.cumsum([0, *(len(frame.ids) for frame in frames)], dtype=np.int32)
    owners = np.concatenate([frame.ids for frame in frames])
    areas = np.concatenate([frame.areas for frame in frames]).astype(np.float64)
    pairs = np.concatenate(
        [frame.pairs + start for frame, start in zip(frames, starts, strict=False)]
    )
    steps = _joining_steps(merges, count, owners.take(pairs))
    order = np.flatnonzero(steps <= len(merges))
    order = order[np.argsort(steps[order])]
    pieces = (areas >= least).sum()
    changes = np.bincount(
        steps[order], _changes(pairs.take(order, 0), areas, least), len(merges) + 1
    )
    return (pieces + np.cumsum(changes)) / len(frames)  # type: ignore[no-any-return]


@kernel
def _joining_steps(merges: Ints, count: int, pairs: Ints) -> Ints:
    """After how many merges each pair has one id; M + 1 if never."""
    into, when = np.arange(count), np.full(count, len(merges))
    for step in range(len(merges)):
        into[merges[step, 1]], when[merges[step, 1]] = merges[step, 0], step
    steps = np.empty(len(pairs), np.int32)
    for e in range(len(pairs)):
        a, b, step = pairs[e, 0], pairs[e, 1], -1
        while a != b and step < len(merges):
            if when[a] > when[b]:
                a, b = b, a
            a, step = into[a], when[a]
        steps[e] = step + 1
    return steps


@kernel
def _changes(pairs: Ints, areas: Doubles, least: float) -> Doubles:
    parents, changes = np.arange(len(areas), dtype=np.int32), np.zeros(len(pairs))
    for e in range(len(pairs)):
        a, b = root(parents, pairs[e, 0]), root(parents, pairs[e, 1])
        if a != b:
            if areas[a] < areas[b]:
                a, b = b, a
            changes[e] = (
                int(areas[a] + areas[b] >= least) - int(areas[a] >= least) - int(areas[b] >= least)
            )
            parents[b], areas[a] = a, areas[a] + areas[b]
    return changes
