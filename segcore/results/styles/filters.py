"""Which way a picture's edges run, smoothing between them, and its small features."""

import cv2
import numpy as np

from segcore._util.arrays import Floats
from segcore._util.kernels import kernel
from segcore.results.styles.rasters import blurred, halved, resized, size_of, square


def structure_tensor(across: Floats, down: Floats, sigma: float) -> Floats:
    """(H / 2, W / 2, 3) from (H, W) gradients: local means of gx² - gy², 2 gx gy and gx² + gy²."""
    half = halved(size_of(across))
    xx, xy, yy = (resized(product, half) for product in (across**2, across * down, down**2))
    return blurred(np.asarray(cv2.merge([xx - yy, 2 * xy, xx + yy]), np.float32), sigma / 2)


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
    low, high = cv2.erode(field, square(side)), cv2.dilate(field, square(side))
    pushed = cv2.addWeighted(field, factor, cv2.add(low, high), (1 - factor) / 2, 0)
    return np.asarray(cv2.min(cv2.max(pushed, low), high), np.float32)


def small_features(light: Floats, unit: float) -> Floats:
    """By how much spots and streaks, such as pupils and teeth, stand out. An edge gives 0."""
    grey, shape = cv2.convertScaleAbs(light), square(2 * round(3.5 * unit) + 1)
    bright, dark = (
        cv2.morphologyEx(grey, way, shape) for way in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)
    )
    return np.asarray(cv2.subtract(bright, dark, dtype=cv2.CV_32F), np.float32)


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
