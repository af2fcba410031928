"""Removing small pieces without making them blink.

A piece near the least size would come and go with every pixel that it gains or loses. So one that
the last frame showed may shrink well below that size, and a new one must be well above it.
"""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.graph import sum_pairs
from segcore._util.pieces import Runs
from segcore.refine.slices import Slice

_TO_STAY, _TO_COME = 0.7, 1.6  # Those two sizes, against the least.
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
    small = areas < _TO_STAY * least
    if past is not None:
        doubtful = np.flatnonzero((areas < _TO_COME * least).take(pieces))
        lengths, owners = runs.lengths[doubtful], pieces[doubtful]
        had = past.at(np.cumsum(runs.lengths, dtype=np.int32)[doubtful] - 1 - lengths // 2)
        small |= np.bincount(owners, lengths * (had != ids[values[owners]]), count) > 0.6 * areas
        longest_last = np.argsort(lengths, kind="stable")
        former[owners[longest_last]] = had[longest_last]
    if small.any():
        contacts = runs.contacts(small.take(pieces))
        pairs, shared = sum_pairs(pieces[contacts[:, :2]], contacts[:, 2:].astype(np.float32))
        pairs, closeness = np.vstack([pairs, pairs[:, ::-1]]), np.tile(np.log(shared[:, 0]), 2)
        # Specks inside specks wait for the outer ones.
        while (ready := small[pairs[:, 0]] & ~small[pairs[:, 1]]).any():
            speck, heir = pairs[ready, 0], values[pairs[ready, 1]]
            gap = np.abs(palette[values[speck]].astype(np.int32) - palette[heir]).sum(1)
            claim = (
                closeness[ready] - gap / (3 * affinity) + _LOYALTY * (ids[heir] == former[speck])
            )
            best_last = np.argsort(claim, kind="stable")
            values[speck[best_last]], small[speck] = heir[best_last], False
    return runs.painted(ids[values].take(pieces))
