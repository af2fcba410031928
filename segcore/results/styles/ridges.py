"""Follow the ridges of a field as curves."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints, Longs, Mask
from segcore._util.kernels import kernel
from segcore.results.styles.curves import Curves
from segcore.results.styles.rasters import ramp, resized, sampled, size_of

_MARGIN = 3
_STRIDE = 1.5
_GAP = 2  # Steps of low ground that a curve may cross.
_SHORTEST = 3


def trace_ridges(field: Floats, tangents: Floats, floor: Floats) -> Curves:
    """Start at each peak of an (H, W) field well over `floor`, highest first; walk both ways.

    A walk follows the unit tangents and keeps to the crest. It ends where the ridge sinks
    under the floor, at a sharp corner, or on meeting an earlier curve, which it then joins.
    The tangents and the floor have half the field's size, rounded up.
    """
    padded = np.asarray(
        cv2.copyMakeBorder(field, *(_MARGIN,) * 4, cv2.BORDER_REPLICATE), np.float32
    )
    is_peak = np.empty(field.shape, bool)
    _mark_peaks(padded, resized(2.4 * floor, size_of(field)), is_peak)
    peaks = np.flatnonzero(is_peak)
    # Positive floats are in the order of their bits, and whole numbers are far quicker to sort.
    heights = field.ravel()[peaks].view(np.int32).astype(np.int64)
    peaks = np.sort(peaks - (heights << 32)) & 0xFFFFFFFF
    visits = np.zeros(padded.shape, np.int32)
    points = np.empty((padded.size // 2, 2), np.float32)
    starts = np.zeros(len(peaks) + 1, np.int64)
    count = _walk(padded, tangents, peaks, floor, visits, points, starts)
    return Curves(points[: starts[count]].copy(), starts[: count + 1], np.zeros(count, np.uint8))


def crest_heights(field: Floats, curves: Curves, reach: float) -> Floats:
    """(N,) the field along the curves, but 0 where they only climb the flank of another ridge."""
    across = curves.normals() * np.float32(reach)
    left, crest, right = (sampled(field, curves.points + way * across) for way in (-1, 0, 1))
    return crest * ramp(np.maximum(left, right) / np.maximum(crest, 1e-3), 1.6, 1.1)


@kernel
def _mark_peaks(padded: Floats, level: Floats, is_peak: Mask) -> None:
    first = _MARGIN - 1
    for y in range(len(level)):
        a, b, c = (
            padded[first + y, first:],
            padded[first + y + 1, first:],
            padded[first + y + 2, first:],
        )
        least, out = level[y], is_peak[y]
        for x in range(len(out)):
            around = max(a[x], a[x + 1], a[x + 2], b[x], b[x + 2], c[x], c[x + 1], c[x + 2])
            out[x] = (b[x + 1] > least[x]) & (b[x + 1] >= around)


@kernel
def _between(field: Floats, x: float, y: float) -> float:
    column, row = np.uint32(x), np.uint32(y)  # Unsigned indices spare the test for negative ones.
    u, v = x - np.floor(x), y - np.floor(y)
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
    height, width = field.shape[0] - 2 * _MARGIN, field.shape[1] - 2 * _MARGIN
    count = filled = clock = 0
    for peak in peaks:
        top, left = peak // width + _MARGIN, peak % width + _MARGIN
        if visits[top, left] or visits[top - 1, left] or visits[top + 1, left]:
            continue
        if visits[top, left - 1] or visits[top, left + 1]:
            continue
        began = clock + 8
        for side in (1, -1):
            clock += 7
            x, y = float(left), float(top)
            cell = (top - _MARGIN) >> 1, (left - _MARGIN) >> 1
            dx, dy = (
                side * float(tangents[cell[0], cell[1], 0]),
                side * float(tangents[cell[0], cell[1], 1]),
            )
            steps = weak = 0
            while filled < len(points):
                before, crest = _between(field, x + dy, y - dx), _between(field, x, y)
                after = _between(field, x - dy, y + dx)
                bend = max(2 * crest - before - after, 0.3 * abs(after - before) + 1e-3)
                aside = min(max((after - before) / (2 * bend), -0.8), 0.8)
                x, y = x - aside * dy, y + aside * dx
                column, row = int(x + 0.5), int(y + 0.5)
                if side == 1 or steps:
                    points[filled, 0], points[filled, 1] = x + 0.5 - _MARGIN, y + 0.5 - _MARGIN
                    filled += 1
                clock += 1
                visit = visits[row, column]
                own = clock - visit < 6 or (steps < 4 and began <= visit < began + 4)
                inside = _MARGIN <= column < width + _MARGIN and _MARGIN <= row < height + _MARGIN
                if (visit and not own) or not inside:
                    break
                cell = (row - _MARGIN) >> 1, (column - _MARGIN) >> 1
                weak = weak + 1 if crest < floor[cell] else 0
                if weak > _GAP:
                    break
                for on, off in ((0.0, -0.9), (0.0, 0.0), (0.0, 0.9), (-0.75, 0.0)):
                    v, u = y + on * dy + off * dx + 0.5, x + on * dx - off * dy + 0.5
                    at = np.uint32(v), np.uint32(u)
                    visits[at] += clock * (visits[at] == 0)
                tx, ty = float(tangents[cell[0], cell[1], 0]), float(tangents[cell[0], cell[1], 1])
                agreement = tx * dx + ty * dy
                if abs(agreement) < 0.5:
                    break
                dx, dy = (tx, ty) if agreement > 0 else (-tx, -ty)
                x, y, steps = x + _STRIDE * dx, y + _STRIDE * dy, steps + 1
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
