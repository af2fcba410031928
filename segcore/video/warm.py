"""Compiling the video kernels ahead of the first job."""

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorTrc

from segcore.video.decode.tone import to_srgb
from segcore.video.encode.yuv import paint_table, painted_yuv, rgb_yuv


def warm_up() -> None:
    black = np.zeros((2, 2, 3), np.uint8)
    rgb_yuv(black)
    painted_yuv(np.zeros((2, 2), np.int32), paint_table(black[0]))
    to_srgb(VideoFrame(2, 2, "yuv444p10le"), ColorTrc.SMPTE2084, ColorPrimaries.BT2020)
