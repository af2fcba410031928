"""Animated WebP, which FFmpeg cannot decode, through Pillow."""

import io
import threading
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate

import numpy as np
from av import VideoFrame
from PIL import Image

from segcore.video.decode.picture import Orientation, Picture
from segcore.video.decode.timeline import Damage, damaged
from segcore.video.metadata import Limits

_UNSET_DELAY = 100  # Milliseconds that browsers give a frame that states none.


def is_animated(head: bytes) -> bool:
    return head[8:16] == b"WEBPVP8X" and bool(int.from_bytes(head[20:21]) & 2)


class Animation:
    """Frames by number, from any thread. Going back means drawing them again from the first."""

    def __init__(self, content: bytes, limits: Limits) -> None:
        limits.check_size(*(1 + _little(content[at : at + 3]) for at in (24, 27)))
        self.times = list(accumulate(_delays(content), initial=Fraction(0)))
        """When each frame starts, and then when the last ends."""
        try:
            self._image = Image.open(io.BytesIO(content), formats=["WEBP"])
        except (OSError, Image.DecompressionBombError) as error:
            raise damaged(self.times[-1], "the animation cannot be read") from error
        self._lock = threading.Lock()

    def picture(self, number: int) -> Picture:
        with self._lock:
            try:
                self._image.seek(number)
                pixels = np.array(self._image)
            except (OSError, EOFError) as error:
                raise Damage("a frame does not decode") from error
        layout = "rgba" if self._image.mode == "RGBA" else "rgb24"
        return Picture(VideoFrame.from_numpy_buffer(pixels, layout), Orientation())


def _delays(content: bytes) -> Iterator[Fraction]:
    """The seconds of each frame that is whole. Pillow tells them only as it decodes."""
    offset = 12
    while (end := offset + 8 + _little(content[offset + 4 : offset + 8])) <= len(content):
        if content[offset : offset + 4] == b"ANMF":
            yield Fraction(_little(content[offset + 20 : offset + 23]) or _UNSET_DELAY, 1000)
        offset = end + end % 2


def _little(octets: bytes) -> int:
    return int.from_bytes(octets, "little")
