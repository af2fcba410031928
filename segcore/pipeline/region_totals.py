"""Each region's area, box and lifetime, counted as its frames are written."""

import numpy as np

from segcore._util.arrays import Bytes, Ints, Longs
from segcore._util.kernels import kernel
from segcore._util.pieces import Runs
from segcore.formats.manifest import Regions

# A row of the extents has the least frame, x and y, and then the greatest. The least are kept as
# distances below _FAR, so that zeros mean "not seen" and untouched pages cost no memory.
_FAR = 1 << 30


class RegionTotals:
    """Counts for the ids below `size`."""

    def __init__(self, size: int) -> None:
        self._area = np.zeros(size, np.int64)
        self._extent = np.zeros((size, 6), np.int32)

    def add(self, frame: int, labels: Ints) -> None:
        """Count one frame of (H, W) labels."""
        runs = Runs.of(labels)
        if not 0 <= runs.values.min() <= runs.values.max() < len(self._area):
            raise ValueError(
                f"labels must lie in 0..{len(self._area) - 1}; got {labels.min()}..{labels.max()}"
            )
        _add_runs(runs.values, runs.lengths, runs.width, frame, self._area, self._extent)

    def rows(self) -> Longs:
        """(N, 8) the counts of the ids that were seen, for `add_rows`."""
        ids = np.flatnonzero(self._area[1:]) + 1
        return np.column_stack([ids, self._area[ids], self._extent[ids]])

    def add_rows(self, rows: Longs) -> None:
        """Count what the `rows` of other totals hold."""
        ids = rows[:, 0]
        self._area[ids] += rows[:, 1]
        self._extent[ids] = np.maximum(self._extent[ids], rows[:, 2:])

    def regions(self, colours: Bytes) -> Regions:
        """The manifest's table, given (max id + 1, 3) colours."""
        ids = np.flatnonzero(self._area[1:]) + 1
        low, high = _FAR - self._extent[ids, :3], self._extent[ids, 3:]
        return Regions(
            id=ids.astype(np.int32),
            colour=colours[ids],
            first_frame=low[:, 0],
            last_frame=high[:, 0],
            area=self._area[ids],
            box=np.hstack([low[:, 1:], high[:, 1:] - low[:, 1:] + 1]),
        )


@kernel
def _add_runs(
    values: Ints, lengths: Ints, width: int, frame: int, area: Longs, extent: Ints
) -> None:
    x = y = 0
    for run in range(len(values)):
        region, end = np.uint32(values[run]), x + lengths[run]
        area[region] += lengths[run]
        for column, value in enumerate((_FAR - frame, _FAR - x, _FAR - y, frame, end - 1, y)):
            extent[region, column] = max(extent[region, column], value)
        x, y = (0, y + 1) if end == width else (end, y)
