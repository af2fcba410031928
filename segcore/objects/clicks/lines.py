"""A string or a wire under a click. It is too thin for a window's grid, and for the model's."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Mask
from segcore.objects.prompts import ClickPrompt

_REACH, _TURNS = 320, 1080  # Pixels and directions that are searched.
_SIDE = 2.5  # From the middle of a line to what lies behind it.
_MISS = 2  # Pixels.
_CLEAR = 4  # Grey levels by which a line stands out.
_START, _SHORTEST = 16, 50  # It must show within so many pixels of the click, and be so long.


def line_at(rgb: Bytes, click: ClickPrompt) -> Mask:
    """The straight line at a click that is lighter or darker than both its sides, if any."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    # A click may miss so thin a thing, so the rays start from what stands out most beside it.
    top, left = max(click.y - _MISS, 0), max(click.x - _MISS, 0)
    near = grey[top : click.y + _MISS + 1, left : click.x + _MISS + 1]
    behind = np.median(grey[max(top - 3, 0) : top + 8, max(left - 3, 0) : left + 8])
    row, column = divmod(int(np.abs(near - behind).argmax()), near.shape[1])
    start = left + column, top + row
    ways = np.exp(2j * np.pi * np.arange(_TURNS) / _TURNS).astype(np.complex64)[:, None]
    rays = complex(*start) + ways * np.arange(_REACH, dtype=np.float32)
    middle, one, other = (
        cv2.remap(grey, places.real, places.imag, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for places in (rays, rays + 1j * _SIDE * ways, rays - 1j * _SIDE * ways)
    )
    ridges = np.stack([middle - np.maximum(one, other), np.minimum(one, other) - middle])
    ridges -= np.abs(one - other) / 2  # Or the halo along a sharpened edge would pass.
    # A step on the line counts 1 and one off it -1, so a line can cross something of its own grey.
    sums = np.clip(ridges * (2 / _CLEAR) - 1, -1, 1).cumsum(2)
    begun = (sums[..., _START] > _START / 2).reshape(2, 2, -1).any(1)
    best = begun * sums.max(2).reshape(2, 2, -1).sum(1)  # By sign and line, both ways.
    sign, turn = np.unravel_index(best.argmax(), best.shape)
    line = np.zeros(grey.shape, np.uint8)
    if best[sign, turn] > _SHORTEST:
        for way in (turn, turn + _TURNS // 2):
            end = rays[way, sums[sign, way].argmax()]
            cv2.line(line, start, (round(end.real), round(end.imag)), (1,))
    return line > 0
