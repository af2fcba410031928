"""What a container's headers and first frames say of its video."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice, pairwise, tee

import av
from av import VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from segcore.errors import VideoError
from segcore.video.decode.container import Data, check_image_size, format_name, is_audible, ratio
from segcore.video.decode.decoder import Decoder, from_the_start
from segcore.video.decode.packets import BROADCAST, REORDER
from segcore.video.decode.picture import Orientation, Picture
from segcore.video.decode.side_data import side_data
from segcore.video.decode.structure import is_dolby_vision_5
from segcore.video.decode.survey import Traits
from segcore.video.decode.timeline import DEFAULT_RATE, damaged
from segcore.video.metadata import Limits, VideoInfo

SMALL_BYTES = 64 << 20
"""The packets of a file up to this size can be counted within a second."""

UNKNOWN_LENGTH = 1 << 30
"""What FFmpeg states for an AVI's frames when it writes to a pipe."""

IMAGE_STREAMS = {"mjpeg", "mpjpeg", "jpeg_pipe", "png_pipe"}
"""Formats that are images one after another, with no rate."""

_GLANCE = 12  # Frames among which a stream that has B-frames shows one.
_PATIENCE = 1000  # Packets within which a frame must decode.
_IPT = 15  # H.273's number for the colour space of Dolby Vision profile 5.
_CLOCK = re.compile(r"(\d{1,6}):(\d\d):(\d\d(?:\.\d{1,9})?)")
_TIMECODE = re.compile(r"\d\d:\d\d:\d\d[:;.]\d{2,3}")


@dataclass(frozen=True)
class Header:
    info: VideoInfo
    traits: Traits
    orientation: Orientation
    origin: Fraction
    """The first frame's time on the file's clock, which its sound shares."""


def read_header(
    data: Data, container: InputContainer, stream: VideoStream, limits: Limits, fps: Fraction | None
) -> Header:
    name, context, unit = format_name(container), stream.codec_context, ratio(stream.time_base)
    codec, depth = context.codec.canonical_name, context.reorder_depth
    rate = fps if fps and name in IMAGE_STREAMS else _nominal_rate(stream, name)
    packets = islice(from_the_start(stream), _PATIENCE)
    to_decode, to_time = tee((packet.pts, packet.dts, packet) for packet in packets)
    decoder = Decoder(stream, limits)
    frames = decoder.frames(enumerate(packet for *_, packet in to_decode))
    if (first := next(frames, None)) is None:
        check_image_size(data, limits)
        raise damaged(0, "it holds no frame that can be decoded")
    # Damage to the first frames does not move the start: they are patched up like any others.
    number = 0 if min(decoder.patched, default=_PATIENCE) == 0 else first.pts or 0
    opening = [(pts, dts) for pts, dts, _ in islice(to_time, max(REORDER, number + 1))]
    times = [pts for pts, _ in opening if pts is not None]
    stuck = (len(times) > 1 and len(set(times)) == 1) or name in IMAGE_STREAMS
    shuffled = bool(depth) and (
        name in ("avi", "asf")
        or (
            _rise(times)
            and not _rise([frame.pts or 0 for frame in islice(chain([first], frames), _GLANCE)])
        )
    )
    late = min(depth, len(opening) - 1) if shuffled else 0
    pts, dts = opening[late if shuffled else number]
    stamp = dts if name == "avi" or pts is None else pts
    origin = Fraction(0) if stuck else (stamp or 0) * unit - late / rate
    if codec in ("hevc", "av1") and (_has_ipt_colours(first) or is_dolby_vision_5(data, name)):
        raise VideoError(
            "unsupported_codec",
            "The video is Dolby Vision profile 5, whose colours only a Dolby Vision decoder can "
            "give. Convert it to HDR10, HLG or SDR first.",
        )
    orientation = Orientation.of(first)
    aspect = ratio(stream.sample_aspect_ratio)
    stretched = max(1, round(first.width * aspect)) if aspect > 0 else first.width
    width, height = orientation.turn((stretched, first.height))
    duration = None if stuck else _stated_duration(data, container, stream, origin)
    picture = Picture(first, orientation)
    info = VideoInfo(
        width=width,
        height=height,
        duration=float(duration) if duration else None,
        frames=_stated_frames(stream, name) or round((duration or 0) * rate) or None,
        frame_rate=float(rate),
        codec=codec,
        container=name,
        has_audio=any(map(is_audible, container.streams.audio)),
        has_alpha=picture.has_alpha,
        hdr=picture.hdr,
        interlaced=first.interlaced_frame,
        stored_size=orientation.turn(picture.stored_size),
        timecode=_timecode(container, stream),
    )
    traits = Traits(
        container=name,
        codec=codec,
        unit=float(unit),
        period=float(1 / rate),
        intra_only=context.codec.intra_only and codec not in ("ffv1", "png"),
        interlaced=first.interlaced_frame,
        reorders=depth,
        stuck=stuck,
        shuffled=shuffled,
        cumulative=first.format.has_palette or name in ("gif", "apng"),
        first_packet=number,
    )
    return Header(info, traits, orientation, origin)


