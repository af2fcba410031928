"""Breaks in a container's framing, which libav's demuxers step over without a word.

Each check reads only headers. What follows the end of the video, such as padding or a maker's
trailer, is no fault.
"""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from av.container import InputContainer
from av.video.stream import VideoStream

from segcore.video.decode.container import Data, format_name
from segcore.video.decode.decoder import hevc_is_cut
from segcore.video.metadata import Limits

_SHORT = "the file ends before the video does"
_BROKEN = "the file's structure is broken"
_PADDING = 4096

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_MATROSKA_LEAVES = {
    *(0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770),
    *(0x1254C367, 0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF, 0xEC, 0xBF),
}
_PACK = b"\0\0\1\xba"
_MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


@dataclass(frozen=True)
class Fault:
    offset: int
    """Packets that start at or after this byte cannot be trusted."""
    cause: str


def first_fault(
    data: Data, container: InputContainer, stream: VideoStream, limits: Limits
) -> Fault | None:
    match format_name(container):
        case "mov":
            return _mp4(data, stream)
        case "avi":
            return _avi(data, stream)
        case "mpegts":
            return _transport(data, stream.id)
        case "yuv4mpegpipe":
            return _y4m(data, next(container.demux(stream)).size)
        case "dv":
            return _dv(data, next(container.demux(stream)).size)
        case "hevc" if hevc_is_cut(container, stream, limits):
            return Fault(data.size, _SHORT)
        case "h264" | "hevc" | "mjpeg" | "jpeg_pipe":
            return Fault(data.size, _SHORT) if _unwritten(data) else None
        case name:
            return _CHECKS[name](data) if name in _CHECKS else None


def _walk(data: Data, offset: int, length: Callable[[int], int | None], end: int) -> Fault | None:
    """Follow chunks up to `end`. `length` gives a chunk's bytes, or None for a broken header."""
    while offset < min(end, data.size):
        step = length(offset)
        if not step:
            # A header that the end of the file cuts in two does not parse either.
            return Fault(offset, _SHORT if data.size - offset < 32 else _BROKEN)
        if offset + step > data.size:
            return Fault(offset, _SHORT)
        offset += step
    return _reaches(data, end)


def _walk_to_end(data: Data, offset: int, length: Callable[[int], int | None]) -> Fault | None:
    fault = _walk(data, offset, length, data.size)
    return None if fault and _is_padding(data, fault.offset) else fault


def _is_padding(data: Data, offset: int) -> bool:
    """Whether only a few zeros follow."""
    return data.size - offset <= _PADDING and not any(data.read(offset, _PADDING))


def _unwritten(data: Data) -> bool:
    """Whether the file ends in many zeros, as a download that broke off does."""
    return not any(data.read(max(0, data.size - _PADDING - 1), _PADDING + 1))


def _reaches(data: Data, end: int) -> Fault | None:
    return Fault(data.size, _SHORT) if end > data.size else None


def _big(octets: bytes) -> int:
    return int.from_bytes(octets, "big")


def _little(octets: bytes) -> int:
    return int.from_bytes(octets, "little")


def _mp4(data: Data, stream: VideoStream) -> Fault | None:
    lost = [entry.pos for entry in stream.index_entries if entry.pos + entry.size > data.size]
    if lost:
        return Fault(min(lost), _SHORT)
    return Fault(data.size, _SHORT) if index_is_cut(data) else None


def index_is_cut(data: Data) -> bool:
    """Whether an MP4 ends within its index or a fragment, which may have lost it whole tracks."""
    offset, fragmented = 0, False
    while len(head := data.read(offset, 16)) >= 8:
        size = _big(head[8:]) if _big(head[:4]) == 1 else _big(head[:4])
        fragmented |= head[4:8] == b"moof"
        if head[4:8] in (b"moov", b"moof") or (head[4:8] == b"mdat" and fragmented):
            if offset + size > data.size:
                return True
        elif size < 8:
            break
        offset += max(size, 8)
    return False


def _avi(data: Data, stream: VideoStream) -> Fault | None:
    for entry in stream.index_entries:
        if entry.pos < data.size - 2 and not data.read(entry.pos, 2).isdigit():
            return Fault(entry.pos, _BROKEN)  # A chunk's name starts with its stream's number.
    offset = end = 0
    while len(head := data.read(offset, 12)) == 12 and head[:4].isalnum():
        size = _little(head[4:8])
        if head[8:] == b"movi" and size < 2**32 - 1:
            end = offset + 8 + size - 1  # Some writers count a last byte of padding, some do not.
        offset += 12 if head[:4] == b"RIFF" else 8 + size + size % 2
    if end > data.size or not 0 < len(stream.index_entries) < stream.frames:
        return _reaches(data, end)

    def length(offset: int) -> int | None:
        head = data.read(offset, 8)
        if head[:4] in (b"RIFF", b"LIST"):
            return 12
        size = _little(head[4:])
        return 8 + size + size % 2 if head[:4].isalnum() else None

    # The index is lost or was never written, so follow the chunks that it does not cover.
    last = stream.index_entries[len(stream.index_entries) - 1].pos
    return _walk(data, last, length, end) if end else _walk_to_end(data, last, length)


