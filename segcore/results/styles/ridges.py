"""Follow the ridges of a field as curves."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore.results.styles.curves import Curves
from segcore.results.styles.rasters import ramp, sampled

_MARGIN = 3
_GAP = 3  # Pixels of low ground that a curve may cross.
_SHORTEST = 4


def trace_ridges(field: Floats, tangents: Floats, floor: Floats) -> Curves:
    """Start at each peak of an (H, W) field well over `floor`, highest first; walk both ways.

    A walk follows the (H, W, 2) unit tangents and keeps to the crest. It ends where the ridge sinks
    under the floor, at a sharp corner, or on meeting an earlier curve, which it then joins.
    """
    margin = (_MARGIN,) * 4
    field, floor = (
        np.asarray(cv2.copyMakeBorder(each, *margin, cv2.BORDER_REPLICATE), np.float32)
        for each in (field, floor)
    )
    peaks = np.flatnonzero((field > 2.4 * floor) & (field >= cv2.dilate(field, np.ones((3, 3)))))
    peaks = peaks[np.argsort(-field.ravel()[peaks], kind="stable")]
    points = np.empty((field.size // 2, 2), np.float32)
    starts = np.zeros(len(peaks) + 1, np.int64)
    count = _walk(field, tangents, peaks, floor, np.zeros(field.shape, np.int32), points, starts)
    return Curves(points[: starts[count]].copy(), starts[: count + 1], np.zeros(count, np.uint8))


def crest_heights(field: Floats, curves: Curves, reach: float) -> Floats:
    """(N,) the field along the curves, but 0 where they only climb the flank of another ridge."""
    across = curves.normals() * np.float32(reach)
    left, crest, right = (sampled(field, curves.points + way * across) for way in (-1, 0, 1))
    return crest * ramp(np.maximum(left, right) / np.maximum(crest, 1e-3), 1.6, 1.1)


@kernel
def _between(field: Floats, x: float, y: float) -> float:
    column, row = int(x), int(y)
    u, v = x - column, y - row
    upper = field[row, column] * (1 - u) + field[row, column + 1] * u
    lower = field[row + 1, column] * (1 - u) + field[row + 1, column + 1] * u
    return float(upper * (1 - v) + lower * v)


@kernel
def _walk(
    field: Floats,
    tangents: Floats,
    peaks: Longs,
    floor: Floats,
    visits: Ints,
    points: Floats,
    starts: Longs,
) -> int:
    """`visits` holds the number of the step that first came by a pixel, counting all curves."""
    height, width = tangents.shape[:2]
    count = filled = clock = 0
    for peak in peaks:
        top, left = divmod(peak, field.shape[1])
        inside = _MARGIN <= left < width + _MARGIN and _MARGIN <= top < height + _MARGIN
        if not inside or visits[top, left] or visits[top - 1, left] or visits[top + 1, left]:
            continue
        if visits[top, left - 1] or visits[top, left + 1]:
            continue
        began = clock + 8
        for side in (1, -1):
            clock += 7
            x, y = float(left), float(top)
            dx = side * float(tangents[top - _MARGIN, left - _MARGIN, 0])
            dy = side * float(tangents[top - _MARGIN, left - _MARGIN, 1])
            steps = weak = 0
            while filled < len(points):
                before, crest = _between(field, x + dy, y - dx), _between(field, x, y)
                after = _between(field, x - dy, y + dx)
                bend = max(2 * crest - before - after, 0.3 * abs(after - before) + 1e-3)
                aside = min(max((after - before) / (2 * bend), -0.6), 0.6)
                x, y = x - aside * dy, y + aside * dx
                column, row = int(x + 0.5), int(y + 0.5)
                if side == 1 or steps:
                    points[filled, 0], points[filled, 1] = x + 0.5 - _MARGIN, y + 0.5 - _MARGIN
                    filled += 1
                clock += 1
                visit = visits[row, column]
                own = clock - visit < 6 or (steps < 4 and began <= visit < began + 4)
                weak = weak + 1 if crest < floor[row, column] else 0
                inside = _MARGIN <= column < width + _MARGIN and _MARGIN <= row < height + _MARGIN
                if (visit and not own) or weak > _GAP or not inside:
                    break
                for off in (-0.9, 0.0, 0.9):
                    at = int(y + off * dx + 0.5), int(x - off * dy + 0.5)
                    visits[at] = visits[at] or clock
                tx = float(tangents[row - _MARGIN, column - _MARGIN, 0])
                ty = float(tangents[row - _MARGIN, column - _MARGIN, 1])
                agreement = tx * dx + ty * dy
                if abs(agreement) < 0.6:
                    break
                tx, ty = (tx, ty) if agreement > 0 else (-tx, -ty)
                tx, ty = tx - 0.3 * aside * dy, ty + 0.3 * aside * dx
                length = np.sqrt(tx * tx + ty * ty)
                dx, dy = tx / length, ty / length
                x, y, steps = x + dx, y + dy, steps + 1
                if not (2 <= x < width + _MARGIN and 2 <= y < height + _MARGIN):
                    break
            if side == 1:
                for i in range((filled - starts[count]) // 2):
                    for axis in range(2):
                        a, b = (starts[count] + i, axis), (filled - 1 - i, axis)
                        points[a], points[b] = points[b], points[a]
        if filled - starts[count] < _SHORTEST:
            filled = starts[count]
        else:
            count += 1
            starts[count] = filled
    return count
