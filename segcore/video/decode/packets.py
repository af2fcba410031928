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

from segcore.video.decode.container import format_name, ratio
from segcore.video.decode.decoder import DEMUX_ERRORS, can_begin, is_blank
from segcore.video.decode.timeline import Splices, Tick
from segcore.video.metadata import Limits

REORDER = 32
"""More packets than any codec holds back."""

BROADCAST = {"mpegts", "mpeg"}
"""Formats that can be joined end to end, so that their timestamps may jump."""

_NUMBERS = ("pts", "dts", "duration", "pos", "size", "skipped")
_FLAGS = ("key", "hidden", "corrupt", "blank", "reconfigures")
_HEADER = np.dtype([(name, np.float64) for name in _NUMBERS + _FLAGS])


@dataclass(frozen=True)
class Packets:
    """From the first key frame on: nothing before that can be shown."""

    headers: NDArray[Any]
    """A row for each packet. NaN stands for a number that the file does not give.

    `pts`, `dts` and `duration` are in the stream's unit. `skipped` counts the bytes before the
    packet that belong to no stream. A `hidden` packet shows no frame, and a `blank` one is zeros.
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
    stream: VideoStream, period: float, until: float, limits: Limits, tick: Tick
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
    return Packets(headers, early, beyond <= 2 * REORDER, (container.size or 0) - reach, failed)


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
        is_blank(packet),
        packet.has_sidedata("new_extradata"),
    )
