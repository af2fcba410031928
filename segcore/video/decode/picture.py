"""From a decoded picture to upright sRGB pixels of any size."""

import copy
import struct
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, cast

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)
from numpy.typing import NDArray

from segcore._util.arrays import Bytes
from segcore.video.decode.side_data import side_data

Size = tuple[int, int]
"""Width and height."""

# Matrix coefficients, numbered as in H.273.
_BT709, _BT601, _BT2020 = 1, 6, 9
LUMA_WEIGHTS = {
    _BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    _BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    _BT2020: (0.2627, 0.0593),
}
"""Of red and blue, for each matrix that the scaler takes."""
_FULL_CHROMA = {"yuv444p", "yuvj444p"}
_HDR = {ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67}
_WIDE = {ColorPrimaries.BT2020, ColorPrimaries.SMPTE432}
_UNSPECIFIED = 2
_HALVABLE = {
    layout.format(chroma): layout.format(444)
    for layout in ("yuv{}p", "yuvj{}p", "yuv{}p10le")
    for chroma in (420, 422, 444)
}


@dataclass(frozen=True)
class Orientation:
    """One of the eight ways to turn and mirror a picture: transpose first, then flip."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> "Orientation":
        """From the display matrix, which decoders also fill from EXIF; to the nearest quarter."""
        matrix = side_data(frame, "DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = struct.unpack_from("=5i", matrix)  # x' = ax + cy, y' = bx + dy
        if abs(b) + abs(c) > abs(a) + abs(d):
            return cls(True, c < 0, b < 0)
        return cls(False, a < 0, d < 0)

    def turn(self, size: Size) -> Size:
        return (size[1], size[0]) if self.transpose else size

    def apply(self, pixels: Bytes) -> Bytes:
        if self.transpose:
            pixels = cast(Bytes, cv2.transpose(pixels))
        if self.flip_x or self.flip_y:
            code = -1 if self.flip_x and self.flip_y else int(self.flip_x)
            pixels = cast(Bytes, cv2.flip(pixels, code))
        return np.ascontiguousarray(pixels)


class Scalers(threading.local):
    """One scaler for each thread and target: setting one up costs more than a frame."""

    def __init__(self) -> None:
        self._by_target: dict[tuple[Size, str], VideoReformatter] = {}

    def convert(self, frame: VideoFrame, size: Size, layout: str, **tags: Any) -> VideoFrame:
        scaler = self._by_target.setdefault((size, layout), VideoReformatter())
        shrinks = size[0] < frame.width or size[1] < frame.height
        method = Interpolation.AREA if shrinks else Interpolation.BILINEAR
        if size != (frame.width, frame.height):
            method |= Interpolation.FULL_CHR_H_INT  # Else neighbours in a row share one chroma.
        return scaler.reformat(frame, *size, layout, interpolation=method, threads=1, **tags)


class Picture:
    """A decoded frame and how to show it. Any thread may convert it."""

    def __init__(self, frame: VideoFrame, orientation: Orientation, patched: bool = False) -> None:
        self._frame = frame
        self._halves: dict[int, VideoFrame] = {}  # The thumbnail and the working size share them.
        self.patched = patched
        """The frame was damaged, and the decoder or the frame before has filled in for it."""
        self.orientation = orientation
        self.stored_size = (frame.width, frame.height)
        layout = frame.format
        self.has_alpha = layout.has_palette or any(part.is_alpha for part in layout.components)
        self.hdr = frame.color_trc in _HDR
        self._transfer = frame.color_trc
        self._primaries = frame.color_primaries
        if self.hdr and self._primaries == _UNSPECIFIED:
            self._primaries = ColorPrimaries.BT2020
        if not (layout.is_rgb or layout.has_palette) and frame.colorspace not in LUMA_WEIGHTS:
            frame.colorspace = self._likely_matrix()
        # PyAV hides these two from the scaler and then restores them, which threads would race on.
        frame.color_trc = frame.color_primaries = _UNSPECIFIED

    def repeated(self) -> Self:
        """In place of a frame that was lost."""
        repeat = copy.copy(self)
        repeat.patched = True
        return repeat

    def _likely_matrix(self) -> int:
        """What players assume where the file does not say."""
        if self._primaries == ColorPrimaries.BT2020:
            return _BT2020
        width, height = self.stored_size
        return _BT709 if max(width, height) >= 1280 or min(width, height) > 576 else _BT601

    def rgb(self, size: Size, scalers: Scalers, matted: bool = True) -> Bytes:
        """(H, W, 3) sRGB; if `matted`, black where alpha is below a half."""
        stored = self.orientation.turn(size)
        frame = self._reduced(stored)
        if self.hdr or self._primaries in _WIDE:
            from segcore.video.decode.tone import (
                to_srgb,  # Loads numba, which a probe has no use for.
            )

            matrix = Colorspace.BT2020 if frame.format.is_rgb else None
            deep = scalers.convert(
                frame, stored, "yuv444p10le", dst_color_range=ColorRange.MPEG, dst_colorspace=matrix
            )
            pixels = to_srgb(deep, self._transfer, self._primaries)
        elif frame.format.name in _FULL_CHROMA and stored == (frame.width, frame.height):
            # The scaler has no quick way for 4:4:4, and takes five times as long.
            full = frame.color_range == ColorRange.JPEG or "j" in frame.format.name
            planes = cv2.merge(plane_arrays(frame))
            pixels = cast(Bytes, cv2.transform(planes, _to_rgb(frame.colorspace, full)))
        else:
            converted = scalers.convert(frame, stored, "rgb24")
            pixels = cast(Bytes, converted.to_ndarray())
            if converted is frame:
                pixels = pixels.copy()  # The caller may write to it, and the decoder reread it.
        if self.has_alpha and matted:
            solid = self._alpha(stored, scalers) >= 128
            pixels = cast(Bytes, cv2.copyTo(pixels, solid.view(np.uint8)))
        return self.orientation.apply(pixels)

    def alpha(self, size: Size, scalers: Scalers) -> Bytes | None:
        """(H, W), from 0 for transparent to 255."""
        if not self.has_alpha:
            return None
        return self.orientation.apply(self._alpha(self.orientation.turn(size), scalers))

    def plain_yuv(self, size: Size) -> VideoFrame | None:
        """The decoded frame, if its 4:2:0 planes, matrix and range decide its RGB at this size."""
        frame, even = self._frame, size[0] % 2 == size[1] % 2 == 0
        plain = frame.format.name == "yuv420p" and not self.hdr and self._primaries not in _WIDE
        return frame if plain and even and self.orientation.turn(size) == self.stored_size else None

    def _alpha(self, size: Size, scalers: Scalers) -> Bytes:
        rgba = scalers.convert(self._frame, size, "rgba").to_ndarray()
        return cast(Bytes, cv2.extractChannel(rgba, 3))

    def _reduced(self, size: Size) -> VideoFrame:
        """The frame, halved for as long as that leaves the scaler a real shrink or none at all.

        OpenCV halves a plane many times faster than the scaler reads it. Stopping early keeps two
        averages of similar width from blurring the picture.
        """
        frame, halvings = self._frame, 0
        while frame.format.name in _HALVABLE:
            half = (frame.width / 2, frame.height / 2)
            wanted = half == size or min(half[0] / size[0], half[1] / size[1]) >= 1.4
            if not wanted or frame.width % 2 or frame.height % 2:
                break
            halvings += 1
            frame = self._halves[halvings] = self._halves.get(halvings) or _halved(frame)
        return frame


@cache
def _to_rgb(matrix: int, full_range: bool) -> NDArray[Any]:
    """The (3, 4) affine map from 8-bit Y, Cb and Cr."""
    red, blue = LUMA_WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    forward = np.array(
        [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    )
    linear = np.linalg.inv(forward) * (1 if full_range else 255 / np.array([219, 224, 224]))
    return np.column_stack([linear, -linear @ [0 if full_range else 16, 128, 128]])


def _halved(frame: VideoFrame) -> VideoFrame:
    """At half the size and in 4:4:4, so that subsampled chroma loses nothing."""
    half = VideoFrame(frame.width // 2, frame.height // 2, _HALVABLE[frame.format.name])
    half.colorspace, half.color_range = frame.colorspace, frame.color_range
    for source, target in zip(plane_arrays(frame), plane_arrays(half), strict=True):
        cv2.resize(source, target.shape[::-1], target, interpolation=cv2.INTER_AREA)
    return half


def plane_arrays(frame: VideoFrame, padded: bool = False) -> list[NDArray[Any]]:
    """Views of a planar frame's samples; contiguous, with the rows' padding, if `padded`."""
    sample = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), sample).reshape(plane.height, -1)[
            :, : None if padded else plane.width
        ]
        for plane in frame.planes
    ]
