"""Putting packets into a file at exact times, with sound."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av import Packet
from av.container import OutputContainer

from segcore.video.decode.container import ratio
from segcore.video.encode.level import with_level
from segcore.video.timing import Timing

OPUS_DELAY = Fraction(312, 48_000)
"""Seconds that the encoder puts before the sound, and a decoder takes off."""

_MILLISECOND, _MICROSECOND = Fraction(1, 1000), Fraction(1, 1_000_000)
_FINE = 120_000  # Divides the frames of 24, 25, 30, 50 and 60 Hz and their NTSC rates.
_TIMESCALES = (_FINE, 90_000, 76_800, 44_100, 48_000)  # The usual ones of cameras divide these.
_HEAD_BYTES = 1 << 16
_TIMESTAMP_SCALE = b"\x2a\xd7\xb1\x83"
_DURATION_TAG = re.compile(rb"(?<=DURATION\x44\x87.)[\d:.]+", re.DOTALL)


def time_unit(container: str, timing: Timing | None) -> Fraction:
    """The step of a file's timestamps, which is fine enough to hold the times exactly.

    FFmpeg's filters pair two videos by comparing times to the microsecond, so Matroska's usual
    milliseconds would put an output a frame off its source.
    """
    if timing is None:
        return Fraction(1, _FINE) if container in ("mp4", "mov") else _MICROSECOND

    def holds(steps: int) -> bool:
        counts = timing.times[:-1] * steps
        return bool(np.abs(counts - counts.round()).max() < 1.1e-6 * steps)

    if container not in ("mp4", "mov"):
        return _MILLISECOND if holds(1000) else _MICROSECOND
    if rate := timing.constant_rate:
        return Fraction(1, rate.numerator * math.ceil(10_000 / rate.numerator))
    # A frame's length must fit in 31 bits, which is 35 minutes in microseconds.
    finest = 1_000_000 if np.diff(timing.times).max() < 2000 else _FINE
    return Fraction(1, next(filter(holds, _TIMESCALES), finest))


def timestamps(timing: Timing, unit: Fraction) -> list[int]:
    """The timing's times as counts of `unit`."""
    rate = timing.constant_rate
    if rate is None or unit == _MILLISECOND:  # Rounded times pair with those that they came from.
        return [count(time, unit) for time in timing.times.tolist()]
    step = 1 / rate / unit
    numerator, denominator = step.as_integer_ratio()
    return [(2 * n * numerator + denominator) // (2 * denominator) for n in range(len(timing) + 1)]


def count(seconds: Fraction | float, unit: Fraction) -> int:
    # Halves round up, as in FFmpeg.
    return math.floor(seconds * unit.denominator / unit.numerator + 0.501)


class Muxer:
    """An open output. Its streams are added to `output` before the first packet."""

    def __init__(self, output: OutputContainer, unit: Fraction) -> None:
        self.output, self.unit = output, unit
        self.starts, self.sizes = array("d"), array("d")
        self.end = Fraction(0)
        self.matroska = self.output.format.name not in ("mp4", "mov")

    def add_video(self, packet: Packet[Any], begin: int, end: int) -> None:
        """Write a frame that is shown from one count of `unit` to another."""
        self.starts.append(float(begin * self.unit))
        self.sizes.append(packet.size)
        self.end = max(end, begin + 1) * self.unit
        packet.pts, packet.dts, packet.duration = begin, begin, max(1, end - begin)
        packet.time_base = _MILLISECOND if self.matroska else self.unit
        self.output.mux(packet)

    def add_sound(self, packet: Packet[Any]) -> None:
        if self.matroska:
            # The muxer adds Opus's delay in its own unit, and readers take it off in the file's.
            seconds = ratio(packet.time_base)
            start = (packet.pts or 0) * seconds + OPUS_DELAY
            begin = count(start, self.unit) - count(OPUS_DELAY, _MILLISECOND)
            length = count((packet.duration or 0) * seconds, self.unit)
            packet.pts, packet.dts, packet.duration = begin, begin, length
            packet.time_base = _MILLISECOND
        self.output.mux(packet)


@contextmanager
def muxer(path: Path, container: str, unit: Fraction) -> Iterator[Muxer]:
    """The file is whole after the block, and gone if that raises."""
    options = {"fflags": "+bitexact"}
    if container in ("mp4", "mov"):
        # The movie's own clock is fine too, because it times the start of a part or of the sound.
        options |= {"movflags": "+faststart+write_colr", "movie_timescale": str(unit.denominator)}
    else:
        options |= {"write_crc32": "0"}  # The header is changed afterwards.
    try:
        # An absolute path cannot be mistaken for a URL.
        with av.open(path.absolute(), "w", container, container_options=options) as output:
            writer = Muxer(output, unit)
            yield writer
            stream = output.streams.video[0]
            is_h264 = stream.codec_context.codec.canonical_name == "h264"
            blocks = math.ceil(stream.width / 16) * math.ceil(stream.height / 16)
        if writer.sizes:
            _finish_header(path, writer, blocks if is_h264 else 0)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _finish_header(path: Path, writer: Muxer, macroblocks: int) -> None:
    """Put in what FFmpeg's muxers have no option for. Nothing moves."""
    with path.open("r+b") as file:
        head = file.read(_HEAD_BYTES)
        if macroblocks:
            # The record opens with its version, and holds one sequence parameter set.
            found = re.search(rb"\x01(...)\xff\xe1..\x67\1", head, re.DOTALL)
            assert found is not None, "the muxer puts the codec's settings first"
            times = np.array([*writer.starts, float(writer.end)])
            record = with_level(found[0], times, np.array(writer.sizes), macroblocks)
            head = head.replace(found[0], record, 1)
        if writer.matroska and writer.unit != _MILLISECOND:
            # The muxer always counts in milliseconds, so it was given counts of the finer unit.
            old, new = (int(unit * 10**9).to_bytes(3) for unit in (_MILLISECOND, writer.unit))
            head = head.replace(_TIMESTAMP_SCALE + old, _TIMESTAMP_SCALE + new, 1)
            minutes, seconds = divmod(float(writer.end), 60)
            clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:012.9f}".encode()
            head = _DURATION_TAG.sub(lambda tag: clock.ljust(len(tag[0]), b"\0"), head)
        file.seek(0)
        file.write(head)
