"""The video stream of a container, as stamped pictures."""

from __future__ import annotations

import heapq
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import chain, dropwhile, islice, pairwise, tee

import av
from av import Packet, VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from segcore.video.decode.container import (
    Data,
    format_name,
    is_audible,
    main_stream,
    open_container,
    ratio,
)
from segcore.video.decode.decoder import decode, deinterlace, packets, stream_decoder
from segcore.video.decode.picture import Orientation, Picture
from segcore.video.decode.structure import first_fault, index_is_cut
from segcore.video.decode.timeline import DEFAULT_RATE, Damage, Splices, Stamp, damaged
from segcore.video.metadata import Limits, VideoInfo

# Formats that can be joined end to end, so that their timestamps may jump.
_BROADCAST = {"mpegts", "mpeg"}
# Where one packet is one frame with its own timestamp, frames can be counted without decoding.
_COUNTABLE_FORMATS = {"mov", "matroska", "mpegts", "flv", "mxf"}
_COUNTABLE_CODECS = {"h264", "hevc", "vp9", "av1", "mpeg2video", "prores", "dnxhd", "mjpeg", "ffv1"}
_REORDER = 32  # More packets than any codec holds back.
_GLANCE = 12  # Frames among which a stream that has B-frames shows one.
SMALL_BYTES = 64 << 20
_AVI_UNKNOWN_LENGTH = 1 << 30  # What FFmpeg states when it writes to a pipe.
_CLOCK = re.compile(r"(\d{1,6}):(\d\d):(\d\d(?:\.\d{1,9})?)")


