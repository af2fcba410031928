"""Operations on a map: for each pixel, the (dx, dy) to where its surface lay in an earlier frame.

A map is smooth on a surface and torn between surfaces, so nothing here blends across a tear.
"""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Longs, Mask
from segcore._util.kernels import kernel
from segcore.results.styles.rasters import resized, size_of

_TEAR = 2.5  # Neighbours whose offsets differ by more pixels than this lie on two surfaces.
_SAMPLES = 40


def followed(offsets: Floats, flow: Floats) -> Floats:
    """The map of a frame whose pixels go by `flow` to those of the frame that has `offsets`."""
    result = np.empty_like(offsets)
    _follow(offsets, flow, result)
    return result


def spread(residuals: Floats, known: Mask, index: Ints) -> None:
    """Fill the unknown (H, W, 2) residuals in place from their region, fading with distance."""
    _spread(residuals, np.where(known, np.int32(0), np.int32(1 << 20)), index)


def relaxed(offsets: Floats, index: Ints, near_outline: Mask) -> Floats:
    """Smooth a map within regions and across their soft borders. An affine map stays as it is."""
    result = offsets.copy()
    _relax(offsets, index, near_outline, result)
    return result


def stretched_shares(offsets: Floats, index: Ints, count: int, limit: float) -> Doubles:
    """(count,) the share of each region that is stretched or squeezed by more than a factor."""
    tallies = np.zeros((count, 2))
    _count_stretched(offsets, index, limit, tallies)
    return tallies[:, 1] / np.maximum(tallies[:, 0], 1)


