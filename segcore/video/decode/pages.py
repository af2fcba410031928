"""Images of several pictures that FFmpeg cannot step through, by Pillow: WebP and TIFF."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from av import VideoFrame
from PIL import Image, ImageOps, ImageSequence, TiffImagePlugin

from segcore.video.decode.picture import Orientation, Picture
from segcore.video.decode.timeline import damaged
from segcore.video.metadata import Limits

_UNSET_DELAY = 100  # Milliseconds that browsers give a frame that states none.
_SUBFILE_TYPE, _REDUCED_OR_MASK = 254, 0b101
_ERRORS = (OSError, EOFError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError)


class Pages:
    """Pictures by number, from any thread. Going back in a WebP draws it again from the first."""

    def __init__(self, image: Image.Image, pages: Sequence[int], limits: Limits) -> None:
        self._image, self._pages, self._limits = image, pages, limits
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._pages)

    def picture(self, number: int) -> Picture | None:
        """None if it does not decode."""
        with self._lock:
            try:
                self._image.seek(self._pages[number])
                self._limits.check_size(*self._image.size)
                image = ImageOps.exif_transpose(self._image)
            except _ERRORS:
                return None
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        elif image.mode == "F":
            image = image.point(lambda value: 255 * value)
        mode, layout = ("RGBA", "rgba") if image.has_transparency_data else ("RGB", "rgb24")
        frame = VideoFrame.from_numpy_buffer(np.array(image.convert(mode)), layout)
        return Picture(frame, Orientation())


def is_animated_webp(head: bytes) -> bool:
    return head[8:16] == b"WEBPVP8X" and bool(int.from_bytes(head[20:21]) & 2)


def webp_pages(content: bytes, limits: Limits) -> tuple[Pages, list[float]]:
    """The frames; and when each starts, and then when the last ends."""
    limits.check_size(*(1 + _little(content[at : at + 3]) for at in (24, 27)))
    times = [time / 1000 for time in accumulate(_delays(content), initial=0)]
    try:
        image = Image.open(io.BytesIO(content), formats=["WEBP"])
    except _ERRORS as error:
        raise damaged(times[-1], "the animation cannot be read") from error
    return Pages(image, range(len(times) - 1), limits), times


def tiff_pages(content: bytes, limits: Limits) -> Pages | None:
    """The pages besides thumbnails and masks, if there are several."""
    pages: list[tuple[int, int]] = []
    try:
        # Pillow only warns of a list of pages that leads past the end of the file.
        with warnings.catch_warnings(action="ignore"):
            image = TiffImagePlugin.TiffImageFile(io.BytesIO(content))
            for number, _ in enumerate(ImageSequence.Iterator(image)):
                limits.check_length(None, number + 1)
                if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK:
                    pages.append((number, image.width * image.height))
    except _ERRORS as error:
        if pages:
            raise damaged(0, f"the TIFF cannot be read past page {len(pages)}") from error
        return None  # FFmpeg reads some kinds of pixel that Pillow does not.
    largest = max((area for _, area in pages), default=0)
    numbers = [number for number, area in pages if 8 * area > largest]
    return Pages(image, numbers, limits) if numbers not in ([], [0]) else None


def _delays(content: bytes) -> Iterator[int]:
    """The milliseconds of each frame that is whole. Pillow tells them only as it decodes."""
    offset = 12
    while (end := offset + 8 + _little(content[offset + 4 : offset + 8])) <= len(content):
        if content[offset : offset + 4] == b"ANMF":
            yield _little(content[offset + 20 : offset + 23]) or _UNSET_DELAY
        offset = end + end % 2


def _little(octets: bytes) -> int:
    return int.from_bytes(octets, "little")
