"""Bringing labels to full size, with boundaries that follow the picture's edges there.

The size doubles step by step, and only pixels near a boundary are decided, so the cost follows
the boundaries' length and not the frame's area.
"""

from itertools import pairwise

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Real
from segcore._util.kernels import kernel

_NEAREST = np.array([5, 6, 9, 10, 1, 4, 11, 14])  # Of 4×4: the middle, then one on each side.
_SPREAD = 0.9  # Of the vote's Gaussian, in pixels of the smaller picture.


def pyramid(rgb: Bytes, smallest: tuple[int, int]) -> list[Bytes]:
    """An (H, W, 3) picture and its halvings, smallest first, from the (width, height) given."""
    levels = [rgb]
    while (size := levels[0].shape[1::-1]) != smallest:
        size = (size[0] // 2, size[1] // 2) if size[0] > 2.6 * smallest[0] else smallest
        size = max(size[0], smallest[0]), max(size[1], smallest[1])
        # At these ratios linear sampling is nearly an area mean, and far cheaper.
        levels.insert(0, np.asarray(cv2.resize(levels[0], size), np.uint8))
    return levels


def enlarge(
    labels: Ints, levels: list[Bytes], colours: Ints, tolerance: float, affinity: Floats
) -> Ints:
    """Take labels from the first level of a pyramid to its last.

    Each new pixel takes the vote of the 4×4 old ones round it, weighted by distance and, as in
    `smooth`, by likeness within `tolerance` and by `affinity` with the palette `colours`.
    """
    if labels.shape != levels[0].shape[:2]:
        raise ValueError(f"labels are {labels.shape}, the smallest picture {levels[0].shape}")
    for small, large in pairwise(levels):
        rows, columns = (_axis(small.shape[k], large.shape[k]) for k in (0, 1))
        enlarged = np.empty(large.shape[:2], np.int32)
        padded = np.pad(labels, 2, "edge")
        guide = np.asarray(cv2.copyMakeBorder(small, 2, 2, 2, 2, cv2.BORDER_REPLICATE), np.uint8)
        _vote(
            padded,
            guide,
            large,
            rows[0],
            rows[1].repeat(4, 1),
            columns[0],
            np.tile(columns[1], 4),
            colours,
            np.float32(1 / (24 * tolerance)),
            affinity,
            8 if small is levels[0] else 4,  # Later steps start from edges that are nearly right.
            enlarged,
        )
        labels = enlarged
    return labels


def _axis(old: int, new: int) -> tuple[Ints, Floats]:
    """Where the new pixels between each two old ones start, and each one's four weights."""
    place = (np.arange(new) + 0.5) * old / new + 0.5
    cells = np.floor(place)
    offsets = (place - cells)[:, None] - np.arange(-1, 3)
    weights = np.exp(-0.5 * (offsets / _SPREAD) ** 2).astype(np.float32)
    return np.searchsorted(cells, np.arange(old + 2)).astype(np.int32), weights


@kernel
def _vote(
    labels: Ints,
    small: Bytes,
    large: Bytes,
    rows: Ints,
    row_weights: Floats,
    columns: Ints,
    column_weights: Floats,
    palette: Ints,
    fade: Real,
    affinity: Floats,
    reach: int,
    out: Ints,
) -> None:
    cells = len(columns) - 1
    cell_of = np.empty(out.shape[1], np.uint32)
    for u in range(cells):
        cell_of[columns[u] : columns[u + 1]] = u
    mixed, names = np.empty(cells, np.int32), np.empty(16, np.int32)
    near, colours = np.empty(16, np.int32), np.empty((3, 16), np.float32)
    weights = np.empty(16, np.float32)
    for v in range(len(rows) - 1):
        middle = labels[v + 1, 1:]
        for y in range(rows[v], rows[v + 1]):
            for x in range(out.shape[1]):
                out[y, x] = middle[cell_of[x]]
        mixed[:] = 0
        for i in _NEAREST[1:reach]:
            other = labels[v + i // 4, i % 4 :]
            for u in range(cells):
                mixed[u] |= other[u] ^ middle[u]
        for u in range(cells):
            if not mixed[u]:
                continue
            for i in range(16):
                row, column = np.uint32(v + i // 4), np.uint32(u + i % 4)
                near[i] = labels[row, column]
                for c in range(3):
                    colours[c, i] = small[row, column, c]
            # Only the nearest pixels' regions stand for election.
            count = 0
            for i in _NEAREST[:reach]:
                names[count], k = near[i], 0
                while names[k] != near[i]:
                    k += 1
                count += k == count
            for y in range(np.uint32(rows[v]), np.uint32(rows[v + 1])):
                for x in range(np.uint32(columns[u]), np.uint32(columns[u + 1])):
                    r, g, b = (
                        np.float32(large[y, x, 0]),
                        np.float32(large[y, x, 1]),
                        np.float32(large[y, x, 2]),
                    )
                    for i in range(len(near)):
                        gap = (
                            abs(colours[0, i] - r) + abs(colours[1, i] - g) + abs(colours[2, i] - b)
                        )
                        # Close to exp(−gap × fade), in a form that vectorises.
                        like = max(np.float32(1) - gap * fade, np.float32(0.2))
                        like *= like
                        like *= like
                        weights[i] = like * like * row_weights[y, i] * column_weights[x, i]
                    most, best = np.float32(0), 0
                    for k in range(count):
                        name, votes = np.uint32(names[k]), np.float32(0)
                        for i in range(len(near)):
                            votes += weights[i] * np.float32(near[i] == names[k])
                        gap = (
                            abs(palette[name, 0] - r)
                            + abs(palette[name, 1] - g)
                            + abs(palette[name, 2] - b)
                        )
                        votes *= affinity[np.uint32(gap)]
                        best = k if votes > most else best
                        most = max(most, votes)
                    out[y, x] = names[best]
