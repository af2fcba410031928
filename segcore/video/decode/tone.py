"""HDR (HLG, PQ) and wide-gamut pictures brought to sRGB.

libswscale can do this too, but takes seconds to build its tables for each picture size. Here the
curves are three small tables: code to light, luma to HLG's gain, and light to sRGB.
"""

from functools import cache

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats
from segcore._util.kernels import kernel
from segcore.video.decode.picture import LUMA_WEIGHTS, plane_arrays

_CODES = 1024
_LEVELS = 8192  # Steps of linear light; sRGB's darkest step is 1 / 3,294.
_WHITE = 203.0  # Nits of diffuse white, as in ITU-R BT.2408.
_PEAK = 1000.0 / _WHITE
_KNEE = 0.5  # Light below this share of white is left as it is.

_TO_BT709: dict[int, list[list[float]]] = {
    ColorPrimaries.BT2020: [
        [1.6605, -0.5876, -0.0729],
        [-0.1246, 1.1329, -0.0083],
        [-0.0182, -0.1006, 1.1188],
    ],
    ColorPrimaries.SMPTE432: [
        [1.2249, -0.2249, 0.0],
        [-0.0421, 1.0421, 0.0],
        [-0.0196, -0.0786, 1.0982],
    ],
}


def to_srgb(frame: VideoFrame, transfer: int, primaries: int) -> Bytes:
    """Convert a limited-range yuv444p10le frame to (H, W, 3) sRGB."""
    y, u, v = plane_arrays(frame, padded=True)
    red, blue = LUMA_WEIGHTS.get(frame.colorspace, (0.299, 0.114))
    gamut = np.array(_TO_BT709.get(primaries, np.eye(3)), np.float32) * np.float32(_LEVELS - 1)
    hdr = transfer in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
    rgb = np.empty((frame.height, frame.width, 3), np.uint8)
    _convert(y, u, v, red, blue, gamut, hdr, *_curves(transfer), rgb)
    return rgb


@cache
def _curves(transfer: int) -> tuple[Floats, Floats, Bytes]:
    """Light by code, where 1 is diffuse white; its gain by luma code; and sRGB by light."""
    code = np.linspace(0.0, 1.0, _CODES)
    gain = np.ones(_CODES)
    if transfer == ColorTrc.SMPTE2084:
        power = code ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light = ratio ** (1 / 0.1593017578125) * 10_000 / _WHITE
    elif transfer == ColorTrc.ARIB_STD_B67:
        upper = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(code <= 0.5, code**2 / 3, upper)
        gain = _PEAK * light**0.2  # The system gamma of a 1,000-nit display.
    else:
        light = np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)
    level = np.linspace(0.0, 1.0, _LEVELS)
    srgb = np.where(level <= 0.0031308, 12.92 * level, 1.055 * level ** (1 / 2.4) - 0.055)
    return light.astype(np.float32), gain.astype(np.float32), np.rint(255 * srgb).astype(np.uint8)


@kernel
def _roll_off(linear: Floats) -> None:
    """Squeeze (3, n) light between the knee and the peak into what sRGB has left (Reinhard)."""
    zero, one, knee = np.float32(0), np.float32(1), np.float32(_KNEE)
    top = np.float32((_PEAK - _KNEE) / (1 - _KNEE))
    red, green, blue = linear[0], linear[1], linear[2]
    for x in range(len(red)):
        largest = max(red[x], green[x], blue[x], knee)
        over = max(largest - knee, zero) / (one - knee)
        squeezed = min(over * (one + over / (top * top)) / (one + over), one)
        scale = (knee + (one - knee) * squeezed) / largest  # One for all channels keeps the hue.
        red[x] *= scale
        green[x] *= scale
        blue[x] *= scale


@kernel
def _convert(
    y: NDArray[np.uint16],
    u: NDArray[np.uint16],
    v: NDArray[np.uint16],
    red: float,
    blue: float,
    gamut: Floats,
    hdr: bool,
    light: Floats,
    gain: Floats,
    srgb: Bytes,
    rgb: Bytes,
) -> None:
    # Row by row in separate loops, so that those without table look-ups vectorise.
    height, width = rgb.shape[:2]
    single = np.float32
    chroma = (_CODES - 1) / 896
    luma_scale = single((_CODES - 1) / 876)
    v_red, u_blue = single(2 * (1 - red) * chroma), single(2 * (1 - blue) * chroma)
    v_green, u_green = (
        single(v_red * red / (1 - red - blue)),
        single(u_blue * blue / (1 - red - blue)),
    )
    codes = np.empty((4, width), np.uint16)
    linear = np.empty((3, width), np.float32)
    levels = np.empty((3, width), np.uint16)
    zero, half, top_code, top_level = (
        single(0),
        single(0.5),
        single(_CODES - 1),
        single(_LEVELS - 1),
    )
    for row in range(height):
        for x in range(width):
            luma = (single(y[row, x]) - single(64)) * luma_scale + half
            cb, cr = single(u[row, x]) - single(512), single(v[row, x]) - single(512)
            codes[0, x] = np.int32(min(max(luma + v_red * cr, zero), top_code))
            codes[1, x] = np.int32(min(max(luma - v_green * cr - u_green * cb, zero), top_code))
            codes[2, x] = np.int32(min(max(luma + u_blue * cb, zero), top_code))
            codes[3, x] = np.int32(min(max(luma, zero), top_code))
        for x in range(width):
            r, g, b = codes[0, x], codes[1, x], codes[2, x]
            scale = gain[codes[3, x]]
            linear[0, x] = light[r] * scale
            linear[1, x] = light[g] * scale
            linear[2, x] = light[b] * scale
        if hdr:
            _roll_off(linear)
        for channel in range(3):
            from_r, from_g, from_b = gamut[channel]
            for x in range(width):
                mixed = from_r * linear[0, x] + from_g * linear[1, x] + from_b * linear[2, x]
                levels[channel, x] = np.int32(min(max(mixed + half, zero), top_level))
        for x in range(width):
            for channel in range(3):
                rgb[row, x, channel] = srgb[levels[channel, x]]
