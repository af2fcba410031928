"""Decoded frames in scratch files, from which they come back exactly."""

import struct
from dataclasses import astuple, dataclass
from typing import BinaryIO

import numpy as np
from av import VideoFrame

from segcore._util.arrays import Bytes, Mask
from segcore.video.decode.picture import Orientation, Picture, Scalers, Size, plane_arrays
from segcore.video.reader import Frame

_HEAD = struct.Struct("6B")  # The layout; and for YUV its matrix, its range and the orientation.
_RGB, _RGB_AND_MASK, _YUV = range(3)


@dataclass(frozen=True)
class Pixels:
    """What `Frame.rgb` and `Frame.opaque` give at the reader's size."""

    rgb: Bytes
    opaque: Mask | None


def write_raw(frame: Frame, file: BinaryIO) -> None:
    """Ordinary video stays in YUV, which is half the size of RGB."""
    if yuv := frame.picture.plain_yuv(frame.size):
        turns = astuple(frame.picture.orientation)
        head = _HEAD.pack(_YUV, yuv.colorspace, yuv.color_range, *turns)
        file.write(b"".join([head, *(plane.tobytes() for plane in plane_arrays(yuv))]))
        return
    opaque = frame.opaque()
    file.write(_HEAD.pack(_RGB if opaque is None else _RGB_AND_MASK, 0, 0, 0, 0, 0))
    file.writelines(array.data for array in (frame.rgb(), opaque) if array is not None)


def read_raw(file: BinaryIO, size: Size, scalers: Scalers) -> Pixels:
    """`size` is that of the frame that was written."""

    def read(*shape: int) -> Bytes:
        return np.fromfile(file, np.uint8, np.prod(shape)).reshape(shape)

    layout, matrix, levels, *turns = _HEAD.unpack(file.read(_HEAD.size))
    if layout != _YUV:
        rgb = read(*size[::-1], 3)
        return Pixels(rgb, read(*size[::-1]).view(np.bool_) if layout == _RGB_AND_MASK else None)
    orientation = Orientation(*map(bool, turns))
    yuv = VideoFrame(*orientation.turn(size), "yuv420p")
    yuv.colorspace, yuv.color_range = matrix, levels
    for plane in plane_arrays(yuv):
        plane[:] = read(*plane.shape)
    return Pixels(Picture(yuv, orientation).rgb(size, scalers), None)
