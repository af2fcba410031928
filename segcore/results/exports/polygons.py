"""A mask's outlines as COCO polygons, which cannot have holes."""

import cv2
import numpy as np

from segcore._util.arrays import Ints, Longs, Mask

_TOLERANCE = 0.75  # Pixels: just enough to straighten a staircase.


def polygons(mask: Mask, left: int, top: int) -> list[list[int]]:
    """[x, y, x, y, …] round each piece of a mask that lies at (left, top), on pixels' corners.

    A hole is joined to its piece's outline by a slit of no width.
    """
    # At twice the size, each pixel of a contour touches just one corner of the mask's pixels.
    doubled = mask.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, links = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [_simplified((np.asarray(contour, np.int32) + 1) // 2) for contour in contours]
    parents = links[0, :, 3].tolist()
    pieces = {place: rings[place] for place, parent in enumerate(parents) if parent < 0}
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            pieces[parent] = _slit(pieces[parent], hole)
    return [(piece + np.array([left, top])).ravel().tolist() for piece in pieces.values()]


def _simplified(corners: Ints) -> Longs:
    """(N, 2) from an (N, 1, 2) ring. One that is too thin to simplify stays as it is."""
    simpler = cv2.approxPolyDP(corners, _TOLERANCE, closed=True)
    keeps_area = cv2.contourArea(simpler) > 0.9 * cv2.contourArea(corners)
    return np.asarray(simpler if keeps_area else corners, np.int64)[:, 0]


def _slit(piece: Longs, hole: Longs) -> Longs:
    place = int(np.square(piece - hole[0]).sum(axis=1).argmin())
    return np.concatenate([piece[: place + 1], hole, hole[:1], piece[place:]])
