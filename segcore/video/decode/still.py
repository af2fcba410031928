"""The bytes of one image file as a picture."""

import io
import math
import re
from functools import cache
from typing import Any

import numpy as np
from av import Packet, VideoFrame
from numpy.typing import NDArray

from segcore._util.arrays import Bytes
from segcore.video.decode.container import Data, check_image_size
from segcore.video.decode.decoder import Decoder
from segcore.video.decode.picture import Orientation, Picture
from segcore.video.metadata import Limits

_CODECS = {
    "png": re.compile(rb"\x89PNG\r\n"),
    "mjpeg": re.compile(rb"\xff\xd8\xff"),
    "webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "tiff": re.compile(rb"II[*+]\0|MM\0[*+]"),
    "bmp": re.compile(rb"BM....\0\0\0\0", re.DOTALL),
    "dpx": re.compile(rb"SDPX|XPDS"),
    "exr": re.compile(rb"v/1\x01"),
    "jpeg2000": re.compile(rb"\0\0\0\x0cjP  (?!.{12}mjp2)", re.DOTALL),
    "ppm": re.compile(rb"P[1-6]\s+[#\d]"),
}
# A channel's name, and its type and sampling.
_EXR_RED = re.compile(rb"(?:([ -~]+)\.)?(?:R|red)\0[\1\2]\0\0\0.\0\0\0\1\0\0\0\1\0\0\0", re.DOTALL)
_MAIN_LAYER = re.compile(r"combined|beauty|rgba?$|image$", re.IGNORECASE)
_MANY_CODES = 12  # So many values do not all fall on whole codes by chance.
_FLOATS = re.compile(r"(gbra?p|rgba?|gray|ya)f(16|32)(le|be)")


def image_codec(head: bytes) -> str | None:
    return next((codec for codec, magic in _CODECS.items() if magic.match(head)), None)


def decode_still(content: bytes, codec: str, limits: Limits) -> Picture | None:
    """None unless it decodes whole. Raises VideoError if it is too large."""
    options = {"layer": _exr_layer(content)} if codec == "exr" else {}
    decoder = Decoder(codec, limits, options=options)
    frame = next(decoder.frames([(0, Packet(content))]), None)  # type: ignore[list-item]
    if frame is None or decoder.patched:
        check_image_size(Data(io.BytesIO(content)), limits)
        return None
    orientation = Orientation.of(frame)
    return Picture(_from_linear(frame) if _FLOATS.match(frame.format.name) else frame, orientation)


def _exr_layer(content: bytes) -> str:
    """The layer that holds the picture: the unnamed one, or else a renderer's finished image."""
    channels = content[: 1 << 18].partition(b"channels\0chlist\0")[2][4:]
    layers: list[str] = [layer.decode() for layer in _EXR_RED.findall(channels)]
    if "" in layers or not layers:
        return ""
    return next(filter(_MAIN_LAYER.search, layers), layers[0])


def _from_linear(frame: VideoFrame) -> VideoFrame:
    """Floating-point light, premultiplied if it has alpha, as 8-bit sRGB. Above 1 is white."""
    match = _FLOATS.match(frame.format.name)
    assert match is not None
    kind, sample = match[1], np.dtype(f"{'<' if match[3] == 'le' else '>'}f{int(match[2]) // 8}")
    packed = len(frame.format.components) // len(frame.planes)
    channels = [
        np.frombuffer(memoryview(plane), sample).reshape(frame.height, -1)[:, first::packed]
        for plane in frame.planes
        for first in range(packed)
    ]
    channels = [channel[:, : frame.width] for channel in channels]
    alpha = channels.pop() if len(channels) % 2 == 0 else None
    if alpha is not None and not alpha.any() and channels[0].any():
        alpha = None  # Compositors write plates with an alpha channel that nothing has filled.
    if kind.startswith("gbr"):
        channels = [channels[2], channels[0], channels[1]]
    pixels = np.empty((frame.height, frame.width, 3 + (alpha is not None)), np.uint8)
    with np.errstate(all="ignore"):
        linear = not _holds_codes(channels[0])
        if alpha is not None:
            alpha = np.nan_to_num(alpha.astype(np.float32)).clip(0, 1)
            pixels[..., 3] = np.rint(255 * alpha)
            if linear and alpha.min() < 1:
                channels = [channel / np.where(alpha > 0, alpha, 1) for channel in channels]
        for place in range(3):
            half = channels[place % len(channels)].astype(np.float16)
            pixels[..., place] = _srgb_by_half(linear).take(half.view(np.uint16))
    return VideoFrame.from_numpy_buffer(pixels, "rgb24" if alpha is None else "rgba")


def _holds_codes(channel: NDArray[Any]) -> bool:
    """Whether it is an 8-bit picture that was only divided by 255 or 256, as FFmpeg converts one.

    Light never comes in such even steps, and a picture that was made linear has uneven ones.
    """
    step = max(1, round(math.sqrt(channel.size) / 100))
    values = np.unique(channel[::step, ::step]).astype(np.float32)
    for codes in (255 * values, 256 * values):
        nearest = codes.round().clip(0, 255)
        if (np.abs(codes - nearest) < 0.2).all() and len(np.unique(nearest)) >= _MANY_CODES:
            return True
    return False


@cache
def _srgb_by_half(linear: bool) -> Bytes:
    """The sRGB code of every half-precision value, by its bits."""
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    light = np.nan_to_num(halves.astype(np.float32)).clip(0, 1)
    srgb = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * (srgb if linear else light)), np.uint8)
