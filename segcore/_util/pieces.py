"""Connected pieces of a label map, found on its runs."""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Ints, Mask
from segcore._util.graph import compact, root
from segcore._util.kernels import kernel


@dataclass(frozen=True)
class Runs:
    """A map as runs of one value, in reading order. No run crosses the end of a row."""

    values: Ints
    lengths: Ints
    width: int

    @classmethod
    def of(cls, labels: Ints) -> "Runs":
        return cls(*_encode(np.ascontiguousarray(labels, np.int32)), labels.shape[1])

    def painted(self, values: Ints) -> Ints:
        """The (H, W) map in which each run has the given value."""
        return _decode(values.astype(np.int32, copy=False), self.lengths).reshape(-1, self.width)

    def pieces(self) -> tuple[Ints, int]:
        """Number the four-connected pieces. Returns each run's piece, and how many there are."""
        return compact(connect(_overlaps(self.lengths, self.width), self.values))

    def contacts(self, chosen: Mask) -> Ints:
        """Rows of two runs that touch and the length along which they do, if either is `chosen`."""
        if chosen.shape != self.lengths.shape:
            raise ValueError(f"need a choice for each of {len(self.lengths)} runs")
        return _contacts(self.lengths, self.width, chosen)


@kernel
def _encode(labels: Ints) -> tuple[Ints, Ints]:
    flat, width = labels.reshape(-1), labels.shape[1]
    ends = np.empty(labels.size + 1, np.int32)
    words = np.zeros(width // 8 + 1, np.uint64)  # So that eight equal pixels are passed at once.
    last, count = words.view(np.uint8), np.uint32(0)
    last[width - 1] = 1
    for y in range(len(labels)):
        row = labels[y]
        for x in range(width - 1):
            last[x] = row[x] != row[x + 1]
        for word in range(len(words)):
            if words[word]:
                for x in range(8):
                    ends[count] = y * width + 8 * word + x + 1
                    count += last[np.uint32(8 * word + x)]
    values, lengths = np.empty(count, np.int32), np.empty(count, np.int32)
    for run in range(count):
        values[run], lengths[run] = flat[ends[run] - 1], ends[run] - (ends[run - 1] if run else 0)
    return values, lengths


@kernel
def _decode(values: Ints, lengths: Ints) -> Ints:
    size = lengths.sum()
    flat = np.empty(size + 16, np.int32)
    start = np.uint64(0)
    for run in range(len(values)):
        value, end = values[run], start + np.uint64(lengths[run])
        while start < end:  # Sixteen at a time. The next run writes over the excess.
            for k in range(np.uint64(16)):
                flat[start + k] = value
            start += np.uint64(16)
        start = end
    return flat[:size]


@kernel
def _overlaps(lengths: Ints, width: int) -> Ints:
    """Rows of (run, run beneath it, shared length)."""
    ends = np.cumsum(lengths)
    found = np.empty((2 * len(lengths), 3), np.int32)
    upper, lower = 0, np.searchsorted(ends, width) + 1
    count = done = 0
    while lower < len(lengths):
        reach = min(ends[upper], ends[lower] - width)
        found[count, 0], found[count, 1], found[count, 2] = upper, lower, reach - done
        count, done = count + 1, reach
        upper += ends[upper] == reach
        lower += ends[lower] - width == reach
    return found[:count]


@kernel
def connect(pairs: Ints, values: Ints) -> Ints:
    """The union-find forest in which each of the (E, 2) pairs is joined if its values are equal."""
    parents = np.arange(len(values), dtype=np.int32)
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
        if values[a] == values[b]:
            a, b = root(parents, a), root(parents, b)
            parents[max(a, b)] = min(a, b)
    return parents


@kernel
def _contacts(lengths: Ints, width: int, chosen: Mask) -> Ints:
    overlaps = _overlaps(lengths, width)
    found = np.empty((len(overlaps) + len(lengths), 3), np.int32)
    count = x = 0
    for i in range(len(overlaps)):
        a, b = np.uint32(overlaps[i, 0]), np.uint32(overlaps[i, 1])
        if chosen[a] | chosen[b]:
            found[count, 0], found[count, 1], found[count, 2] = a, b, overlaps[i, 2]
            count += 1
    for run in range(len(lengths)):
        x = 0 if x + lengths[run] == width else x + lengths[run]
        if x and chosen[run] | chosen[run + 1]:
            found[count, 0], found[count, 1], found[count, 2] = run, run + 1, 1
            count += 1
    return found[:count]
