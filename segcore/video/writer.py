"""Encoding pictures at their own times, and joining parts. Equal input gives equal files."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, Self

import av
import numpy as np
from av import Packet, VideoFrame
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.stream import VideoStream

from segcore._util.arrays import Bytes, Ints
from segcore.video.decode.container import ratio
from segcore.video.decode.picture import Size
from segcore.video.encode.sound import Sound, sound_track
from segcore.video.encode.yuv import paint_table, painted_yuv, rgb_yuv
from segcore.video.labels import labels_as_rgb

__all__ = ["Encoder", "Kind", "Sound", "join", "paint_table"]

Kind = Literal["labels", "h264", "grey", "prores", "vp9"]

_MILLISECOND = Fraction(1, 1000)
_FINE = Fraction(1, 120_000)  # Divides the frames of 24, 25, 30, 50 and 60 Hz and their NTSC rates.
_BT709 = 1


@dataclass(frozen=True)
class _Recipe:
    container: str
    codec: str
    layout: str
    options: Mapping[str, str]
    sound: str = ""

    @property
    def unit(self) -> Fraction:
        return _FINE if self.container in ("mp4", "mov") else _MILLISECOND


# "stitchable" keeps x264's headers the same for every part, so that parts can be joined.
_X264 = {"preset": "ultrafast", "x264-params": "stitchable=1"}
_RECIPES: dict[Kind, _Recipe] = {
    # Key frames alone are quicker to write than predicted ones, no larger, and each stands alone.
    "labels": _Recipe("matroska", "libx264rgb", "rgb24", {**_X264, "qp": "0", "g": "1"}),
    "h264": _Recipe("mp4", "libx264", "yuv420p", {**_X264, "crf": "18", "g": "30"}, "aac"),
    "grey": _Recipe("matroska", "ffv1", "gray", {"g": "1"}),
    "prores": _Recipe("mov", "prores_aw", "yuva444p10le", {"profile": "4"}, "aac"),
    "vp9": _Recipe(
        "webm",
        "libvpx-vp9",
        "yuva420p",
        {"deadline": "realtime", "cpu-used": "8", "crf": "24", "lag-in-frames": "0", "g": "60"},
        "libopus",
    ),
}


class Encoder:
    """Writes one video file, which is whole after the `with` block and gone if that raises.

    | kind   | `write` takes      | file                                                  |
    |--------|--------------------|-------------------------------------------------------|
    | labels | (H, W) int32 ids   | Matroska, lossless RGB                                |
    | h264   | (H, W, 3) RGB      | MP4 for browsers; an odd side repeats its last pixel  |
    | grey   | (H, W) uint8       | Matroska, lossless                                    |
    | prores | (H, W, 4) RGBA     | QuickTime, ProRes 4444                                |
    | vp9    | (H, W, 4) RGBA     | WebM with alpha                                       |

    `rate` is only the nominal frame rate: each frame has its own time, in seconds.
    """

    def __init__(
        self, path: Path, kind: Kind, size: Size, rate: Fraction | float, sound: Sound | None = None
    ) -> None:
        self._kind = kind
        self._size = size
        self._recipe = recipe = _RECIPES[kind]
        self._scaler = VideoReformatter()
        self._lengths: dict[int, int] = {}
        with ExitStack() as stack:
            output = stack.enter_context(_output(path, recipe))
            self._stream = _add_stream(output, recipe, size, rate)
            self._add = stack.enter_context(_muxer(output, recipe, sound))
            stack.push(self._flush)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._resources.__exit__(*exception)

    def write(
        self, picture: Bytes | Ints, time: Fraction | float, duration: Fraction | float
    ) -> None:
        """Add a frame. Times must rise by at least a millisecond."""
        self._check(picture)
        self._encode(self._frame(np.ascontiguousarray(picture)), time, duration)

    def paint(
        self, labels: Ints, table: Bytes, time: Fraction | float, duration: Fraction | float
    ) -> None:
        """Add an h264 frame of flat colours by id, from a `paint_table`, with no RGB between."""
        self._check(labels)
        frame = VideoFrame.from_numpy_buffer(painted_yuv(labels, table), "yuv420p")
        self._encode(frame, time, duration)

    def _check(self, picture: Bytes | Ints) -> None:
        if picture.shape[1::-1] != self._size:
            raise ValueError(f"need a picture of size {self._size}; got shape {picture.shape}")

    def _frame(self, picture: Any) -> VideoFrame:
        if self._kind == "labels":
            return VideoFrame.from_numpy_buffer(labels_as_rgb(picture), "rgb24")
        if self._kind == "h264":
            return VideoFrame.from_numpy_buffer(rgb_yuv(picture), "yuv420p")
        if self._kind == "grey":
            return VideoFrame.from_numpy_buffer(picture, "gray")
        return self._scaler.reformat(
            VideoFrame.from_numpy_buffer(picture, "rgba"),
            format=self._recipe.layout,
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )

    def _encode(
        self, frame: VideoFrame, time: Fraction | float, duration: Fraction | float
    ) -> None:
        unit = self._recipe.unit
        begin, end = _count(time, unit), _count(time + duration, unit)
        frame.pts, frame.time_base = begin, unit
        self._lengths[begin] = max(1, end - begin)
        self._mux(self._stream.encode(frame))

    def _mux(self, packets: list[Packet[VideoStream]]) -> None:
        for packet in packets:
            assert packet.pts is not None
            packet.duration = self._lengths.pop(packet.pts)
            self._add(packet)

    def _flush(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._mux(self._stream.encode(None))


def join(
    parts: Sequence[Path],
    path: Path,
    kind: Kind,
    rate: Fraction | float,
    sound: Sound | None = None,
) -> None:
    """Copy the frames of an Encoder's files, with their times, into one file.

    OpenCV takes a file's frame count to be its duration times `rate`, so give the mean rate.
    """
    recipe = _RECIPES[kind]
    with _output(path, recipe) as output:
        with av.open(parts[0].absolute()) as first:
            target = output.add_stream_from_template(first.streams.video[0], opaque=True)
        target.codec_context.framerate = _nominal(rate)
        with _muxer(output, recipe, sound) as add:
            for part in parts:
                with av.open(part.absolute()) as container:
                    for packet in container.demux(container.streams.video[0]):
                        if packet.size:
                            packet.stream = target
                            add(packet)


@contextmanager
def _muxer(
    output: OutputContainer, recipe: _Recipe, sound: Sound | None
) -> Iterator[Callable[[Packet[VideoStream]], None]]:
    """Gives a function that writes a video packet with the sound that plays during it."""
    with sound_track(sound if recipe.sound else None, output, recipe.sound) as advance:

        def add(packet: Packet[VideoStream]) -> None:
            end = ((packet.pts or 0) + (packet.duration or 0)) * ratio(packet.time_base)
            output.mux(packet)
            advance(end)

        yield add


@contextmanager
def _output(path: Path, recipe: _Recipe) -> Iterator[OutputContainer]:
    options = {"fflags": "+bitexact"}
    if recipe.unit == _FINE:
        # The movie's own clock is fine too, because it times the start of a part or of the sound.
        options |= {"movflags": "+faststart+write_colr", "movie_timescale": str(_FINE.denominator)}
    try:
        # An absolute path cannot be mistaken for a URL.
        with av.open(path.absolute(), "w", recipe.container, container_options=options) as output:
            yield output
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _add_stream(
    output: OutputContainer, recipe: _Recipe, size: Size, rate: Fraction | float
) -> VideoStream:
    # The quicker of FFmpeg's two ProRes encoders takes no odd width.
    codec = "prores_ks" if recipe.codec == "prores_aw" and size[0] % 2 else recipe.codec
    stream = output.add_stream(codec, _nominal(rate), time_base=recipe.unit)
    assert isinstance(stream, VideoStream)
    context = stream.codec_context
    even = recipe.codec == "libx264"
    context.width, context.height = (side + side % 2 if even else side for side in size)
    context.pix_fmt = recipe.layout
    context.options = dict(recipe.options)
    context.thread_count = 1  # x264's output depends on the number of threads.
    if recipe.layout.startswith("yuv"):
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        context.color_range = ColorRange.MPEG
    else:
        context.color_range = ColorRange.JPEG
    return stream


def _nominal(rate: Fraction | float) -> Fraction:
    return Fraction(rate).limit_denominator(100_000)


def _count(seconds: Fraction | float, unit: Fraction) -> int:
    # Halves round up: rounding them to even would give times 1 ms apart the same count.
    return math.floor(Fraction(seconds) / unit + Fraction(501, 1000))
