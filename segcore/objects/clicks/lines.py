"""A string or a wire under a click. It is too thin for a window's grid, and for the model's."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Mask
from segcore.objects.prompts import ClickPrompt

_REACH, _TURNS = 320, 1080  # Pixels and directions that are searched.
_SIDE = 2.5  # From the middle of a line to what lies behind it.
_CLEAR = 6  # Grey levels by which a line stands out.
_START, _SHORTEST = 24, 80


def line_at(rgb: Bytes, click: ClickPrompt) -> Mask:
    """The straight line through a click that is lighter or darker than both its sides, if any."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    ways = np.exp(2j * np.pi * np.arange(_TURNS) / _TURNS).astype(np.complex64)[:, None]
    rays = complex(click.x, click.y) + ways * np.arange(_REACH, dtype=np.float32)
    middle, left, right = (
        cv2.remap(grey, places.real, places.imag, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for places in (rays, rays + 1j * _SIDE * ways, rays - 1j * _SIDE * ways)
    )
    ridges = np.stack([middle - np.maximum(left, right), np.minimum(left, right) - middle])
    ridges -= np.abs(left - right) / 2  # Or the halo along a sharpened edge would pass.
    # A step on the line counts 1 and one off it -1, so a line can cross something of its own grey.
    sums = np.clip(ridges * (2 / _CLEAR) - 1, -1, 1).cumsum(2)
    begun = (sums[..., _START] > _START / 2).reshape(2, 2, -1).any(1)
    best = begun * sums.max(2).reshape(2, 2, -1).sum(1)  # By sign and line, both ways.
    sign, turn = np.unravel_index(best.argmax(), best.shape)
    line = np.zeros(grey.shape, np.uint8)
    if best[sign, turn] > _SHORTEST:
        for way in (turn, turn + _TURNS // 2):
            end = rays[way, sums[sign, way].argmax()]
            cv2.line(line, (click.x, click.y), (round(end.real), round(end.imag)), (1,))
    return line > 0
