"""Parts that a click may mean, from a speck to all that looks like it."""

from collections.abc import Iterator

import cv2
import numpy as np

from segcore._util.arrays import Mask
from segcore.objects.clicks.vicinity import Vicinity
from segcore.objects.cues.pixels import CROSS, EdgeFilter, weighed

_GROWTH = 1.7  # From the area of one level set to the next.


def proposals(near: Vicinity) -> Iterator[Mask]:
    yield from _level_sets(near)
    yield from _watersheds(near)


def clicked_piece(near: Vicinity, proposal: Mask) -> Mask:
    """A proposal's piece under the click, without cracks, and without threads that lead off it."""
    square = np.ones((3, 3), np.uint8)
    cells = cv2.morphologyEx((proposal & near.open).view(np.uint8), cv2.MORPH_CLOSE, square)
    cells[~near.open] = 0
    solid = cv2.morphologyEx(cells, cv2.MORPH_OPEN, CROSS)
    cells = solid if solid[near.cell] and near.gap > 2.5 else cells
    if cells[near.cell]:
        cv2.floodFill(cells, None, near.cell[::-1], (2,), flags=8)
    return np.asarray(cells == 2)


def _level_sets(near: Vicinity) -> Iterator[Mask]:
    """Of four scores, which differ in how much they trust colour, motion and nearness."""
    smooth, reach = EdgeFilter(near.features), near.gap + 2
    sides = weighed(0, [(0.4, near.looks), (1.2, near.moves)])
    too_deep = np.maximum(near.depth / (near.gap + 1) - 1, 0)
    for scores in (
        smooth(near.like_click * near.open, 0.5) - 0.01 * near.away / reach,
        smooth(0.6 * near.like_click + sides, 0.8) - 0.04 * near.away / reach - 0.25 * too_deep,
        smooth(0.8 * near.like_path + sides, 0.8) - 2 * near.off_path / near.size,
        smooth(near.unusual * near.open + 0.5 * near.moves, 0.7) - 0.2 * near.away / near.size,
    ):
        falling, area = np.sort(scores[near.open])[::-1], 6.0
        while area < 0.6 * len(falling):
            yield scores >= falling[int(area)]
            area *= _GROWTH


def _watersheds(near: Vicinity) -> Iterator[Mask]:
    """What edges part from cells that are so far away, from the click or from its path."""
    for depth in (1.3, 2.2, 4):
        deep = (near.depth > depth * near.gap + 2) & (near.away > 1.2 * near.gap + 2)
        for reach in (2, 4, 9):
            if (far := near.open & (deep | (near.away > reach * near.gap + 3))).any():
                yield near.from_click < near.geodesic(far)
    from_path = near.geodesic(near.path)
    for share in (0.04, 0.07, 0.12, 0.2, 0.32, 0.5):
        if (far := (near.off_path > share * near.size + 1) & (near.depth > 2)).any():
            yield from_path < near.geodesic(far)
