"""The video stream of a container: its timeline, and its pictures from any frame on."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from typing import Any

import av
import numpy as np
from av import Packet, VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from segcore._util.arrays import Longs
from segcore.video.decode import survey
from segcore.video.decode.container import Data, format_name, main_stream, open_container, ratio
from segcore.video.decode.decoder import Decoder, Numbered, deinterlace, demuxed, from_the_start
from segcore.video.decode.header import IMAGE_STREAMS, SMALL_BYTES, Header, read_header
from segcore.video.decode.packets import BROADCAST, REORDER, Packets, listed_packets, read_packets
from segcore.video.decode.picture import Orientation, Picture
from segcore.video.decode.structure import index_is_cut
from segcore.video.decode.timeline import LOST, SLACK, Splices, Tick, Timeline, damaged
from segcore.video.decode.truncation import cut_short
from segcore.video.metadata import Limits, VideoInfo

# These have no index, and their demuxers find the next packet from any byte.
_BY_BYTES = BROADCAST | {"h264", "hevc", "vvc", "mpegvideo", "m4v", "vc1", "h263", "dnxhd", "mjpeg"}
# These may stop within a frame, with nothing but the decoder to say so.
_UNFRAMED = _BY_BYTES | IMAGE_STREAMS
_FEW_ENTRIES = 16
_HASTY = {"skip_loop_filter": "all"}


class StreamReader:
    """Each read opens the container afresh, so that reads do not disturb one another."""

    def __init__(
        self, data: Data, limits: Limits, threads: int = 1, fps: Fraction | None = None
    ) -> None:
        self._data, self._limits, self._threads, self._fps = data, limits, threads, fps
        self.small = data.size <= SMALL_BYTES

    @cached_property
    def header(self) -> Header:
        with self.open() as (container, stream):
            self._limits.check_size(stream.codec_context.width, stream.codec_context.height)
            return read_header(self._data, container, stream, self._limits, self._fps)

    @property
    def info(self) -> VideoInfo:
        return self.header.info

    @contextmanager
    def open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        with open_container(self._data, self._limits) as container:
            if not container.streams.video and index_is_cut(self._data):
                raise damaged(0, "the file ends within its index")
            yield container, main_stream(container, self._data)

    def count(self) -> tuple[int, float]:
        """Frames and seconds by the packets alone, for a file that states neither."""
        headers, traits = self._packets(math.inf, lambda: None).headers, self.header.traits
        order = survey.stated_order(headers, traits)
        return len(order), float(survey.frame_times(headers, order, traits)[-1])

    def timeline(self, until: float, tick: Tick) -> Timeline:
        """The frames up to at least `until` seconds. Decodes only if the packets leave doubt."""
        packets, traits = self._packets(until, tick), self.header.traits
        headers = packets.headers
        known = survey.order_is_known(headers, traits)
        order = survey.stated_order(headers, traits) if known else self._shown(packets, tick)
        if known and packets.whole and (traits.container in _UNFRAMED or headers["corrupt"][-1]):
            order = self._without_unfinished(packets, order, tick)
        times = survey.frame_times(headers, order, traits)
        order, times, warnings = survey.with_lost(headers, order, times, traits)
        if packets.early:
            warnings.append(
                f"The file starts between key frames. Its first {packets.early} frames cannot be "
                "decoded, and are left out as in a player."
            )
        with self.open() as (_, stream):
            cause = cut_short(self._data, stream, packets, self.header, float(times[-1]))
        if cause:  # Only whole frames count towards the time at which the damage begins.
            intact = np.flatnonzero(headers["blank"] + headers["corrupt"] == 0).max(initial=0)
            kept = int(np.argmax(np.append(order, intact + 1) > intact))
            order, times = order[:kept], times[: kept + 1]
        orientation, blank = self.header.orientation, headers["blank"][order] > 0
        return Timeline(
            times=times,
            packets=np.where(blank & ~blank.all(), LOST, order),
            entries=self._reachable(survey.entries(headers, order, traits)),
            orientation=[orientation.transpose, orientation.flip_x, orientation.flip_y],
            warnings=warnings,
            cut_short=cause,
        )

    def pictures(self, timeline: Timeline, first: int, tick: Tick) -> Generator[Picture]:
        """The timeline's pictures from `first` on. A lost one is replaced by the one before."""
        places = np.full(timeline.packets.max() + 1, LOST)
        shown = np.flatnonzero(timeline.packets != LOST)[::-1]
        places[timeline.packets[shown]] = shown
        entry, back = timeline.entry_for(first), 1
        while True:
            with closing(self._placed(timeline, places, entry, first, tick)) as placed:
                if (opening := next(placed, None)) or entry < 0:
                    yield from _without_gaps(
                        chain(filter(None, [opening]), placed), first, timeline
                    )
                    return
            entry, back = max(-1, entry - back), 2 * back

    def near(self, time: float) -> Generator[tuple[float, Picture]]:
        """Timed pictures from where the container's own index leads for `time`, if it can."""
        traits, origin = self.header.traits, float(self.header.origin)
        if traits.container in _BY_BYTES or traits.stuck or traits.shuffled or traits.cumulative:
            return
        with self.open() as (container, stream):
            # An interlaced frame needs the one before it.
            target = origin + time + SLACK - 2 * traits.period * traits.interlaced
            try:
                container.seek(math.floor(target / traits.unit), stream=stream)
            except (av.FFmpegError, OverflowError):
                return
            decoder = Decoder(stream, self._limits, self._threads)
            timed = ((p.pts, p) for p in from_the_start(stream) if p.pts is not None)
            for frame in deinterlace(decoder.frames(timed)):
                if decoder.patched:
                    return
                yield (
                    (frame.pts or 0) * traits.unit - origin,
                    Picture(frame, self.header.orientation),
                )

    def splice_offsets(self) -> Generator[float]:
        """What is added to the file's clock after each splice, to give the video's timeline."""
        traits = self.header.traits
        splices = Splices(-float(self.header.origin), traits.container in BROADCAST)
        expected, offset = 0.0, splices.offset
        with self.open() as (_, stream):
            for packet in from_the_start(stream):
                if packet.dts is not None and not traits.stuck:
                    expected = splices.place(packet.dts * traits.unit, expected)
                expected += (packet.duration or 0) * traits.unit or traits.period
                if splices.offset != offset:
                    yield (offset := splices.offset)

    def _packets(self, until: float, tick: Tick) -> Packets:
        period = self.header.traits.period
        if self.header.traits.intra_only and not self.small:
            with self.open() as (_, stream):
                if packets := listed_packets(stream, self._data, period):
                    return packets
        with self.open() as (_, stream):
            return read_packets(stream, self._data, period, until, self._limits, tick)

    def _shown(self, packets: Packets, tick: Tick, entry: Any = None) -> Longs:
        """The packets that hold the frames, in display order, found by decoding."""
        shown = []
        with self._numbered(entry) as (stream, numbered):
            decoder = Decoder(stream, self._limits, self._threads, _HASTY)
            count = len(packets.headers) - (0 if entry is None else int(entry["packet"]))
            for frame in decoder.frames(islice(numbered, count)):
                shown.append(frame.pts or 0)
                tick()
        return survey.with_failed(shown, decoder.patched, packets.headers)

    def _without_unfinished(self, packets: Packets, order: Longs, tick: Tick) -> Longs:
        """Leave out the last packet if the file stops so early in it that it gives no frame."""
        last = len(packets.headers) - 1
        entries = survey.entries(packets.headers, order, self.header.traits)
        entries = entries[entries["frame"] < np.argmax(order == last)]
        shown = self._shown(packets, tick, entries[-1] if len(entries) else None)
        return order if last in shown or len(order) == 1 else order[order != last]

    def _reachable(self, entries: Any) -> Any:
        """Keep only a few if each can be found only by reading the file from its start."""
        if self.small or len(entries) <= _FEW_ENTRIES:
            return entries
        middle, before = entries[len(entries) // 2], self._data.bytes_read
        with self._numbered(middle):
            if self._data.bytes_read - before < max(middle["pos"] / 2, SMALL_BYTES / 4):
                return entries
        return entries[:: len(entries) // _FEW_ENTRIES]

    @contextmanager
    def _numbered(self, entry: Any) -> Iterator[tuple[VideoStream, Iterator[Numbered]]]:
        """The packets from an entry on, or from the start for None."""
        number = 0 if entry is None else int(entry["packet"])
        if number:
            with self.open() as (container, stream):
                if packets := _sought(container, stream, entry):
                    yield stream, enumerate(packets, number)
                    return
        with self.open() as (_, stream):
            packets = from_the_start(stream)
            next(islice(packets, number, number), None)
            yield stream, enumerate(packets, number)

    def _placed(
        self, timeline: Timeline, places: Longs, entry: int, first: int, tick: Tick
    ) -> Generator[tuple[int, Picture]]:
        """Pictures with their places. Nothing, if `first` cannot be reached from the entry."""
        start = None if entry < 0 else timeline.entries[entry]
        begin = 0 if start is None else int(start["frame"])
        orientation, progressive = Orientation(*timeline.orientation), False

        def place(number: int | None) -> int:
            return int(places[number]) if number is not None and 0 <= number < len(places) else LOST

        def wanted(numbered: Iterator[Numbered]) -> Iterator[Numbered]:
            number, context = -1, decoder.context
            for number, packet in numbered:
                if place(number) < first:
                    tick()
                if context.name == "h264":  # Only here is an unreferenced frame surely not needed.
                    passed = LOST < place(number) < first - 2 and progressive
                    context.skip_frame = "NONREF" if passed else "DEFAULT"
                yield number, packet
            if number < len(places) - 1:
                reached = timeline.times[min(max(place(number), begin), len(timeline))]
                raise damaged(reached, "the file has become shorter")

        with self._numbered(start) as (stream, numbered):
            decoder = Decoder(stream, self._limits, self._threads)
            frames = (f for f in decoder.frames(wanted(numbered)) if place(f.pts) >= begin)
            opening = next(frames, None)
            if opening is None:
                return
            # An interlaced frame is completed from the one before it.
            progressive = not opening.interlaced_frame
            reached = place(opening.pts) + (not progressive) <= first
            if start is not None and not (reached and int(start["packet"]) not in decoder.patched):
                return
            at = LOST
            for frame in deinterlace(chain([opening], frames)):
                at = at + 1 if _repeats(timeline, at, frame) else place(frame.pts)
                yield at, Picture(frame, orientation, frame.pts in decoder.patched)


def _repeats(timeline: Timeline, at: int, frame: VideoFrame) -> bool:
    """Whether it is a further frame from the packet that gave the one at this place."""
    return (
        0 < at + 1 < len(timeline) and timeline.packets[at] == timeline.packets[at + 1] == frame.pts
    )


def _sought(
    container: InputContainer, stream: VideoStream, entry: Any
) -> Iterator[Packet[VideoStream]] | None:
    """The packets from exactly this entry on, if seeking finds it."""
    pos, size, stamp = (int(entry[name]) for name in ("pos", "size", "stamp"))
    by_bytes = format_name(container) in _BY_BYTES
    # A demuxer may land late, and a parser needs to have seen the end of the packet before.
    margins = (0, 1 << 16) if by_bytes else (0, 1, 4 * REORDER / 25)
    for margin in margins:
        try:
            if by_bytes:
                container.seek(max(0, pos - int(margin)), unsupported_byte_offset=True)
            else:
                container.seek(stamp - round(margin / ratio(stream.time_base)), stream=stream)
        except av.FFmpegError:
            continue
        for packet in (packets := demuxed(stream)):
            # An edit list can show the same packet at several times.
            timed = format_name(container) != "mov" or packet.pts == stamp
            if (packet.pos, packet.size) == (pos, size) and timed:
                return chain([packet], packets)
            if (packet.pos or 0) > pos:
                break
    return None


def _without_gaps(
    placed: Iterable[tuple[int, Picture]], first: int, timeline: Timeline
) -> Iterator[Picture]:
    """One picture for each place from `first` on."""
    due, last, reached = first, None, LOST
    for place, picture in placed:
        if place <= reached:
            continue
        for _ in range(due, place):
            yield (last or picture).repeated()
        if place >= due:
            yield picture
        due, last, reached = max(due, place + 1), picture, place
        if due == len(timeline):
            return
    if last is None:
        raise damaged(timeline.times[first], "no frame decodes from there on")
    yield from (last.repeated() for _ in range(due, len(timeline)))
