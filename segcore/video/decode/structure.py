"""The few facts in a container's headers that FFmpeg reads but does not pass on."""

import re
import struct
from itertools import pairwise

from segcore.video.decode.container import Data

_SEGMENT = b"\x18\x53\x80\x67"
# The record's name in MP4 or its element in Matroska, its version, and then profile 5.
_DOLBY_VISION_5 = re.compile(rb"(dv[cvw]C|\x41\xed.)[\1\2].[\x0a\x0b]", re.DOTALL)
_MAX_HEADER_BYTES = 32 << 20


def stated_size(data: Data, container: str) -> int:
    """The bytes that the file says it has; 0 for a live recording, and formats that do not say."""
    head = data.read(0, 4096)
    if container == "matroska":
        start = head.find(_SEGMENT) + 4
        width = 9 - int.from_bytes(head[start : start + 1]).bit_length()
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(head[start : start + width]) & unknown
        return start + width + size if 0 < size < unknown else 0
    if container == "asf":
        start = int.from_bytes(head[16:24], "little")  # The packets follow the headers.
        size, count = struct.unpack("<16xQ16xQ", data.read(start, 48).ljust(48, b"\0"))
        return start + size if 0 < count < size < 2**63 else 0
    if container == "flv":
        (size,) = struct.unpack(">d", head.partition(b"\x08filesize\0")[2][:8].rjust(8, b"\0"))
        return int(0.99 * size) if 0 < size < 2**63 else 0  # Taggers leave it a little out of date.
    return 0


def apng_frames(data: Data) -> int:
    """The frames that an animated PNG says it has."""
    return int.from_bytes(data.read(0, 1 << 20).partition(b"acTL")[2][:4])


def is_dolby_vision_5(data: Data, container: str) -> bool:
    offset, size = _mp4_index(data) if container == "mov" else (0, 1 << 13)
    return bool(_DOLBY_VISION_5.search(data.read(offset, min(size, _MAX_HEADER_BYTES))))


def index_is_cut(data: Data) -> bool:
    """Whether an MP4 ends within its index, which may have lost it whole tracks."""
    return sum(_mp4_index(data)) > data.size


def _mp4_index(data: Data) -> tuple[int, int]:
    """The offset and size of the `moov` box, or zeros."""
    offset = 0
    while len(head := data.read(offset, 16)) == 16:
        size, name, large = struct.unpack(">I4sQ", head)
        size = large if size == 1 else size
        if name == b"moov":
            return offset, size
        if size < 8:
            break
        offset += size
    return 0, 0


def ogg_links(data: Data) -> list[Data]:
    """The recordings of a chained Ogg file. Any other file is its own only link."""
    starts, offset, opening = [0], 0, True
    while (head := data.read(offset, 27 + 255).ljust(27, b"\0"))[:4] == b"OggS":
        was_opening, opening = opening, bool(head[5] & 2)
        if opening and not was_opening:
            starts.append(offset)
        offset += 27 + head[26] + sum(head[27 : 27 + head[26]])
    return [data.part(start, end) for start, end in pairwise([*starts, data.size])]
