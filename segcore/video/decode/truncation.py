"""Whether a file is shorter than it says it is. One that states no length may stop anywhere."""

from __future__ import annotations

from av.video.stream import VideoStream

from segcore.video.decode.container import Data, is_whole_avi
from segcore.video.decode.header import UNKNOWN_LENGTH, Header
from segcore.video.decode.packets import Packets
from segcore.video.decode.structure import apng_frames, index_is_cut, stated_size

_SHORT = "the file ends before the video does"
_TRAILER_BYTES = 4096  # Padding, a closing boundary or a maker's note may follow the last frame.


def cut_short(
    data: Data, stream: VideoStream, packets: Packets, header: Header, seconds: float
) -> str | None:
    """Why the frames, which last `seconds`, end early; None if they do not."""
    if not packets.whole:
        return None
    if _ends_early(data, stream, packets, header, seconds):
        return _SHORT
    if packets.headers["blank"][-2:].all():
        return "the rest of the file was never written"
    if packets.failed and packets.unread > max(_TRAILER_BYTES, 2 * packets.headers["size"].max()):
        return "the file cannot be read past this point"
    return None


def _ends_early(
    data: Data, stream: VideoStream, packets: Packets, header: Header, seconds: float
) -> bool:
    headers, traits = packets.headers, header.traits
    missing = (header.info.duration or 0) - seconds
    few_frames = 3 * traits.period
    match traits.container:
        case "mov" if len(stream.index_entries) > stream.frames:
            # A fragment's list may outrun a recording that was stopped; only the whole's counts.
            listed = stream.index_entries[len(stream.index_entries) - 1].timestamp
            listed -= stream.index_entries[0].timestamp
            return (header.info.duration or 0) - listed * traits.unit > max(1, few_frames)
        case "mov":
            lost = any(entry.pos + entry.size > data.size for entry in stream.index_entries)
            return lost or index_is_cut(data)
        case "avi":
            # Empty chunks, which repeat a frame, count in its length but give no packet.
            short = headers["dts"][-1] - headers["corrupt"][-1] + 1 < stream.frames < UNKNOWN_LENGTH
            return bool(short and not (is_whole_avi(data) and any(data.read(data.size - 64, 64))))
        case "ivf":  # Some writers count frames, and some the units of time.
            reached = max(len(headers), round(seconds / traits.unit))
            return bool(reached - headers["corrupt"][-1] < stream.frames < 2**32 - 1)
        case "apng":
            return bool(len(headers) < apng_frames(data) or headers["corrupt"][-1])
        case "matroska" | "flv" | "asf":
            stated = stated_size(data, traits.container)
            if stated > data.size:  # Losing only the index at the end of the file harms nothing.
                return not header.info.duration or missing > traits.period / 2 or _has_gap(packets)
            unwritten = not any(data.read(max(0, stated - 256), 256))
            return bool(stated) and unwritten and missing > few_frames
        case "mxf":
            return missing > traits.period / 2
    return False


def _has_gap(packets: Packets) -> bool:
    """Whether B-frames are missing from before the last frame."""
    last = sorted(packets.headers["pts"][-8:])
    return len(last) > 2 and bool(last[-1] - last[-2] > 1.5 * (last[1] - last[0]))