def model_errors(models: Doubles, pixels: Ints, rgb: Bytes, reference: Bytes) -> Doubles:
    """(N,) how unlike the reference some (M, 2) pixels are, under each of (N, 3, 2) models."""
    errors = np.zeros(len(models))
    chosen = np.ascontiguousarray(pixels[:: len(pixels) // _SAMPLES + 1])
    _add_errors(models, chosen, rgb, reference, errors)
    return errors / len(chosen)


def at_full_size(planes: Floats, small_labels: Ints, labels: Ints) -> Floats:
    """Enlarge (h, w, 3) planes, a map and one more, so that tears follow the (H, W) labels."""
    scale = np.divide([*size_of(labels), 1], [*size_of(planes), 1], dtype=np.float32)
    scaled = np.asarray(cv2.transform(planes, np.diag(scale)), np.float32)
    full = resized(scaled, size_of(labels))
    if full is not scaled:
        _mend_tears(scaled, small_labels, labels, _TEAR * float(scale.max()), full)
    return full


@kernel
def _follow(offsets: Floats, flow: Floats, result: Floats) -> None:
    height, width = offsets.shape[:2]
    zero, one, half = np.float32(0), np.float32(1), np.float32(0.5)
    for y in range(height):
        for x in range(width):
            u = min(max(np.float32(x) + flow[y, x, 0], zero), np.float32(width - 1))
            v = min(max(np.float32(y) + flow[y, x, 1], zero), np.float32(height - 1))
            left, top = np.uint32(u), np.uint32(v)  # Unsigned spares the test for negative ones.
            right, bottom = np.uint32(min(left + 1, width - 1)), np.uint32(min(top + 1, height - 1))
            s, t = u - np.floor(u), v - np.floor(v)
            for axis in range(2):
                a, b = offsets[top, left, axis], offsets[top, right, axis]
                c, d = offsets[bottom, left, axis], offsets[bottom, right, axis]
                if max(a, b, c, d) - min(a, b, c, d) < np.float32(_TEAR):
                    value = (a + s * (b - a)) * (one - t) + (c + s * (d - c)) * t
                else:
                    value = offsets[np.uint32(v + half), np.uint32(u + half), axis]
                result[y, x, axis] = value + flow[y, x, axis]


@kernel
def _spread(residuals: Floats, distances: Ints, index: Ints) -> None:
    height, width = index.shape
    for way in (1, -1):
        for y in range(height) if way == 1 else range(height - 1, -1, -1):
            for x in range(width) if way == 1 else range(width - 1, -1, -1):
                if not distances[y, x]:
                    continue
                for v, u in ((y - way, x), (y, x - way)):
                    inside = 0 <= v < height and 0 <= u < width
                    if (
                        inside
                        and index[v, u] == index[y, x]
                        and distances[v, u] + 1 < distances[y, x]
                    ):
                        distances[y, x] = distances[v, u] + 1
                        for axis in range(2):
                            residuals[y, x, axis] = 0.95 * residuals[v, u, axis]


@kernel
def _relax(offsets: Floats, index: Ints, near_outline: Mask, result: Floats) -> None:
    height, width = index.shape
    for down, across in ((0, 1), (1, 0), (0, 4), (4, 0)):
        for y in range(down, height - down):
            ones, others = index[y - down], index[y + down, 2 * across :]
            own, near = index[y, across:], near_outline[y, across:]
            above, below = offsets[y - down].ravel(), offsets[y + down].ravel()[4 * across :]
            middle, out = offsets[y].ravel()[2 * across :], result[y].reshape(-1)[2 * across :]
            for x in range(width - 2 * across):
                within = np.float32(_TEAR) * np.float32((ones[x] == own[x]) & (own[x] == others[x]))
                limit = within if near[x] else np.float32(3 * _TEAR)
                for axis in range(2):
                    at = 2 * x + axis
                    bend = above[at] + below[at] - np.float32(2) * middle[at]
                    out[at] += np.float32(0.11) * bend * np.float32(abs(bend) < limit)


@kernel
def _count_stretched(offsets: Floats, index: Ints, limit: float, tallies: Doubles) -> None:
    span = 4
    for y in range(0, index.shape[0] - span, 2):
        for x in range(0, index.shape[1] - span, 2):
            region = index[y, x]
            if index[y, x + span] == region == index[y + span, x]:
                a = 1 + (offsets[y, x + span, 0] - offsets[y, x, 0]) / span
                b = (offsets[y + span, x, 0] - offsets[y, x, 0]) / span
                c = (offsets[y, x + span, 1] - offsets[y, x, 1]) / span
                d = 1 + (offsets[y + span, x, 1] - offsets[y, x, 1]) / span
                turn = np.sqrt((a + d) ** 2 + (c - b) ** 2) / 2
                shear = np.sqrt((a - d) ** 2 + (c + b) ** 2) / 2
                tallies[region, 0] += 1
                # These are the Jacobian's singular values.
                tallies[region, 1] += turn + shear > limit or (turn - shear) * limit < 1


@kernel
def _add_errors(
    models: Doubles, pixels: Ints, rgb: Bytes, reference: Bytes, errors: Doubles
) -> None:
    for number in range(len(models)):
        model = models[number]
        for pixel in range(len(pixels)):
            x, y = pixels[pixel, 0], pixels[pixel, 1]
            u = x + x * model[0, 0] + y * model[1, 0] + model[2, 0] + 0.5
            v = y + x * model[0, 1] + y * model[1, 1] + model[2, 1] + 0.5
            error = 60.0
            if 0 <= u < rgb.shape[1] and 0 <= v < rgb.shape[0]:
                error = 0.0
                for c in range(3):
                    error += abs(float(rgb[y, x, c]) - float(reference[int(v), int(u), c])) / 3
            errors[number] += min(error, 60.0)


@kernel
def _mend_tears(small: Floats, small_labels: Ints, labels: Ints, tear: float, full: Floats) -> None:
    """Between small pixels of several regions or surfaces, copy the nearest of the right region."""
    height, width = small_labels.shape
    per_x, per_y = labels.shape[1] / width, labels.shape[0] / height
    rows, columns = _between_centres(height, len(labels)), _between_centres(width, labels.shape[1])
    for top in range(height + 1):
        v0, v1 = np.uint32(max(top - 1, 0)), np.uint32(min(top, height - 1))
        for left in range(width + 1):
            u0, u1 = np.uint32(max(left - 1, 0)), np.uint32(min(left, width - 1))
            whole = True
            for corner in range(1, 4):
                v, u = v1 if corner > 1 else v0, u1 if corner % 2 else u0
                apart = abs(small[v, u, 0] - small[v0, u0, 0]) + abs(
                    small[v, u, 1] - small[v0, u0, 1]
                )
                whole &= (apart < tear) & (small_labels[v, u] == small_labels[v0, u0])
            if whole:
                continue
            for y in range(rows[top], rows[top + 1]):
                for x in range(columns[left], columns[left + 1]):
                    place = (x + 0.5) / per_x - 0.5, (y + 0.5) / per_y - 0.5
                    row, column = _nearest_of(small_labels, labels[y, x], place, left, top)
                    for plane in range(3):
                        full[y, x, plane] = small[row, column, plane]


@kernel
def _between_centres(small: int, full: int) -> Longs:
    """Along one axis: 0, the first full-size pixel past each small one's centre, and the end."""
    firsts = np.zeros(small + 2, np.int64)
    for i in range(small):
        firsts[i + 1] = int((i + 0.5) * full / small + 0.5)
    firsts[-1] = full
    return firsts


@kernel
def _nearest_of(
    labels: Ints, label: int, place: tuple[float, float], left: int, top: int
) -> tuple[int, int]:
    """The row and column nearest a place, if possible with the label, among 4×4 round a corner."""
    height, width = labels.shape
    row, column = min(int(place[1] + 0.5), height - 1), min(int(place[0] + 0.5), width - 1)
    if labels[row, column] != label:
        best = np.inf
        for v in range(max(top - 2, 0), min(top + 2, height)):
            for u in range(max(left - 2, 0), min(left + 2, width)):
                cost = (u - place[0]) ** 2 + (v - place[1]) ** 2
                if (labels[v, u] == label) & (cost < best):
                    best, row, column = cost, v, u
    return row, column
