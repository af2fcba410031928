"""Histograms of an object and of its surroundings, side by side along a last axis of 2."""

import cv2
import numpy as np

from segcore._util.arrays import Floats, Ints, Real
from segcore._util.kernels import kernel
from segcore.objects.cues.pixels import distance_to


def _chroma_bins(count: int, stretch: float) -> Ints:
    """Narrow near grey, where most of the world's colours lie."""
    chroma = np.arange(256) - 128.0
    places = np.sign(chroma) * np.log1p(np.abs(chroma) / 6) * stretch + (count - 1) / 2
    return np.asarray(np.clip(np.round(places), 0, count - 1), np.int32)


COLOURS = (3, 16, 21, 21)
"""Roughness, L, a and b."""
PLACED_COLOURS = (6, 6, 8, 11, 11)
"""Row and column within the object, and coarser L, a and b."""

_FINE, _COARSE = _chroma_bins(21, 4), _chroma_bins(11, 2)


def colour_bins(features: Floats) -> Ints:
    """Each pixel's place in `COLOURS`, for features as `describe` gives them."""
    light, red, blue, rough = features.astype(np.uint8)
    roughness = (rough > 14).astype(np.int32) + (rough > 26)
    return np.asarray(
        ((roughness * 16 + (light >> 4)) * 21 + _FINE.take(red)) * 21 + _FINE.take(blue)
    )


def placed_bins(features: Floats, inside: Floats) -> Ints:
    """Each pixel's place in `PLACED_COLOURS`, whose grid follows the object's centre and spread."""
    moments = cv2.moments(inside)
    area = moments["m00"] + 1e-6
    rows, columns = (
        np.clip(
            (np.arange(count) - moments[mean] / area) * 1.2 / np.sqrt(moments[spread] / area + 1)
            + 3,
            0,
            5,
        ).astype(np.int32)
        for count, mean, spread in zip(inside.shape, ("m01", "m10"), ("mu02", "mu20"), strict=True)
    )
    light, red, blue = features[:3].astype(np.uint8)
    cells = (rows[:, None] * 6 + columns) * 8 + (light >> 5)
    return np.asarray((cells * 11 + _COARSE.take(red)) * 11 + _COARSE.take(blue))


def surroundings(inside: Floats, distance: Floats | None = None) -> Floats:
    """Weights for what is not the object, highest at a small `distance` from it."""
    distance = distance_to(inside > 0.5) if distance is None else distance
    size = np.float32(np.sqrt(inside.sum()) + 3)
    nearness = np.exp(np.maximum(distance * (-3 / size), -20))
    return np.asarray((1 - inside) * (nearness + np.float32(0.1)))


def histogram(bins: Ints, inside: Floats, around: Floats, shape: tuple[int, ...]) -> Floats:
    """(*shape, 2) from (H, W) places in the flattened shape and weights. Each side sums to 1."""
    counts = np.zeros((*shape, 2), np.float32)
    if not 0 <= bins.min() <= bins.max() < counts.size // 2:
        raise ValueError(f"bins must lie within {shape}")
    first, second = (side.ravel() / np.float32(side.sum() + 1e-6) for side in (inside, around))
    _count(bins.ravel(), first, second, counts.reshape(-1, 2))
    return counts


def smoothed(counts: Floats, spill: float = 0.17) -> Floats:
    """Give each bin's neighbours a share `spill` of it, along each axis."""
    for axis in range(counts.ndim - 1):
        rows = counts.reshape(int(np.prod(counts.shape[:axis])), -1)
        spread = np.empty_like(rows)
        _spill(rows, rows.shape[1] // counts.shape[axis], np.float32(spill), spread)
        counts = spread.reshape(counts.shape)
    return counts


def blended(old: Floats, new: Floats, own_rate: float, around_rate: float) -> Floats:
    """A step of a running mean, with a rate for each side."""
    rates = np.tile(np.array([own_rate, around_rate], np.float32), (old.shape[-2], 1))
    blend = old + rates * (new - old)
    return np.asarray(blend * (blend > 1e-12))  # Arithmetic on denormal numbers is very slow.


def contrast(counts: Floats, floor: float) -> Floats:
    """From -1 to 1 for each bin, flattened. Bins that hold less than `floor` say little."""
    inside, around = counts.reshape(-1, 2).T
    return np.asarray((inside - around) / (inside + around + np.float32(floor)))


def log_ratio(counts: Floats, floor: float) -> Floats:
    """Like `contrast`, but a colour that only one side has can count for more than 1."""
    inside, around = (counts.reshape(-1, 2) + np.float32(floor)).T
    return np.asarray(np.log(inside / around) / 3)


@kernel
def _count(bins: Ints, inside: Floats, around: Floats, counts: Floats) -> None:
    for i in range(len(bins)):
        place = np.uint32(bins[i])
        counts[place, 0] += inside[i]
        counts[place, 1] += around[i]


@kernel
def _spill(rows: Floats, stride: int, spill: Real, out: Floats) -> None:
    kept, length = np.float32(1 - 2 * spill), rows.shape[1]
    for i in range(len(rows)):
        row, spread = rows[i], out[i]
        later, spread_later = row[stride:], spread[stride:]
        for k in range(length):
            spread[k] = kept * row[k]
        for k in range(length - stride):
            spread[k] += spill * later[k]
        for k in range(length - stride):
            spread_later[k] += spill * row[k]
