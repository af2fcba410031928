"""The colours of a thing at its edge, without what shows through of the background."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints, Longs
from segcore._util.kernels import kernel
from segcore.objects.matting.trimap import (
    BACKGROUND,
    FOREGROUND,
    UNKNOWN,
    edge_scale,
    nearest,
    outline,
    window_round,
)

_BLEED = 3  # How many pixels colour spreads in compressed video, which stores it at half size.
_SWEEPS = 6
_SMOOTHNESS = 0.02
_LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)


def foreground(rgb: Bytes, alpha: Bytes) -> Bytes:
    """(H, W, 3) straight colours for an (H, W) alpha. Away from the edge they are the picture's.

    The thing's colour goes on a little past its edge, so that scaling brings no fringe back.
    """
    colours, edge = rgb.copy(), outline(alpha)
    if not edge.any():
        return colours
    bleed = round(_BLEED * edge_scale(alpha.shape) ** 0.5)
    window = window_round(edge, bleed + 2)
    rgb, alpha = rgb[window].copy(), np.ascontiguousarray(alpha[window])
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * bleed + 1,) * 2)
    trimap = np.full(alpha.shape, UNKNOWN, np.uint8)
    trimap[cv2.erode(alpha, disc) == 255] = FOREGROUND
    trimap[cv2.dilate(alpha, disc) == 0] = BACKGROUND
    unknown = np.flatnonzero(trimap == UNKNOWN)
    # Each side starts from its nearest pure pixel, or from the pixel itself if there is none.
    pure = [nearest(trimap, unknown, side).ravel()[unknown] for side in (FOREGROUND, BACKGROUND)]
    starts = rgb.reshape(-1, 3)[
        np.where(np.stack(pure, 1) < 0, unknown[:, None], np.stack(pure, 1))
    ]
    places = np.full(alpha.size, -1, np.int32)
    places[unknown] = np.arange(len(unknown))
    sides = starts.astype(np.float32)
    _unmix(rgb.reshape(-1, 3), alpha.ravel(), alpha.shape[1], unknown, places, sides)
    _take_out_tint(starts, sides)
    rgb.reshape(-1, 3)[unknown] = (sides[:, 0] + 0.5).clip(0, 255)
    colours[window] = rgb
    return colours


@kernel
def _unmix(
    rgb: Bytes, alpha: Bytes, width: int, unknown: Longs, places: Ints, sides: Floats
) -> None:
    """Fit (N, 2, 3) smooth foreground and background colours that mix to the picture.

    The update is that of Germer et al., "Fast Multi-Level Foreground Estimation", 2020.
    """
    around = np.empty((2, 3), np.float32)
    for _ in range(_SWEEPS):
        for n, pixel in enumerate(unknown):
            around[:] = sides[n]
            count = 1
            for other in (pixel - width, pixel - 1, pixel + 1, pixel + width):
                if 0 <= other < len(places) and places[other] >= 0:
                    count += 1
                    for side in range(2):
                        for channel in range(3):
                            around[side, channel] += sides[places[other], side, channel]
            a = alpha[pixel] / 255
            stiffness = 4 * _SMOOTHNESS * a * (1 - a)
            for channel in range(3):
                fore, back = around[0, channel] / count, around[1, channel] / count
                miss = rgb[pixel, channel] - a * fore - (1 - a) * back
                miss /= a * a + (1 - a) * (1 - a) + stiffness
                sides[n, 0, channel] = min(max(fore + a * miss, 0), 255)
                sides[n, 1, channel] = min(max(back + (1 - a) * miss, 0), 255)


@kernel
def _take_out_tint(pure: Bytes, sides: Floats) -> None:
    """Where the foreground's hue leans from its pure colour towards the background's, undo that."""
    towards, lean = np.empty(3, np.float32), np.empty(3, np.float32)
    for n in range(len(sides)):
        towards_luma = lean_luma = 0.0
        for channel in range(3):
            towards[channel] = np.float32(pure[n, 1, channel]) - np.float32(pure[n, 0, channel])
            lean[channel] = sides[n, 0, channel] - pure[n, 0, channel]
            towards_luma += _LUMA[channel] * towards[channel]
            lean_luma += _LUMA[channel] * lean[channel]
        along, length = 0.0, 100.0  # Hues that hardly differ give no direction.
        for channel in range(3):
            along += (towards[channel] - towards_luma) * (lean[channel] - lean_luma)
            length += (towards[channel] - towards_luma) ** 2
        for channel in range(3):
            sides[n, 0, channel] -= min(max(along / length, 0), 1) * (
                towards[channel] - towards_luma
            )
