"""Operations on a map: for each pixel, the (dx, dy) to where its surface lay in an earlier frame.

A map is smooth on a surface and torn between surfaces, so nothing here blends across a tear.
"""

import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask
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
    scaled = np.ascontiguousarray(planes * scale)
    full = resized(scaled, size_of(labels))
    if full is not scaled:
        _mend_tears(scaled, small_labels, labels, _TEAR * float(scale.max()), full)
    return full


@kernel
def _follow(offsets: Floats, flow: Floats, result: Floats) -> None:
    height, width = offsets.shape[:2]
    for y, x in np.ndindex(height, width):
        u = min(max(x + flow[y, x, 0], 0), width - 1)
        v = min(max(y + flow[y, x, 1], 0), height - 1)
        left, top = int(u), int(v)
        right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
        s, t = u - left, v - top
        for axis in range(2):
            a, b = offsets[top, left, axis], offsets[top, right, axis]
            c, d = offsets[bottom, left, axis], offsets[bottom, right, axis]
            if max(a, b, c, d) - min(a, b, c, d) < _TEAR:
                value = (a + s * (b - a)) * (1 - t) + (c + s * (d - c)) * t
            else:
                value = offsets[int(v + 0.5), int(u + 0.5), axis]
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
            for x in range(across, width - across):
                one, other = (y - down, x - across), (y + down, x + across)
                clear = not near_outline[y, x]
                if clear or index[one] == index[y, x] == index[other]:
                    for axis in range(2):
                        ends = offsets[one[0], one[1], axis] + offsets[other[0], other[1], axis]
                        bend = ends - 2 * offsets[y, x, axis]
                        if abs(bend) < (3 * _TEAR if clear else _TEAR):
                            result[y, x, axis] += 0.11 * bend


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
    for top, left in np.ndindex(height + 1, width + 1):
        v0, v1 = max(top - 1, 0), min(top, height - 1)
        u0, u1 = max(left - 1, 0), min(left, width - 1)
        whole = True
        for v, u in ((v0, u1), (v1, u0), (v1, u1)):
            apart = abs(small[v, u, 0] - small[v0, u0, 0]) + abs(small[v, u, 1] - small[v0, u0, 1])
            whole &= apart < tear and small_labels[v, u] == small_labels[v0, u0]
        if whole:
            continue
        for y in range(
            max(int((top - 0.5) * per_y), 0), min(int((top + 0.5) * per_y) + 1, len(labels))
        ):
            for x in range(
                max(int((left - 0.5) * per_x), 0),
                min(int((left + 0.5) * per_x) + 1, labels.shape[1]),
            ):
                best, row, column = np.inf, v0, u0
                for v in range(max(top - 2, 0), min(top + 2, height)):
                    for u in range(max(left - 2, 0), min(left + 2, width)):
                        cost = ((u + 0.5) * per_x - x - 0.5) ** 2 + (
                            (v + 0.5) * per_y - y - 0.5
                        ) ** 2
                        cost += 1e6 * (small_labels[v, u] != labels[y, x])
                        if cost < best:
                            best, row, column = cost, v, u
                for plane in range(3):
                    full[y, x, plane] = small[row, column, plane]