def _ebml(data: Data, offset: int) -> tuple[int, int, int | None]:
    """An element's id, the bytes of its header, and those of its content if they are stated."""
    head = data.read(offset, 20).ljust(20, b"\0")
    id_bytes = 9 - head[0].bit_length()
    size_bytes = 9 - head[id_bytes].bit_length()
    unknown = (1 << 7 * size_bytes) - 1
    size = _big(head[id_bytes : id_bytes + size_bytes]) & unknown
    name = _big(head[:id_bytes]) if size_bytes <= 8 else 0
    return name, id_bytes + size_bytes, None if size == unknown else size


def matroska_span(data: Data) -> tuple[int, int | None]:
    """The offsets at which the content starts and is said to end. A live recording has no end."""
    start = max(0, data.read(0, 4096).find(_SEGMENT.to_bytes(4, "big")))
    _, header, size = _ebml(data, start)
    return start, start + header + size if size else None


def _matroska(data: Data) -> Fault | None:
    promised = 0

    def length(offset: int) -> int | None:
        nonlocal promised
        name, header, size = _ebml(data, offset)
        if name in (_SEGMENT, _CLUSTER):
            promised = offset + header + (size or 0)
            return header
        return header + size if name in _MATROSKA_LEAVES and size is not None else None

    start, end = matroska_span(data)
    if end is not None:
        return _walk(data, start, length, end)
    fault = _walk_to_end(data, start, length)
    if fault and data.size - fault.offset <= 8:
        fault = None  # Browsers end a whole recording with the first bytes of one more header.
    return fault or _reaches(data, promised)


def _flv(data: Data) -> Fault | None:
    def length(offset: int) -> int | None:
        head = data.read(offset, 11)
        return 11 + _big(head[1:4]) + 4 if head[0] & 0x1F in (8, 9, 18) else None

    head = data.read(0, 4096)
    stated = head.partition(b"\x08filesize\0")[2][:8].rjust(8, b"\0")
    if struct.unpack(">d", stated)[0] > 1.01 * data.size:  # Taggers leave it a little out of date.
        return Fault(data.size, _SHORT)
    return _walk_to_end(data, _big(head[5:9]) + 4, length)


def _ogg_page(data: Data, offset: int) -> tuple[bytes, int]:
    """A page's header, and the bytes of the whole page."""
    head = data.read(offset, 27 + 255).ljust(27, b"\0")
    return head, 27 + head[26] + sum(head[27 : 27 + head[26]])


def ogg_links(data: Data) -> list[Data]:
    """The recordings of a chained Ogg file. Any other file is its own only link."""
    starts, offset, opening = [0], 0, True
    while (page := _ogg_page(data, offset))[0][:4] == b"OggS":
        was_opening, opening = opening, bool(page[0][5] & 2)
        if opening and not was_opening:
            starts.append(offset)
        offset += page[1]
    return [data.part(start, end) for start, end in pairwise([*starts, data.size])]


def _ogg(data: Data) -> Fault | None:
    ended = False

    def length(offset: int) -> int | None:
        nonlocal ended
        head, size = _ogg_page(data, offset)
        if head[:4] != b"OggS":
            return (
                data.size - offset if ended and b"OggS" not in data.read(offset, 1 << 17) else None
            )
        if offset + size > data.size:
            return size
        page = head[:22] + bytes(4) + data.read(offset + 26, size - 26)
        # Ogg's checksum is zlib's with the bits mirrored and without its two inversions.
        mirrored = zlib.crc32(page.translate(_MIRRORED_BYTES), 0xFFFFFFFF) ^ 0xFFFFFFFF
        ended = bool(head[5] & 4)
        return size if mirrored == _big(head[22:26].translate(_MIRRORED_BYTES)) else None

    return _walk_to_end(data, 0, length) or (None if ended else Fault(data.size, _SHORT))


def _asf(data: Data) -> Fault | None:
    start = _little(data.read(16, 8))  # The object of packets follows that of headers.
    head = data.read(start, 51)
    size, count = _little(head[16:24]), _little(head[40:48])
    if not 0 < count < size < 2**63:
        return None  # A live recording states neither.
    step, uneven = divmod(size - 50, count)
    if uneven or head[50:] != b"\x82":
        return _reaches(data, start + size)
    # Packets are of one size, and all open with the same error-correction flags.
    return _walk(
        data, start + 50, lambda at: step if data.read(at, 1) == b"\x82" else None, start + size
    )


def _mxf(data: Data) -> Fault | None:
    def header(offset: int) -> tuple[int, int]:
        """The bytes of a key with its length, and of the value."""
        head = data.read(offset + 16, 9).ljust(9, b"\0")
        extra = head[0] & 0x7F if head[0] & 0x80 else 0
        return 17 + extra, _big(head[1 : 1 + extra]) if extra else head[0]

    def length(offset: int) -> int | None:
        return sum(header(offset)) if data.read(offset, 4) == key else None

    key = b"\x06\x0e\x2b\x34"
    start = max(0, data.read(0, 1 << 16).find(key))
    footer = _big(data.read(start + header(start)[0] + 24, 8))
    return (
        _walk(data, start, length, start + footer) if footer else _walk_to_end(data, start, length)
    )


