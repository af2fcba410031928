"""A quick look at a file: the facts of its video, or the reason for refusing it."""

from pathlib import Path
from typing import BinaryIO

from segcore.video.metadata import Limits, VideoInfo
from segcore.video.reader import VideoReader

__all__ = ["Limits", "VideoInfo", "probe"]


def probe(path: Path | BinaryIO, limits: Limits | None = None) -> VideoInfo:
    """Read the headers and first frame of a video, an image, or a folder or zip of images.

    Raises VideoError. Damage further in shows only when the video is read.
    """
    with VideoReader(path, limits=limits) as reader:
        return reader.measured_info()
