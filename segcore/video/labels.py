"""Ids as RGB, and reading the label videos that `Encoder` writes."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO, Self, cast

import av
import cv2
import numpy as np
from av import VideoFrame

from segcore._util.arrays import Bytes, Ints
from segcore.errors import ResultError, VideoError
from segcore.video.decode.container import Data, open_container
from segcore.video.decode.picture import plane_arrays
from segcore.video.decode.structure import stated_size
from segcore.video.metadata import NO_LIMITS


class LabelVideo:
    """Every frame is a key frame with an entry in the file's index, so any costs one decode."""

    def __init__(self, file: Path | BinaryIO) -> None:
        self._lock = threading.Lock()
        with ExitStack() as stack:
            try:
                data = stack.enter_context(closing(Data(file)))
                if stated_size(data, "matroska") > data.size:
                    raise ResultError("damaged_result", "The label video is truncated.")
                self._container = stack.enter_context(open_container(data, NO_LIMITS))
                self._stream = self._container.streams.video[0]
                self._stream.codec_context.thread_count = 1
                self._container.seek(0, stream=self._stream)  # Matroska loads its index to seek.
            except (VideoError, av.FFmpegError, IndexError) as error:
                raise ResultError("damaged_result", "The label video cannot be read.") from error
            self._resources = stack.pop_all()
        self._count = len(self._stream.index_entries)
        self._packets = self._container.demux(self._stream)
        self._next = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def __len__(self) -> int:
        return self._count

    def read(self, index: int) -> Ints:
        """The (H, W) ids of one frame. Threads may share the video."""
        if index < 0:
            raise IndexError(f"frame must be at least 0; got {index}")
        if index >= self._count:
            raise ResultError("damaged_result", f"The label video has no frame {index}.")
        with self._lock:
            try:
                frame = self._decode(index)
            except (av.FFmpegError, StopIteration, ValueError) as error:
                message = f"The label video is damaged at frame {index}."
                raise ResultError("damaged_result", message) from error
        return _ids(frame)

    def frames(self, first: int = 0) -> Iterator[Ints]:
        """The ids of each frame from `first` on."""
        return map(self.read, range(first, self._count))

    def _decode(self, index: int) -> VideoFrame:
        pts = self._stream.index_entries[index].timestamp
        if index != self._next:
            self._container.seek(pts, stream=self._stream)
            self._packets = self._container.demux(self._stream)
        self._next = -1
        (frame,) = next(self._packets).decode()
        if frame.pts != pts or frame.is_corrupt or frame.format.name != "gbrp":
            raise ValueError("not the frame that the index promised")
        self._next = index + 1
        return frame


def labels_as_rgb(labels: Ints) -> Bytes:
    """(H, W) ids as an (H, W, 3) picture in which id = R + 256 G + 65536 B."""
    channels = np.ascontiguousarray(labels, "<i4").view(np.uint8).reshape(*labels.shape, 4)
    return np.asarray(cv2.cvtColor(channels, cv2.COLOR_RGBA2RGB), np.uint8)


def _ids(frame: VideoFrame) -> Ints:
    green, blue, red = plane_arrays(frame)
    octets = cv2.merge([red, green, blue, np.zeros(red.shape, np.uint8)])
    return cast(Ints, octets.view("<i4")[..., 0])