def _nominal_rate(stream: VideoStream, container: str) -> Fraction:
    # A rate of 1,000 or more is the unit of the timestamps, standing in for an unknown rate.
    rates = [ratio(stream.average_rate), ratio(stream.guessed_rate)]
    if container in ("avi", "h264", "hevc"):
        rates.reverse()  # Their average is the unit of time, or a default.
    return next((rate for rate in rates if 0 < rate < 1000), DEFAULT_RATE)


def _stated_frames(stream: VideoStream, container: str) -> int:
    if container == "mov" and 0 < len(stream.index_entries) <= stream.frames:
        return sum(not entry.is_discard for entry in stream.index_entries)
    return stream.frames if container in ("gif", "apng") else 0


def _stated_duration(
    data: Data, container: InputContainer, stream: VideoStream, origin: Fraction
) -> Fraction | None:
    name = format_name(container)
    if name in ("mpegvideo", "ivf") or stream.frames == UNKNOWN_LENGTH:
        return None  # libav guesses these from the bit rate, or from a field of no fixed unit.
    if name in BROADCAST and data.size <= SMALL_BYTES:
        return None  # The last timestamp misleads if the clock jumps; counting is better.
    if stream.duration and stream.duration > 0:
        end = stream.duration * ratio(stream.time_base)
    elif clock := _CLOCK.fullmatch(stream.metadata.get("DURATION", "")):
        end = int(clock[1]) * 3600 + int(clock[2]) * 60 + Fraction(clock[3])
    else:
        end = Fraction(container.duration or 0, av.time_base)
    if end > origin and name in ("matroska", "asf", "nut"):
        end -= origin  # These give the time at which a track or the file ends.
    return end if end > 0 else None


def _timecode(container: InputContainer, stream: VideoStream) -> str | None:
    holders = [stream.metadata, container.metadata, *(s.metadata for s in container.streams.data)]
    stated = (value for tags in holders for key, value in tags.items() if key.lower() == "timecode")
    return next(filter(_TIMECODE.fullmatch, stated), None)


def _has_ipt_colours(frame: VideoFrame) -> bool:
    """Whether the stream's own metadata shows Dolby Vision with no ordinary base layer."""
    metadata = side_data(frame, "DOVI_METADATA")
    if metadata is None:
        return frame.colorspace == _IPT
    # AVDOVIMetadata opens with the offset of its AVDOVIRpuDataHeader. FFmpeg tells the profile
    # from two of its fields: vdr_rpu_profile and bl_video_full_range_flag.
    header = metadata[int.from_bytes(metadata[:4], "little") :]
    return header[4] == 0 and header[10] == 1


def _rise(times: list[int]) -> bool:
    return all(earlier <= later for earlier, later in pairwise(times))