def _transport(data: Data, video_id: int) -> Fault | None:
    """Every packet has a sync byte, and those of the video count up without a gap."""
    head = data.read(0, 8192)
    # Packets have 188 bytes; camcorders put 4 more before each, and broadcasters 16 after.
    grids = ((start, step) for start in range(4096) for step in (188, 192, 204))
    start, step = next(
        (grid for grid in grids if set(head[grid[0] :: grid[1]][:4]) == {0x47}), (0, 0)
    )
    if not step:
        return None
    last_count, tables_since = None, False
    for begin in range(start, data.size, 4096 * step):
        block = data.read(begin, 4096 * step)
        headers = zip(*(block[byte::step] for byte in range(6)), strict=False)
        for number, (sync, high, low, control, extra, flags) in enumerate(headers):
            offset, stream_id = begin + number * step, (high & 0x1F) << 8 | low
            if sync != 0x47:
                return None if _is_padding(data, offset) else Fault(offset, _BROKEN)
            tables_since |= stream_id == 0
            if stream_id != video_id or not control & 0x10:
                continue
            count = control & 0x0F
            flags *= bool(control & 0x20 and extra)
            # A second recording opens with its tables and a key frame, or announces the break.
            opens = tables_since and high & 0x40 and (flags & 0x40 or count <= 1)
            joined = opens or flags & 0x80
            if last_count is not None and (count - last_count) % 16 > 1 and not joined:
                return Fault(offset, "packets are missing")
            last_count, tables_since = count, False
    whole = data.size - (data.size - start) % step
    cut = 0 < data.size - whole < 188 and not _is_padding(data, whole)
    return Fault(data.size, _SHORT) if cut else None


def _program(data: Data) -> Fault | None:
    """MPEG-PS: packs and packets, each opening with a start code."""

    def length(offset: int) -> int | None:
        head = data.read(offset, 14).ljust(14, b"\0")
        if head[:3] != b"\0\0\1" or head[3] < 0xB9:
            between, found, _ = data.read(offset, 1 << 16).partition(_PACK)
            if not found and offset + len(between) == data.size:
                return len(between)  # A trailer.
            if between.strip(b"\0\1"):
                return None
            # Video CDs have zeros between packs. The next start code may straddle this read's end.
            return len(between) if found else len(between) - 3
        if head[:4] == _PACK:
            return 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12
        return 4 if head[3] == 0xB9 else 6 + _big(head[4:6])

    # Discs and security cameras wrap the stream in framing of their own.
    return _walk_to_end(data, 0, length) if data.read(0, 4) == _PACK else None


def _gif(data: Data) -> Fault | None:
    def palette(flags: bytes) -> int:
        return 6 << (_big(flags) & 7) if _big(flags) & 0x80 else 0

    def length(offset: int) -> int | None:
        head = data.read(offset, 10)
        if head[:1] == b";":  # The end, unless further frames show it to be a stray byte.
            return None if b"\0!\xf9\4" in data.read(offset, 1 << 20) else data.size - offset
        if head[:1] not in (b"!", b","):
            return None
        end = offset + (2 if head[:1] == b"!" else 11 + palette(head[9:]))
        while run := _big(data.read(end, 1)):
            end += 1 + run
        return end + 1 - offset

    return _walk_to_end(data, 13 + palette(data.read(10, 1)), length)


def _apng(data: Data) -> Fault | None:
    def length(offset: int) -> int | None:
        head = data.read(offset, 8)
        if head[4:] == b"IEND":
            return data.size - offset
        return 12 + _big(head[:4]) if head[4:].isalpha() else None

    return _walk_to_end(data, 8, length)


def _ivf(data: Data) -> Fault | None:
    def length(offset: int) -> int | None:
        head = data.read(offset, 12)
        return 12 + _little(head[:4]) if any(head) else None

    return _walk_to_end(data, 32, length)


def _dv(data: Data, frame_bytes: int) -> Fault | None:
    return _walk_to_end(data, 0, lambda at: frame_bytes if any(data.read(at, 4)) else None)


def _y4m(data: Data, frame_bytes: int) -> Fault | None:
    def length(offset: int) -> int | None:
        line, found, _ = data.read(offset, 96).partition(b"\n")
        return len(line) + 1 + frame_bytes if found and line.startswith(b"FRAME") else None

    return _walk_to_end(data, data.read(0, 256).find(b"\n") + 1, length)


_CHECKS: dict[str, Callable[[Data], Fault | None]] = {
    "matroska": _matroska,
    "mpeg": _program,
    "flv": _flv,
    "ogg": _ogg,
    "asf": _asf,
    "mxf": _mxf,
    "gif": _gif,
    "apng": _apng,
    "ivf": _ivf,
}
