"""Which way a picture's edges run, smoothing between them, and its small features."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Real
from segcore._util.kernels import kernel
from segcore.results.styles.rasters import halved, square


def structure_tensor(plane: Floats) -> Floats:
    """(H / 2, W / 2, 3) of an (H, W) plane: gx² - gy², 2 gx gy and gx² + gy², yet to be blurred."""
    height, width = plane.shape
    padded = cv2.copyMakeBorder(plane, 1, 1 + height % 2, 1, 1 + width % 2, cv2.BORDER_REFLECT_101)
    tensor = np.empty((*halved((height, width)), 3), np.float32)
    _products(np.asarray(padded, np.float32), tensor.reshape(len(tensor), -1))
    return tensor


def edge_directions(tensor: Floats) -> Floats:
    """(h, w, 2) unit vectors along the edges."""
    units = np.empty((*tensor.shape[:2], 2), np.float32)
    _directions(tensor.ravel(), units.reshape(-1))
    return units


def flattened(planes: list[Floats], barriers: Floats, reach: float) -> list[Floats]:
    """Blur (H, W) planes over `reach` pixels, but not across (H, W) barriers that add up to 1.

    This is the recursive filter of Gastal and Oliveira, "Domain Transform for Edge-Aware Image and
    Video Processing" (2011).
    """
    down = np.asarray(cv2.exp((barriers + 1 / reach) * -(2**0.5)), np.float32)
    across = np.asarray(cv2.transpose(down), np.float32)
    across_again, down_again = across * across, down * down
    results = []
    for plane in map(np.copy, planes):
        _sweep(plane, down)
        turned = np.asarray(cv2.transpose(plane), np.float32)
        _sweep(turned, across)
        _sweep(turned, across_again)
        results.append(np.asarray(cv2.transpose(turned), np.float32))
        _sweep(results[-1], down_again)
    return results


def steepened(field: Floats, side: int, factor: float) -> Floats:
    """Make the edges of an (H, W) field steeper, without any halo."""
    low, high = (
        np.asarray(way(field, square(side)), np.float32) for way in (cv2.erode, cv2.dilate)
    )
    steeper = np.empty_like(field)
    _push(field.ravel(), low.ravel(), high.ravel(), np.float32(factor), steeper.reshape(-1))
    return steeper


def small_features(light: Floats, unit: float) -> Floats:
    """By how much spots and streaks, such as pupils and teeth, stand out. An edge gives 0."""
    grey, shape = cv2.convertScaleAbs(light), square(2 * round(3.5 * unit) + 1)
    bright, dark = (
        cv2.morphologyEx(grey, way, shape) for way in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)
    )
    return np.asarray(cv2.subtract(bright, dark, dtype=cv2.CV_32F), np.float32)


@kernel
def _products(padded: Floats, tensor: Floats) -> None:
    """Of Sobel's gradients, averaged over each two by two pixels."""
    width, two = padded.shape[1] - 2, np.float32(2)
    xx, xy, yy = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    for y in range(len(tensor)):
        a, b, c, d = padded[2 * y], padded[2 * y + 1], padded[2 * y + 2], padded[2 * y + 3]
        for x in range(width):
            middle = b[x + 2] - b[x], c[x + 2] - c[x]
            p, q = (
                a[x + 2] - a[x] + two * middle[0] + middle[1],
                middle[0] + two * middle[1] + d[x + 2] - d[x],
            )
            r = c[x] - a[x] + two * (c[x + 1] - a[x + 1]) + c[x + 2] - a[x + 2]
            s = d[x] - b[x] + two * (d[x + 1] - b[x + 1]) + d[x + 2] - b[x + 2]
            xx[x], xy[x], yy[x] = p * p + q * q, p * r + q * s, r * r + s * s
        row, unit = tensor[y], np.float32(1 / 256)
        for x in range(width // 2):
            across, down = xx[2 * x] + xx[2 * x + 1], yy[2 * x] + yy[2 * x + 1]
            row[3 * x], row[3 * x + 2] = unit * (across - down), unit * (across + down)
            row[3 * x + 1] = two * unit * (xy[2 * x] + xy[2 * x + 1])


@kernel
def _push(field: Floats, low: Floats, high: Floats, factor: Real, steeper: Floats) -> None:
    for i in range(len(field)):
        middle = np.float32(0.5) * (low[i] + high[i])
        steeper[i] = min(max(middle + factor * (field[i] - middle), low[i]), high[i])


@kernel
def _directions(tensor: Floats, units: Floats) -> None:
    tiny = np.float32(1e-6)
    for pixel in range(len(tensor) // 3):
        a, b = tensor[3 * pixel], tensor[3 * pixel + 1]
        size = np.sqrt(a * a + b * b)
        x, y = (-b, size + a + tiny) if a > 0 else (a - size - tiny, b)
        length = np.sqrt(x * x + y * y)
        units[2 * pixel], units[2 * pixel + 1] = x / length, y / length


@kernel
def _sweep(plane: Floats, carried: Floats) -> None:
    """Down the columns and up again."""
    for y in range(1, len(plane)):
        _draw_towards(plane[y], plane[y - 1], carried[y], carried[y - 1])
    for y in range(len(plane) - 2, -1, -1):
        _draw_towards(plane[y], plane[y + 1], carried[y], carried[y + 1])


@kernel
def _draw_towards(row: Floats, other: Floats, weights: Floats, other_weights: Floats) -> None:
    for x in range(len(row)):
        row[x] += min(weights[x], other_weights[x]) * (other[x] - row[x])
