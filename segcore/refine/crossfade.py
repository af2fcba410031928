"""Hiding the border between two chunks or windows, which disagree a little on the regions.

Where they disagree, one side's region is shown on into the other's frames, carried
along the motion, while the outline slides to its new place.
"""

import numpy as np

from segcore._util.arrays import Floats, Ints
from segcore._util.kernels import kernel
from segcore.formats.frame_regions import find
from segcore.formats.supervoxels import SupervoxelFrame

_HALF_WAY = 6.0  # Working pixels that an outline slides in the first half of a crossfade.
_HASTE = 1 / 80  # Progress for each working pixel travelled, since carrying a region blurs it.


class Crossfade:
    """Takes the frames on one side of a border, from the nearest on."""

    def __init__(self, old: Ints, new: Ints, zoom: float = 1) -> None:
        """`old` and `new` are the (H, W) regions that the other side and this one give to the frame
        at the border, at `zoom` times the working size. `new` is negative where it is unknown."""
        if old.shape != new.shape:
            raise ValueError(f"the maps are {old.shape} and {new.shape}")
        self._old, self._new, self._zoom = old, np.where(new < 0, old, new), zoom
        self._release = _release(old, self._new, float(_HALF_WAY * zoom))
        self._ids, self._travel = np.empty(0, np.int32), np.empty((0, 2), np.float32)
        self._count = 0

    def apply(self, progress: float, frame: SupervoxelFrame, labels: Ints) -> Ints:
        """A frame's (H, W) regions, with the other side's where they linger.

        `progress` runs from 0 to 1, and `frame.arrivals` lead here from the last frame given.
        """
        if labels.shape != self._old.shape:
            raise ValueError(f"need maps of {self._old.shape}; got {labels.shape}")
        self._count += 1
        travel = frame.arrivals * np.float32(self._count)  # A guess, for the newly born.
        known, rows = find(self._ids, frame.ids)
        travel[known] = self._travel[rows] + frame.arrivals[known]
        order = np.argsort(frame.ids)
        self._ids, self._travel = frame.ids[order], travel[order]

        times = (progress + _HASTE * np.hypot(*travel.T)).astype(np.float32)
        shifts, out = np.rint(travel * self._zoom).astype(np.int32), labels.copy()
        _linger(frame.labels, shifts, times, self._old, self._new, self._release, out)
        return out


@kernel
def _release(old: Ints, new: Ints, half_way: float) -> Floats:
    """The progress at which each pixel's new region, growing from where it is already, gets it."""
    height, width = old.shape
    steps, release = np.zeros(old.shape, np.int32), np.zeros(old.shape, np.float32)
    disputed = np.flatnonzero(old != new)
    for place in disputed:
        steps[place // width, place % width] = -1
    queue, count, done = np.empty(len(disputed), np.int64), 0, 0
    for place in disputed:
        y, x = divmod(place, width)
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= v < height and 0 <= u < width and old[v, u] == new[v, u] == new[y, x]:
                steps[y, x], queue[count] = 1, place
                count += 1
                break
    seed = 0
    while done < len(disputed):
        while done == count:  # A piece that lies wholly on other regions grows from one pixel.
            y, x = divmod(disputed[seed], width)
            if steps[y, x] < 0:
                steps[y, x], queue[count] = 1, disputed[seed]
                count += 1
            seed += 1
        y, x = divmod(queue[done], width)
        done += 1
        # Outlines take turns, so that they do not all step in the same frame.
        distance = steps[y, x] - new[y, x] * 0.618 % 1
        release[y, x] = distance / (distance + half_way)
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= v < height and 0 <= u < width and steps[v, u] < 0 and new[v, u] == new[y, x]:
                steps[v, u], queue[count] = steps[y, x] + 1, v * width + u
                count += 1
    return release


@kernel
def _linger(
    supervoxels: Ints, shifts: Ints, times: Floats, old: Ints, new: Ints, release: Floats, out: Ints
) -> None:
    height, width = out.shape
    columns = (np.arange(width) * supervoxels.shape[1] // width).astype(np.uint32)
    for y in range(height):
        row = supervoxels[y * supervoxels.shape[0] // height]
        for x in range(width):
            label = np.uint32(row[columns[x]])
            v = np.uint32(min(max(y - shifts[label, 1], 0), height - 1))
            u = np.uint32(min(max(x - shifts[label, 0], 0), width - 1))
            if times[label] < release[v, u] and new[v, u] == out[y, x]:
                out[y, x] = old[v, u]
