"""Each region's area, box and lifetime, counted as its frames are written."""

import numpy as np

from segcore._util.arrays import Bytes, Ints, Longs
from segcore._util.kernels import kernel
from segcore.formats.manifest import Regions

# All but the area are running maxima. Minima are kept as distances below _FAR, so that a row of
# zeros means "not seen" and untouched pages of a large table cost no memory.
_FIRST, _LEFT, _TOP, _LAST, _RIGHT, _BOTTOM = range(6)
_FAR = 1 << 30


class RegionTotals:
    """Counts for the ids below `size`."""

    def __init__(self, size: int) -> None:
        self._area = np.zeros(size, np.int64)
        self._extent = np.zeros((size, 6), np.int32)

    def add(self, frame: int, labels: Ints) -> None:
        """Count one frame of (H, W) labels."""
        if not _add_runs(labels, frame, self._area, self._extent):
            raise ValueError(
                f"labels must lie in 0..{len(self._area) - 1}; got {labels.min()}..{labels.max()}"
            )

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
        low, high = _FAR - self._extent[ids, :_LAST], self._extent[ids, _LAST:]
        return Regions(
            id=ids.astype(np.int32),
            colour=colours[ids],
            first_frame=low[:, 0],
            last_frame=high[:, 0],
            area=self._area[ids],
            box=np.hstack([low[:, 1:], high[:, 1:] - low[:, 1:] + 1]),
        )


@kernel
def _add_runs(labels: Ints, frame: int, area: Longs, extent: Ints) -> bool:
    height, width = labels.shape
    for y in range(height):
        row = labels[y]
        x = 0
        while x < width:
            region, left = row[x], x
            while x < width and row[np.uint32(x)] == region:  # Unsigned: no wrap-around check.
                x += 1
            if not 0 <= region < len(area):
                return False
            area[region] += x - left
            extent[region, _FIRST] = max(extent[region, _FIRST], _FAR - frame)
            extent[region, _LEFT] = max(extent[region, _LEFT], _FAR - left)
            extent[region, _TOP] = max(extent[region, _TOP], _FAR - y)
            extent[region, _LAST] = max(extent[region, _LAST], frame)
            extent[region, _RIGHT] = max(extent[region, _RIGHT], x - 1)
            extent[region, _BOTTOM] = max(extent[region, _BOTTOM], y)
    return True
