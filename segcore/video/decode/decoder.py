"""Packets to progressive frames, failing on damage where libav would carry on."""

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
from av.container import InputContainer
from av.video.stream import VideoStream

from segcore.errors import VideoError
from segcore.video.decode.container import format_name, pixel_cap
from segcore.video.decode.picture import plane_arrays
from segcore.video.decode.timeline import Damage
from segcore.video.metadata import Limits

# Most decoders fail on damage or flag the frame that they patched. These must be told to fail,
# which would make others (H.264, TIFF) fail on harmless quirks too.
_SILENT = {"hevc", "mjpeg", "png", "apng"}
# These still report damage when threads share a frame; H.264 and MPEG stop looking for it.
_THREADED = {"hevc", "vp9", "libdav1d", "prores", "ffv1"}
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore WebM's alpha.
_BOUNDARY_BYTES = 80
_PLACEHOLDER_BYTES = 7


def packets(container: InputContainer, stream: VideoStream) -> Iterator[Packet[VideoStream]]:
    """The stream's packets from its next key frame on: nothing before that can be shown."""
    # A transport stream raises the flag at every join; its structure is checked instead.
    flags_count = format_name(container) != "mpegts"
    # Xvid and DivX follow a key frame with an empty placeholder, which is flagged as one too.
    least = _PLACEHOLDER_BYTES if stream.codec_context.name == "mpeg4" else 0
    reached = 0
    try:
        demuxed = container.demux(stream)
        for packet in dropwhile(lambda at: not at.is_keyframe or at.size <= least, demuxed):
            if packet.is_corrupt and flags_count:
                raise Damage("part of a frame is missing")
            if packet.has_sidedata("encryption_info"):
                raise VideoError("unsupported_codec", "The video is encrypted (DRM).")
            if packet.size:
                reached = (packet.pos or 0) + packet.size
                yield packet
    except av.FFmpegError as error:
        if format_name(container) == "mpjpeg" and (container.size or 0) - reached < _BOUNDARY_BYTES:
            return  # libav takes the closing boundary for a broken frame.
        raise Damage("the file cannot be read past this point") from error


def stream_decoder(stream: VideoStream, limits: Limits, threads: int) -> VideoCodecContext:
    context = stream.codec_context
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and context.name in _ALPHA_DECODERS:
        return new_decoder(_ALPHA_DECODERS[context.name], limits, threads)
    return _configured(context, limits, threads)


def new_decoder(codec: str, limits: Limits, threads: int = 1) -> VideoCodecContext:
    return _configured(cast(VideoCodecContext, av.CodecContext.create(codec, "r")), limits, threads)


def _configured(context: VideoCodecContext, limits: Limits, threads: int) -> VideoCodecContext:
    checks = "crccheck+explode" if context.name in _SILENT else "crccheck"
    # Without "unaligned", libav keeps some of the columns that the stream crops on the left.
    context.options = {**pixel_cap(limits), "err_detect": checks, "flags": "+unaligned"}
    # Frame threads would lose the errors of the last frames.
    context.thread_type = "SLICE"
    context.thread_count = threads if context.name in _THREADED else 1
    return context


def decode(
    context: VideoCodecContext, source: Iterable[Packet[VideoStream]], limits: Limits
) -> Iterator[VideoFrame]:
    """Frames in display order. Raises Damage at the first that is not whole."""
    try:
        for packet in chain(source, [None]):
            for frame in context.decode(packet):
                if frame.is_corrupt:
                    raise Damage("a frame does not decode")
                limits.check_size(frame.width, frame.height)
                yield frame
    except av.error.ArgumentError as error:
        if limits.max_pixels is not None and not context.width:  # The cap on pixels refused it.
            raise VideoError(
                "too_many_pixels",
                f"The picture's size is invalid or past the limit of {limits.max_pixels:,} pixels.",
            ) from error
        raise Damage("a frame does not decode") from error
    except av.FFmpegError as error:
        raise Damage("a frame does not decode") from error


def hevc_is_cut(container: InputContainer, stream: VideoStream, limits: Limits) -> bool:
    """Whether a raw HEVC stream ends within its last frame.

    The decoder reads on past the end without a word, so the sign is that bytes added there change
    the picture. Parsing a frame needs none of those that it refers to.
    """
    first = key = last = b""
    with suppress(Damage):  # Decoding will report it.
        for packet in packets(container, stream):
            last = bytes(packet)
            key = last if packet.is_keyframe else key
            first = first or last

    def pictures(extra: bytes) -> list[bytes]:
        context = av.CodecContext.create("hevc", "r")
        context.options = {**pixel_cap(limits), "flags": "+output_corrupt", "flags2": "+showall"}
        context.thread_count = 1
        *lead, end = dict.fromkeys([first, key, last])
        source = [*map(Packet, [*lead, end + extra]), None]
        frames = (frame for packet in source for frame in context.decode(packet))
        return [plane_arrays(frame)[0].tobytes() for frame in frames]

    try:
        return pictures(b"") != pictures(bytes(range(37, 237)))
    except av.FFmpegError:
        return False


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
    # The filter rescales timestamps and needs them present, so the true ones go round it.
    stamps: deque[tuple[int | None, int | None, int]] = deque()
    for number, frame in enumerate(chain([first], frames, [None])):
        if frame is not None:
            stamps.append((frame.pts, frame.dts, frame.duration))
            frame.pts, frame.time_base = number, Fraction(1)
        graph.vpush(frame)
        if number:  # It runs one frame behind.
            whole = graph.vpull()
            whole.pts, whole.dts, whole.duration = stamps.popleft()
            yield whole
