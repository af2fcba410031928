"""Which regions one frame holds, where they are and what colour they have in it."""

from functools import cached_property

import numpy as np

from segcore._util.arrays import Bytes, Doubles, Ints, Longs, Mask
from segcore._util.kernels import kernel


class FrameRegions:
    """A frame's regions numbered from 0, so that work on it does not grow with the largest id."""

    def __init__(self, labels: Ints) -> None:
        """Count (H, W) labels by their runs of equal pixels, which carry on from row to row."""
        self._shape = labels.shape
        flat = labels.ravel()
        self.run_starts: Longs = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
        self.run_lengths: Longs = np.diff(self.run_starts, append=flat.size)
        ids, places = np.unique(flat[self.run_starts], return_inverse=True)
        self.ids: Ints = ids
        """(N,) rising. Includes 0 if the frame has transparent pixels."""
        self.run_places: Ints = places.astype(np.int32)
        self.area: Longs = np.bincount(places, self.run_lengths).astype(np.int64)
        """(N,) pixels."""

    @cached_property
    def index(self) -> Ints:
        """(H, W) each pixel's place in `ids`."""
        return np.repeat(self.run_places, self.run_lengths).reshape(self._shape)

    def mean_colours(self, rgb: Bytes) -> Doubles:
        """(N, 3) means of an (H, W, 3) picture."""
        if rgb.shape != (*self._shape, 3):
            raise ValueError(f"need a picture of {(*self._shape, 3)}; got {rgb.shape}")
        sums = np.zeros((len(self.ids), 3), np.int64)
        _add_colours(self.run_starts, self.run_lengths, self.run_places, rgb.ravel(), sums)
        return sums / self.area[:, None]

    def shapes(self) -> tuple[Doubles, Longs]:
        """(N, 2) centroids as mean x and y, and (N, 4) boxes as left, top, width and height."""
        sums = np.zeros((len(self.ids), 2))
        low, high = np.full(sums.shape, max(self._shape)), np.zeros(sums.shape, np.int64)
        runs = self.run_starts, self.run_lengths, self.run_places
        _add_shapes(*runs, self._shape[1], sums, low, high)
        return sums / self.area[:, None], np.hstack([low, high - low + 1])


def find(sorted_ids: Ints, wanted: Ints) -> tuple[Mask, Longs]:
    """Which of the wanted ids occur among the sorted ones, and the places of those that do."""
    places = np.searchsorted(sorted_ids, wanted)
    found = places < len(sorted_ids)
    found[found] = sorted_ids[places[found]] == wanted[found]
    return found, places[found]


@kernel
def _add_colours(starts: Longs, lengths: Longs, places: Ints, rgb: Bytes, sums: Longs) -> None:
    for run in range(len(starts)):
        pixels = rgb[3 * starts[run] : 3 * (starts[run] + lengths[run])]
        red = green = blue = 0
        for x in range(lengths[run]):
            red += pixels[3 * x]
            green += pixels[3 * x + 1]
            blue += pixels[3 * x + 2]
        sums[places[run], 0] += red
        sums[places[run], 1] += green
        sums[places[run], 2] += blue


@kernel
def _add_shapes(
    starts: Longs, lengths: Longs, places: Ints, width: int, sums: Doubles, low: Longs, high: Longs
) -> None:
    for run in range(len(starts)):
        place, remaining = places[run], lengths[run]
        y, x = divmod(starts[run], width)
        while remaining:
            count = min(remaining, width - x)
            sums[place, 0] += count * (x + (count - 1) / 2)
            sums[place, 1] += count * y
            low[place, 0], high[place, 0] = (
                min(low[place, 0], x),
                max(high[place, 0], x + count - 1),
            )
            low[place, 1], high[place, 1] = min(low[place, 1], y), y
            remaining, x, y = remaining - count, 0, y + 1
