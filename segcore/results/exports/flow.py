"""Optical flow both ways, with a mask of where it can be trusted, as in the KITTI benchmark."""

from collections.abc import Iterator
from itertools import chain, pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes, Floats
from segcore._util.kernels import kernel
from segcore._util.memory import keep_freed_memory
from segcore._util.sizes import Size
from segcore.results.exports.containers import Archive
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import FlowExport
from segcore.results.exports.writer import Writer
from segcore.results.images import encode_png
from segcore.results.styles.motion import enlarged, flow_between, flow_size, trusted
from segcore.results.styles.rasters import resized

_LARGEST = 511


class FlowWriter(Writer[FlowExport]):
    """Two 16-bit PNG files for each frame."""

    container = Archive("forward/{frame}.png", "backward/{frame}.png")
    cost = 0.07
    shortest_chunk = 16

    def check(self) -> None:
        """The labels are not needed."""

    def contents(self, job: ExportJob) -> Iterator[tuple[bytes, bytes]]:
        """The pair of frames on each side of a frame gives it one of its two files."""
        keep_freed_memory()
        span, size = job.span, flow_size(job.size)
        starts = {len(self.result), *(shot.first_frame for shot in self.result.manifest.shots)}
        around = range(
            span.start - (span.start not in starts), span.stop + (span.stop not in starts)
        )
        pictures = (frame.rgb(size) for frame in self.result.source.frames(around))
        nothing = _encoded(
            np.zeros((*size[::-1], 2), np.float32), np.zeros(size[::-1], np.uint8), job.size
        )
        backward = nothing
        for frame, (now, then) in zip(around, pairwise(chain(pictures, [None])), strict=True):
            if frame >= span.stop:
                break
            forward = next_backward = nothing
            if now is not None and then is not None and frame + 1 not in starts:
                there, back = flow_between(now, then), flow_between(then, now)
                forward = _encoded(there, trusted(there, back, now, then), job.size)
                next_backward = _encoded(back, trusted(back, there, then, now), job.size)
            if frame in span:
                yield forward, backward
            backward = next_backward


def _encoded(flow: Floats, trust: Bytes, size: Size) -> bytes:
    """R and G are 32768 + 64 times dx and dy, and B is 1 where the flow can be trusted."""
    flow = enlarged(flow, size, flow.shape[1::-1])
    trust = trust & np.asarray(cv2.inRange(flow, (-_LARGEST,) * 2, (_LARGEST,) * 2), np.uint8)
    # Steps of a sixteenth of a pixel are finer than the flow's error, and halve the file.
    sixteenths = (flow.clip(-_LARGEST, _LARGEST) * 16 + 8192.5).astype(np.uint16)
    channels = np.empty((*size[::-1], 3), np.uint16)
    _interleave(
        resized(sixteenths, size).ravel(), resized(trust, size).ravel(), channels.reshape(-1)
    )
    return encode_png(channels)


@kernel
def _interleave(sixteenths: NDArray[np.uint16], trust: Bytes, channels: NDArray[np.uint16]) -> None:
    for pixel in range(len(trust)):
        channels[3 * pixel] = 4 * sixteenths[2 * pixel]
        channels[3 * pixel + 1] = 4 * sixteenths[2 * pixel + 1]
        channels[3 * pixel + 2] = trust[pixel] > 127
