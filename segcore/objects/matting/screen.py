"""Gaps through which a green or blue screen shows. A tracker often closes them."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Mask

_LEAST_CHROMA = 45  # Walls and skies have less, and clothes may well match those.
_MOST_SPREAD = 16
_LARGEST_GAP = 0.05  # Of the thing. A larger area of the screen's colour was chosen on purpose.


def without_screen(picture: Bytes, mask: Mask) -> Mask:
    """If a mask lies on one vivid colour in an (H, W, 3) YCrCb picture, take that out of it."""
    around = picture[::4, ::4][~mask[::4, ::4]]
    if len(around) < 20:
        return mask
    screen = np.median(around, axis=0)
    spread = np.percentile(np.abs(around - screen).max(axis=1), 80)
    chroma = np.hypot(*(screen[1:] - 128))
    if chroma < _LEAST_CHROMA or spread > _MOST_SPREAD:
        return mask
    reach = spread + chroma / 3  # In a narrow gap, compression has diluted the colour.
    shows = mask & (cv2.inRange(picture, screen - reach, screen + reach) > 0)
    _, gaps, facts, _ = cv2.connectedComponentsWithStats(shows.view(np.uint8))
    is_gap = facts[:, cv2.CC_STAT_AREA] < _LARGEST_GAP * np.count_nonzero(mask)
    return np.asarray(mask & ~(is_gap[np.asarray(gaps, np.int32)] & shows))