class StreamReader:
    """Each read opens the container afresh, so that reads do not disturb one another."""

    def __init__(self, data: Data, limits: Limits, threads: int) -> None:
        self._data = data
        self._limits = limits
        self._threads = threads
        with open_container(data, limits) as container:
            if not container.streams.video and index_is_cut(data):
                raise damaged(Fraction(0), "the file ends within its index")
            stream = main_stream(container, data)
            limits.check_size(stream.codec_context.width, stream.codec_context.height)
            self._index = stream.index
            self._format = format_name(container)
            self._unit = ratio(stream.time_base)
            self._period = 1 / _nominal_rate(stream)
            self.small = data.size <= SMALL_BYTES
            """Its packets can be counted within a second."""
            self.broadcast = self._format in _BROADCAST
            try:
                to_decode, to_compare, to_order = tee(packets(container, stream), 3)
                delay = stream.codec_context.reorder_depth
                frames = decode(stream_decoder(stream, limits, 1), to_decode, limits)
                if (first := next(frames, None)) is None:
                    raise Damage("it holds no frame that can be decoded")
            except Damage as damage:
                raise damaged(Fraction(0), str(damage)) from damage
            self._stuck = _is_stuck(_first_times(to_compare, _REORDER))
            # AVI and WMV store no display times, nor does a file that was copied from them or from
            # a raw stream. Its times rise from packet to packet, and B-frames come out shuffled.
            shuffled = self._format in ("avi", "asf") or (
                delay
                and first.pts is not None
                and _rise(_first_times(to_order, _REORDER))
                and not _rise(_first_times(chain([first], frames), _GLANCE))
            )
            self._delay = delay if shuffled else 0
            self._orientation = Orientation.of(first)
            self.origin = self._time(first) or Fraction(0)
            """The first frame's time on the file's clock, which its sound shares."""
            self.info = self._describe(container, stream, first)
        # A palette, or the canvas of an animation, comes from packets that a seek would pass over.
        cumulative = first.format.has_palette or self._format in ("gif", "apng")
        self._seekable = not (self.broadcast or self._stuck or cumulative)
        self._countable = (
            self._format in _COUNTABLE_FORMATS
            and self.info.codec in _COUNTABLE_CODECS
            and not (self.info.codec == "h264" and self.info.interlaced)  # A packet may be a field.
            and not (self._stuck or self._delay)
        )

    def stamps(self, entry: int | None = None) -> Generator[Stamp]:
        """Decode from the start, or from an `entry` of the outline."""
        with self.open() as (container, stream):
            source = packets(container, stream)
            if entry is None:
                yield from self._decode(stream, source)
                return
            source = dropwhile(lambda packet: packet.pts != entry, source)
            begin = entry * self._unit
            # An open GOP's leading frames come after its key frame in the file.
            for stamp in self._decode(stream, source):
                if stamp.time is None or stamp.time >= begin:
                    yield stamp

    def outline(self) -> Generator[Stamp]:
        """What `stamps` would give, without pictures, for as far as packets tell it for certain."""
        if not self._countable:
            return
        waiting: list[tuple[int, int, bool]] = []
        first = round(self.origin / self._unit)
        with self.open() as (container, stream):
            done = first - 1
            for packet in packets(container, stream):
                pts = packet.pts
                if pts is None or packet.has_sidedata("new_extradata"):
                    return
                if packet.is_discard or (pts < first and done < first):
                    continue
                if pts <= done or any(pts == other[0] for other in waiting):
                    return
                heapq.heappush(waiting, (pts, packet.duration or 0, packet.is_keyframe))
                if len(waiting) > _REORDER:
                    done = waiting[0][0]
                    yield self._sketch(*heapq.heappop(waiting))
        for entry in sorted(waiting):
            yield self._sketch(*entry)

    def near(self, time: Fraction) -> Generator[Stamp]:
        """Decode from the key frame that the container's index gives for `time`, if it has one."""
        if not self._seekable:
            return
        with self.open() as (container, stream):
            # An interlaced frame needs the one before it.
            target = self.origin + time + (-2 * self._period if self.info.interlaced else 0)
            try:
                container.seek(round(target / self._unit), stream=stream)
            except av.FFmpegError:
                return
            yield from self._decode(stream, packets(container, stream))

    def splice_offsets(self) -> Generator[Fraction]:
        """What is added to the file's clock after each splice, to give the video's timeline."""
        splices = Splices(-self.origin, self.broadcast)
        offset = splices.offset
        for _ in self._timed_packets(splices):
            if splices.offset != offset:
                yield (offset := splices.offset)

    def count(self) -> tuple[int, Fraction]:
        """Frames and seconds by the packets, for a file that states neither."""
        return self._survey(self._data.size)

    def fault(self) -> tuple[Fraction, str] | None:
        """The time and cause of the first break in the file's structure."""
        with self.open() as (container, stream):
            fault = first_fault(self._data, container, stream, self._limits)
        if fault is None:
            return None
        return self._survey(fault.offset)[1], fault.cause

    def _survey(self, size: int) -> tuple[int, Fraction]:
        """The frames and seconds that the file's first `size` bytes hold."""
        frames, end = 0, Fraction(0)
        with closing(self._timed_packets(Splices(-self.origin, self.broadcast))) as timed:
            for packet, time in timed:
                if (packet.pos or 0) >= size:
                    break
                if packet.pts is not None and packet.dts is not None and not self._delay:
                    time += (packet.pts - packet.dts) * self._unit
                frames, end = frames + (not packet.is_discard), max(end, time + self._period)
        return frames, end

    def _timed_packets(self, splices: Splices) -> Generator[tuple[Packet[VideoStream], Fraction]]:
        """Each packet with the time at which it is decoded."""
        expected = Fraction(0)
        # Reading will report any damage, if it gets that far.
        with self.open() as (container, stream), suppress(Damage):
            for packet in packets(container, stream):
                time = expected
                if packet.dts is not None and not self._stuck:
                    time = splices.place(packet.dts * self._unit, expected)
                expected = time + self._length(packet.duration or 0)
                yield packet, time

    @contextmanager
    def open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        with open_container(self._data, self._limits) as container:
            yield container, next(s for s in container.streams.video if s.index == self._index)

    def _decode(
        self, stream: VideoStream, source: Iterable[Packet[VideoStream]]
    ) -> Iterator[Stamp]:
        decoder = stream_decoder(stream, self._limits, self._threads)
        following = None
        for frame in deinterlace(decode(decoder, source, self._limits)):
            time, length = self._time(frame), self._length(frame.duration)
            if self._delay:  # No packet brings out the last frames.
                time = following if time is None else time
                following = None if time is None else time + length
            yield Stamp(time, length, Picture(frame, self._orientation))

    def _sketch(self, pts: int, duration: int, key: bool) -> Stamp:
        return Stamp(pts * self._unit, self._length(duration), entry=pts if key else None)

    def _time(self, frame: VideoFrame) -> Fraction | None:
        if self._stuck:
            return None
        if self._delay:
            # The packet that brought a frame out of the decoder has the right time, but late.
            if frame.dts is None:
                return None
            return frame.dts * self._unit - self._delay * self._period
        return None if frame.pts is None else frame.pts * self._unit

    def _length(self, duration: int) -> Fraction:
        # AVI's unit can be half a frame, and a stuck clock's means nothing.
        if duration <= 0 or self._stuck or self._format == "avi":
            return self._period
        return duration * self._unit

    def _describe(
        self, container: InputContainer, stream: VideoStream, first: VideoFrame
    ) -> VideoInfo:
        aspect = ratio(stream.sample_aspect_ratio)
        stretched = max(1, round(first.width * aspect)) if aspect > 0 else first.width
        width, height = self._orientation.turn((stretched, first.height))
        duration = None if self._stuck else self._stated_duration(container, stream)
        frames = round(duration / self._period) if duration else None
        if self._format == "mov" and 0 < len(stream.index_entries) <= stream.frames:
            frames = sum(not entry.is_discard for entry in stream.index_entries)
        elif self._format in ("gif", "apng") and stream.frames:
            frames = stream.frames
        picture = Picture(first, self._orientation)
        return VideoInfo(
            width=width,
            height=height,
            duration=float(duration) if duration else None,
            frames=frames or None,
            frame_rate=float(1 / self._period),
            codec=stream.codec_context.codec.canonical_name,
            container=self._format,
            has_audio=any(map(is_audible, container.streams.audio)),
            has_alpha=picture.has_alpha,
            hdr=picture.hdr,
            interlaced=first.interlaced_frame,
        )

    def _stated_duration(self, container: InputContainer, stream: VideoStream) -> Fraction | None:
        if self._format in ("mpegvideo", "ivf") or stream.frames == _AVI_UNKNOWN_LENGTH:
            return None  # libav guesses these from the bit rate, or from a field of no fixed unit.
        if self.broadcast and self.small:
            return None  # The last timestamp misleads if the clock jumps; counting is better.
        if stream.duration and stream.duration > 0:
            end = stream.duration * self._unit
        elif clock := _CLOCK.fullmatch(stream.metadata.get("DURATION", "")):
            end = int(clock[1]) * 3600 + int(clock[2]) * 60 + Fraction(clock[3])
        else:
            end = Fraction(container.duration or 0, av.time_base)
        if end > self.origin and self._format in ("matroska", "asf", "nut"):
            end -= self.origin  # These give the time at which a track or the file ends.
        return end if end > 0 else None


def _nominal_rate(stream: VideoStream) -> Fraction:
    # A rate of 1,000 or more is the unit of the timestamps, standing in for an unknown rate.
    rates = [ratio(stream.average_rate), ratio(stream.guessed_rate)]
    if format_name(stream.container) in ("avi", "h264", "hevc"):  # type: ignore[arg-type]
        rates.reverse()  # Their average is the unit of time, or a default.
    return next((rate for rate in rates if 0 < rate < 1000), DEFAULT_RATE)


def _first_times(source: Iterable[Packet[VideoStream] | VideoFrame], count: int) -> Iterator[int]:
    """The timestamps among the first packets or frames."""
    with suppress(Damage):  # Reading will report it, with its time.
        yield from (item.pts for item in islice(source, count) if item.pts is not None)


def _is_stuck(times: Iterator[int]) -> bool:
    """Whether they are all the same, as from a writer that never set them."""
    steps = (later - earlier for earlier, later in pairwise(times))
    return next(steps, None) == 0 and not any(steps)


def _rise(times: Iterable[int]) -> bool:
    return all(earlier <= later for earlier, later in pairwise(times))
