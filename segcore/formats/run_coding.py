"""Label maps as runs that are described by the row above, which makes them compress well."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.kernels import kernel
from segcore._util.pieces import Runs

# A run's code is 16 × (which of the next runs above it continues) + (how its end has shifted).
_AHEAD = 14  # The most runs above that may be skipped. One more marks a run that continues none.
_SHIFT = 7  # The most that an end may shift either way. One more says that the length follows.


@dataclass(frozen=True)
class CodedRuns:
    """Several maps of one size."""

    width: int
    height: int
    ends: Ints
    """(T, 3) where each map ends in the next three."""
    codes: Bytes
    values: Ints
    """Of the runs that continue none."""
    lengths: Ints
    """Of the runs whose code does not give theirs."""

    @classmethod
    def of(cls, maps: Sequence[Runs]) -> Self:
        coded = [_encode(runs.values, runs.lengths, runs.width) for runs in maps]
        ends = np.cumsum([[len(array) for array in one] for one in coded], 0, dtype=np.int32)
        codes, values, lengths = (np.concatenate(arrays) for arrays in zip(*coded, strict=True))
        width = maps[0].width
        return cls(width, int(maps[0].lengths.sum()) // width, ends, codes, values, lengths)

    def frame(self, place: int, count: int) -> Runs:
        """One map, whose values must be below `count`."""
        starts = self.ends[place - 1] if place else np.zeros(3, np.int32)
        codes, values, lengths = map(slice, starts, self.ends[place])
        decoded = _decode(self.codes[codes], self.values[values], self.lengths[lengths], self.width)
        runs = Runs(*decoded, self.width)
        if runs.lengths.sum() != self.width * self.height or not (
            0 <= runs.values.min() <= runs.values.max() < count
        ):
            raise ValueError("the runs do not make up a map")
        return runs


@kernel
def _encode(values: Ints, lengths: Ints, width: int) -> tuple[Bytes, Ints, Ints]:
    codes, ends = np.empty(len(values), np.uint8), np.empty(len(values), np.int32)
    new_values, new_lengths = np.empty_like(values), np.empty_like(values)
    x = above = row = value_count = length_count = 0
    for run in range(len(values)):
        x += lengths[run]
        ends[run], skip, shift = x, _AHEAD + 1, _SHIFT + 1
        for other in range(above, min(above + _AHEAD + 1, row)):
            if values[other] == values[run] and ends[other] >= x - lengths[run] - _SHIFT:
                skip, shift, above = other - above, x - ends[other], other + 1
                break
        if skip > _AHEAD:
            new_values[value_count] = values[run]
            value_count += 1
            shift = lengths[run] - 1 - _SHIFT
        if abs(shift) > _SHIFT:
            new_lengths[length_count], shift = lengths[run], _SHIFT + 1
            length_count += 1
        codes[run] = 16 * skip + shift + _SHIFT
        if x == width:
            x, above, row = 0, row, run + 1
    return codes, new_values[:value_count].copy(), new_lengths[:length_count].copy()


@kernel
def _decode(codes: Bytes, new_values: Ints, new_lengths: Ints, width: int) -> tuple[Ints, Ints]:
    """Stops at a code that makes no sense, which leaves the map short."""
    values, lengths = np.zeros(len(codes), np.int32), np.zeros(len(codes), np.int32)
    ends = np.empty(len(codes), np.int32)
    x = above = row = value_count = length_count = 0
    for run in range(len(codes)):
        skip, shift = int(codes[run]) // 16, int(codes[run]) % 16 - _SHIFT
        if skip <= _AHEAD and above + skip < row:
            above += skip + 1
            values[run], length = values[above - 1], ends[above - 1] + shift - x
        elif skip > _AHEAD and value_count < len(new_values):
            values[run], length = new_values[value_count], shift + 1 + _SHIFT
            value_count += 1
        else:
            break
        if shift > _SHIFT:
            length = new_lengths[length_count] if length_count < len(new_lengths) else 0
            length_count += 1
        if not 0 < length <= width - x:
            break
        x += length
        lengths[run], ends[run] = length, x
        if x == width:
            x, above, row = 0, row, run + 1
    return values, lengths
