"""Breaks in a container's framing, which libav's demuxers step over without a word."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from av.container import InputContainer
from av.video.stream import VideoStream

from segcore.video.container import Data, format_name

_SHORT = "the file ends before the video does"
_BROKEN = "the file's structure is broken"


@dataclass(frozen=True)
class Fault:
    offset: int
    """Packets that start at or after this byte cannot be trusted."""
    cause: str


def first_fault(data: Data, container: InputContainer, stream: VideoStream) -> Fault | None:
    """Follow the chain of sizes through the file, reading only the headers."""
    name = format_name(container)
    if name == "mov":
        lost = [entry.pos for entry in stream.index_entries if entry.pos + entry.size > data.size]
        return Fault(min(lost), _SHORT) if lost else None
    return _CHECKS[name](data) if name in _CHECKS else None


_CHECKS: dict[str, Callable[[Data], Fault | None]] = {}
