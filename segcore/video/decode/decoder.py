"""Packets to progressive frames, carrying on through damage as a player does, and noting it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, dropwhile, groupby
from typing import cast

import av
import av.filter
from av import Packet, VideoCodecContext, VideoFrame
from av.video.stream import VideoStream

from segcore.errors import VideoError
from segcore.video.decode.container import pixel_cap
from segcore.video.metadata import Limits

# Most decoders fail on damage or flag the frame that they patched. These must be told to fail,
# which would make others (H.264, TIFF) fail on harmless quirks too.
_SILENT = {"hevc", "mjpeg", "png", "apng"}
# These still report damage when threads share a frame; H.264 and MPEG stop looking for it.
_THREADED = {"hevc", "vp9", "libdav1d", "prores", "ffv1"}
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore WebM's alpha.
_PLACEHOLDER_BYTES = 7

NEVER_BLANK = {
    *("h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4", "msmpeg4", "msmpeg4v2", "wmv1", "wmv2"),
    *("vp8", "vp9", "libdav1d", "prores", "dnxhd", "mjpeg", "png", "dvvideo", "h263", "flv"),
}
"""Decoders whose packets cannot open with zeros. In lossless codecs those may be black."""

DEMUX_ERRORS = (av.FFmpegError, IndexError)
"""PyAV raises IndexError at the end of a file in which a stream appeared while it was read."""

Numbered = tuple[int, "Packet[VideoStream]"]
"""A packet and its number, which counts from the stream's first key frame."""


def can_begin(packet: Packet[VideoStream]) -> bool:
    """Whether it is a key frame. Xvid and DivX flag the empty placeholder after one as such too."""
    least = _PLACEHOLDER_BYTES if packet.stream.codec_context.name == "mpeg4" else 0
    return packet.is_keyframe and packet.size > least


def is_blank(packet: Packet[VideoStream]) -> bool:
    """Whether it opens with zeros, where its codec never does."""
    zeros = packet.size > 8 and not any(memoryview(packet)[:64])
    return zeros and packet.stream.codec_context.name in NEVER_BLANK


def from_the_start(stream: VideoStream) -> Iterator[Packet[VideoStream]]:
    """The packets from the first key frame on. A blank one may have been that."""
    return dropwhile(lambda packet: not (can_begin(packet) or is_blank(packet)), demuxed(stream))


def demuxed(stream: VideoStream) -> Iterator[Packet[VideoStream]]:
    """The stream's packets from where the file stands, for as far as it can be read."""
    container = cast(av.container.InputContainer, stream.container)
    with suppress(*DEMUX_ERRORS):
        for packet in container.demux(stream):
            if packet.has_sidedata("encryption_info"):
                raise VideoError("unsupported_codec", "The video is encrypted (DRM).")
            if packet.size:
                yield packet


class Decoder:
    """Gives frames in display order. The `pts` of each is the number of the packet that held it."""

    def __init__(
        self,
        codec: VideoStream | str,
        limits: Limits,
        threads: int = 1,
        options: dict[str, str] | None = None,
    ) -> None:
        if isinstance(codec, VideoStream):
            tags = {name.lower(): value for name, value in codec.metadata.items()}
            if tags.get("alpha_mode") == "1":
                codec = _ALPHA_DECODERS.get(codec.codec_context.name, codec)
        self.context = _new_context(codec) if isinstance(codec, str) else codec.codec_context
        self.patched: set[int] = set()
        """The numbers of the packets so far that did not decode cleanly."""
        self._limits = limits
        checks = "crccheck+explode" if self.context.name in _SILENT else "crccheck"
        # Without "unaligned", libav keeps some of the columns that the stream crops on the left.
        own = {"err_detect": checks, "flags": "+unaligned"}
        self.context.options = {**pixel_cap(limits), **own, **(options or {})}
        # Frame threads would lose the errors of the last frames.
        self.context.thread_type = "SLICE"
        self.context.thread_count = threads if self.context.name in _THREADED else 1

    def frames(self, packets: Iterable[Numbered]) -> Iterator[VideoFrame]:
        for number, packet in chain(packets, [(-1, None)]):
            if packet is not None:
                packet.pts = packet.dts = number
            for frame in self._decode(number, packet):
                if frame.pts is None:
                    continue
                self._limits.check_size(frame.width, frame.height)
                if frame.is_corrupt:
                    self.patched.add(frame.pts)
                yield frame

    def _decode(self, number: int, packet: Packet[VideoStream] | None) -> list[VideoFrame]:
        try:
            return self.context.decode(packet)
        except av.FFmpegError as error:
            most = self._limits.max_pixels
            if isinstance(error, av.error.ArgumentError) and most and not self.context.width:
                message = f"The picture's size is invalid or past the limit of {most:,} pixels."
                raise VideoError("too_many_pixels", message) from error  # The cap refused it.
        self.patched.add(number)
        if packet is not None and self.context.name == "mjpeg":  # A player shows what is left.
            lenient = _new_context("mjpeg")
            lenient.options = pixel_cap(self._limits)
            with suppress(av.FFmpegError):
                return lenient.decode(packet)
        return []


def _new_context(codec: str) -> VideoCodecContext:
    return cast(VideoCodecContext, av.CodecContext.create(codec, "r"))


def deinterlace(frames: Iterable[VideoFrame]) -> Iterator[VideoFrame]:
    """One progressive frame for each frame. A result depends on its two neighbours at most."""
    for (interlaced, width, height, _), run in groupby(frames, _layout):
        if interlaced and min(width, height) >= 16:  # The filter needs a few lines in each plane.
            yield from _bwdif(run)
        else:
            yield from run


def _layout(frame: VideoFrame) -> tuple[bool, int, int, str]:
    return frame.interlaced_frame, frame.width, frame.height, frame.format.name


def _bwdif(frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
    first = next(frames)
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{first.width}x{first.height}",
        pix_fmt=first.format.name,
        time_base="1/1",
        colorspace=str(first.colorspace),
        range=str(first.color_range),
    )
    graph.link_nodes(source, graph.add("bwdif", mode="send_frame"), graph.add("buffersink"))
    graph.configure()
    # The filter rescales timestamps, so the true ones go round it.
    stamps: deque[int | None] = deque()
    for number, frame in enumerate(chain([first], frames, [None])):
        if frame is not None:
            stamps.append(frame.pts)
            frame.pts, frame.time_base = number, Fraction(1)
        graph.vpush(frame)
        if number:  # It runs one frame behind.
            whole = graph.vpull()
            whole.pts = stamps.popleft()
            yield whole
