"""Removing small pieces without making them blink.

A piece near the least size would come and go with every pixel that it gains or loses. So one that
the last frame showed may shrink well below that size, and a new one must be well above it. One
that stands out, such as an eye or a letter, may be smaller than a faint one.
"""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Doubles, Ints
from segcore._util.graph import sum_pairs
from segcore._util.pieces import Runs
from segcore.refine.slices import Slice

_TO_STAY, _TO_COME = 0.7, 1.6  # Those two sizes, against the least.
_STRIKING = 4  # Contrast, in units of the affinity, beyond which a piece counts as larger,
_MOST_WORTH = 3  # up to so many times.
_LOYALTY = 2.0  # Added to the logarithm of a neighbour's claim, if the speck was part of it.


@dataclass(frozen=True)
class Past:
    ids: Ints
    """(H, W) the frame before, as it was shown."""
    now: Slice
    """The present frame, whose supervoxels say where each pixel came from."""

    def at(self, pixels: Ints) -> Ints:
        """The ids that some flat pixels of the present frame had."""
        places = np.array(np.divmod(pixels, self.ids.shape[1]))
        scale = np.divide(self.ids.shape, self.now.supervoxels.shape)[:, None]
        y, x = (places / scale).astype(np.int32)
        came = places + 0.5 - self.now.arrivals[self.now.supervoxels[y, x]].T[::-1] * scale
        had: Ints = self.ids.take(
            np.ravel_multi_index(tuple(came.astype(np.int32)), self.ids.shape, "clip")
        )
        return had


def without_specks(
    labels: Ints, ids: Ints, palette: Bytes, past: Past | None, least: float, affinity: float
) -> Ints:
    """Give each piece of under about `least` pixels to a neighbour. Returns (H, W) ids.

    The (H, W) `labels` index `ids` and `palette`. The neighbour is chosen by the length of their
    boundary, by colour as in `elect`, and by whether it had those pixels in the past.
    """
    runs = Runs.of(labels)
    pieces, count = runs.pieces()
    areas = np.bincount(pieces, runs.lengths, count)
    values, former = np.empty(count, np.int32), np.full(count, -1, np.int32)
    values[pieces] = runs.values
    chosen = (areas < _TO_COME * least).take(pieces)
    contacts = runs.contacts(chosen)
    pairs, shared = sum_pairs(pieces[contacts[:, :2]], contacts[:, 2:].astype(np.float32))
    pairs, shared = np.vstack([pairs, pairs[:, ::-1]]), np.tile(shared[:, 0], 2)

    def gaps(of: Ints) -> Doubles:
        own, other = palette[values[of]].astype(np.int32).swapaxes(0, 1)
        return np.abs(own - other).mean(1) / affinity  # type: ignore[no-any-return]

    outlines = np.maximum(np.bincount(pairs[:, 0], shared, count), 1)
    contrasts = np.bincount(pairs[:, 0], shared * gaps(pairs), count) / outlines
    sizes = areas * np.clip((contrasts / _STRIKING) ** 2, 1, _MOST_WORTH)
    small = sizes < _TO_STAY * least
    if past is not None:
        lengths, owners = runs.lengths[chosen], pieces[chosen]
        had = past.at(np.cumsum(runs.lengths, dtype=np.int32)[chosen] - 1 - lengths // 2)
        new = np.bincount(owners, lengths * (had != ids[values[owners]]), count) > 0.6 * areas
        small |= new & (sizes < _TO_COME * least)
        longest_last = np.argsort(lengths, kind="stable")
        former[owners[longest_last]] = had[longest_last]
    # Specks inside specks wait for the outer ones.
    while (ready := small[pairs[:, 0]] & ~small[pairs[:, 1]]).any():
        speck, heir = pairs[ready, 0], values[pairs[ready, 1]]
        claim = np.log(shared[ready]) - gaps(pairs[ready])
        claim += _LOYALTY * (ids[heir] == former[speck])
        best_last = np.argsort(claim, kind="stable")
        values[speck[best_last]], small[speck] = heir[best_last], False
    return runs.painted(ids[values].take(pieces))
