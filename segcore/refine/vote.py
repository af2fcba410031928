"""The vote that gives a pixel its region, in smoothing and in enlarging alike.

The voters are the 3×3 or 2×2 pixels round the pixel's place in each of a few labelled pictures:
its own frame and its neighbours in time, or a smaller copy. A vote is weighted by distance and by
likeness in colour, so a voter across an edge, or one that is hidden, has little say. A region's
votes are then weighted by how near its mean colour is to the pixel's.
"""

from typing import NamedTuple

import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints
from segcore._util.kernels import kernel
from segcore._util.lanes import (
    LANES,
    Lanes,
    absolute,
    bits,
    filled,
    load,
    maximum,
    minimum,
    rough_log,
    store,
    take,
    take_colours,
    where,
    whole,
)

# Rows and columns from the pixel nearest a place, in the direction of the place. The first four
# surround it. The order is also that in which the voters' regions stand for election.
_AROUND = np.array(
    [(0, 0), (0, 1), (1, 0), (1, 1), (0, -1), (-1, 0), (1, -1), (-1, 1), (-1, -1)], np.float32
)
_CANDIDATES = 3

NARROW = 1.5


class Voters(NamedTuple):
    labels: Ints
    """(h, w) rows of the palette. Those of its last row do not vote."""
    rgb: Bytes
    """(h, w, 3)"""
    places: Floats
    """(3, P) for each pixel to decide: its x and y in this picture, and the weight of the votes."""
    reach: float
    """The distance at which a vote counts for nothing. Beyond `NARROW`, 3×3 pixels vote."""


def elect(
    rgb: Bytes,
    pixels: Ints,
    voters: tuple[Voters, ...],
    palette: Bytes,
    tolerance: float,
    affinity: float,
    labels: Ints,
) -> None:
    """Decide the sorted (P,) flat `pixels` of an (H, W, 3) picture, and write them to `labels`.

    A vote falls to 1/e where the two colours differ by `tolerance` in each channel, and a region's
    total where the pixel differs by `affinity` from its row of the (N, 3) `palette`.
    """
    if labels.shape != rgb.shape[:2] or any(v.labels.shape != v.rgb.shape[:2] for v in voters):
        raise ValueError("labels and their picture differ in size")
    if any(v.places.shape != (3, len(pixels)) for v in voters):
        raise ValueError("each of the voters' pictures needs a place for each pixel")
    # A picture of one pixel has no outline to decide, and is too small for `take_colours`.
    if len(pixels) and all(v.labels.size > 1 for v in voters):
        _elect(rgb, pixels, voters, palette, 1 / (24 * tolerance), 1 / (3 * affinity), labels)


@kernel
def _gap(first: tuple[Lanes, ...], second: tuple[Lanes, ...]) -> Lanes:
    red, green = absolute(first[0] - second[0]), absolute(first[1] - second[1])
    return red + green + absolute(first[2] - second[2])


@kernel
def _elect(
    rgb: Bytes,
    pixels: Ints,
    voters: tuple[Voters, ...],
    palette: Bytes,
    fade: float,
    pull: float,
    out: Ints,
) -> None:
    flat, size = out.reshape(-1), len(_AROUND) * len(voters) * LANES
    names, weights = np.empty(size, np.float32), np.empty(size, np.float32)
    batch, chosen = np.empty(LANES, np.int64), np.empty(LANES, np.int32)
    places = np.empty(3 * LANES, np.float32)
    for first in range(0, len(pixels), LANES):
        for lane in range(LANES):  # The last batch repeats its last pixel.
            batch[lane] = min(first + lane, len(pixels) - 1)
            places[2 * LANES + lane] = pixels[np.uint64(batch[lane])] - pixels[first]
        colour = take_colours(rgb, pixels[first], load(places, 2 * LANES))
        count = 0
        for labels, picture, positions, reach in voters:
            height, width = labels.shape
            for lane in range(LANES):
                for c in range(3):
                    places[c * LANES + lane] = positions[c, np.uint64(batch[lane])]
            x, y, weight = load(places, 0), load(places, LANES), load(places, 2 * LANES)
            u, v = whole(x + 0.5), whole(y + 0.5)
            right, down = where(x < u, -1, 1), where(y < v, -1, 1)
            # Positions count from the batch's first row, so that float32 holds them exactly.
            top, narrowing = int(places[LANES]), np.float32(1 / reach**2)
            for i in range(len(_AROUND) if reach > NARROW else 4):
                row, column = v + down * _AROUND[i, 0], u + right * _AROUND[i, 1]
                distance = (row - y) * (row - y) + (column - x) * (column - x)
                near = maximum(1 - distance * narrowing, 0)
                at = (minimum(maximum(row, 0), height - 1) - top) * width
                at += minimum(maximum(column, 0), width - 1)
                # Its eighth power is close to an exponential.
                like = maximum(1 - _gap(colour, take_colours(picture, top * width, at)) * fade, 0.2)
                like *= like
                like *= like
                name = take(labels, top * width, at)
                near = where(name == len(palette) - 1, 0, near)
                store(names, count * LANES, name)
                store(weights, count * LANES, like * like * near * near * weight)
                count += 1
        best = name = before = load(names, 0)
        most = filled(-np.inf)
        for _ in range(_CANDIDATES):
            votes, following = filled(1e-30), name
            for i in range(count - 1, -1, -1):
                other = load(names, i * LANES)
                votes += where(other == name, load(weights, i * LANES), 0)
                following = where((other != name) & (other != before), other, following)
            score = rough_log(votes) - _gap(colour, take_colours(palette, 0, name)) * pull
            score = where(votes > 1e-20, score, -np.inf)
            best, most = where(score > most, name, best), maximum(score, most)
            if not bits(following != name):
                break
            name, before = following, name
        store(chosen, 0, best)
        for lane in range(LANES):
            flat[np.uint64(pixels[np.uint64(batch[lane])])] = chosen[lane]
