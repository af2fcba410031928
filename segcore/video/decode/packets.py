"""The headers of a video stream's packets, read in one pass without decoding."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from av import Packet
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from segcore.video.decode.container import Data, format_name, ratio
from segcore.video.decode.decoder import DEMUX_ERRORS, NEVER_BLANK, can_begin, demuxed, is_blank
from segcore.video.decode.timeline import Splices, Tick
from segcore.video.metadata import Limits

REORDER = 32
"""More packets than any codec holds back."""

BROADCAST = {"mpegts", "mpeg"}
"""Formats that can be joined end to end, so that their timestamps may jump."""

_NUMBERS = ("pts", "dts", "duration", "pos", "size", "skipped")
_FLAGS = ("key", "hidden", "corrupt", "zeros", "blank", "reconfigures")
_HEADER = np.dtype([(name, np.float64) for name in _NUMBERS + _FLAGS])


@dataclass(frozen=True)
class Packets:
    """From the first key frame on: nothing before that can be shown."""

    headers: NDArray[Any]
    """A row for each packet. NaN stands for a number that the file does not give.

    `pts`, `dts` and `duration` are in the stream's unit. `skipped` counts the bytes before the
    packet that belong to no stream. A `hidden` packet shows no frame. One may open with `zeros`,
    and is `blank` if that can only be damage.
    """
    early: int
    """The packets before the first key frame."""
    whole: bool
    """Reading went on to the end of the file, or as far as it can be read."""
    unread: int
    """The bytes after the last packet of any stream."""
    failed: bool
    """The demuxer gave up with an error."""


def read_packets(
    stream: VideoStream, data: Data, period: float, until: float, limits: Limits, tick: Tick
) -> Packets:
    """Read to a little over `until` seconds. `period` is a frame's nominal length."""
    container = cast(InputContainer, stream.container)
    unit, codec = float(ratio(stream.time_base)), stream.codec_context.name
    rows = array("d")
    splices = None
    count = early = reach = skipped = beyond = 0
    expected, failed = 0.0, False
    try:
        for packet in cast("Iterator[Packet[VideoStream]]", container.demux()):
            if not packet.size:
                continue
            if packet.pos is not None:
                skipped = max(skipped, packet.pos - reach)
            reach = max(reach, packet.pos or 0) + packet.size
            if packet.stream_index != stream.index:
                continue
            if count or can_begin(packet) or is_blank(packet):
                rows.extend(_header(packet, codec, skipped if count else 0))
                count += 1
                if packet.dts is not None and not packet.is_discard:
                    offset = expected - packet.dts * unit
                    splices = splices or Splices(offset, format_name(container) in BROADCAST)
                    expected = splices.place(packet.dts * unit, expected)
                    beyond += expected > until
                    expected += period
                if beyond > 2 * REORDER:
                    break
            else:
                early += not packet.is_discard
            skipped = 0
            if count % 256 == 0:
                limits.check_length(None, count // 2)  # A packet may hold one field of a frame.
                tick()
    except DEMUX_ERRORS:
        failed = True
    headers = np.frombuffer(rows, _HEADER)
    if format_name(container) == "avi":  # Whatever the codec, a chunk has a header of its own.
        for place in np.flatnonzero(headers["zeros"] > headers["blank"]):
            headers["blank"][place] = not any(data.read(int(headers["pos"][place]) - 8, 8))
    return Packets(headers, early, beyond <= 2 * REORDER, (container.size or 0) - reach, failed)


def listed_packets(stream: VideoStream, data: Data, period: float) -> Packets | None:
    """From an MP4's own index, if that tells all: for ProRes and the like, whose files are huge."""
    listed = format_name(cast(InputContainer, stream.container)) == "mov"
    if not (listed and 0 < len(stream.index_entries) <= stream.frames):
        return None
    entries = [entry for entry in stream.index_entries if entry.pos + entry.size <= data.size]
    first = next(demuxed(stream), None)
    if not (first and entries and first.pts == entries[0].timestamp):
        return None
    entries = [entry for entry in entries if entry.size]
    headers = np.zeros(len(entries), _HEADER)
    rows = np.array([(e.timestamp, e.pos, e.size, e.is_discard) for e in entries])
    headers["pts"], headers["pos"], headers["size"], headers["hidden"] = rows.T
    headers["dts"], headers["key"] = headers["pts"], True
    headers["duration"] = period / float(ratio(stream.time_base))
    if stream.codec_context.name in NEVER_BLANK:
        for place in range(len(entries) - 1, -1, -1):
            if any(data.read(entries[place].pos, 64)):
                break
            headers["blank"][place] = True
    return Packets(headers, early=0, whole=True, unread=0, failed=False)


def _header(packet: Packet[VideoStream], codec: str, skipped: int) -> tuple[float, ...]:
    content = memoryview(packet)
    stated = (packet.pts, packet.dts, packet.duration, packet.pos)
    return (
        *(math.nan if number is None else number for number in stated),
        packet.size,
        skipped,
        can_begin(packet),
        # VP8 sends a frame that is only referred to in a packet of its own.
        packet.is_discard or (codec == "vp8" and not content[0] & 0x10 and any(content[:16])),
        packet.is_corrupt,
        not any(content[:64]),
        is_blank(packet),
        packet.has_sidedata("new_extradata"),
    )
