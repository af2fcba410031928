"""Encoding pictures at their own times, and joining parts. Equal input gives equal files."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Literal, Self

from av import Packet, VideoFrame
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.stream import VideoStream

from segcore._util.arrays import Bytes, Ints
from segcore.video.decode.container import Data, Location, open_container, ratio
from segcore.video.decode.picture import Size
from segcore.video.encode.mux import Muxer, count, muxer, time_unit, timestamps
from segcore.video.encode.sound import Sound, sound_track
from segcore.video.encode.yuv import paint_table, painted_yuv, rgb_yuv
from segcore.video.labels import labels_as_rgb
from segcore.video.metadata import NO_LIMITS
from segcore.video.timing import Timing

__all__ = ["Encoder", "Kind", "Sound", "Timing", "join", "paint_table"]

Kind = Literal["labels", "h264", "render", "grey", "prores", "vp9"]
Seconds = Fraction | float | None

_BT709 = 1


@dataclass(frozen=True)
class _Recipe:
    container: str
    codec: str
    layout: str
    options: Mapping[str, str]
    sound: str = ""


# "stitchable" keeps x264's headers the same for every part, so that parts can be joined.
# A fixed quantiser saves the pass that rate control makes over each frame.
_X264 = {"preset": "ultrafast", "x264-params": "stitchable=1"}
_RECIPES: dict[Kind, _Recipe] = {
    # Key frames alone are quicker to write than predicted ones, no larger, and each stands alone.
    "labels": _Recipe("matroska", "libx264rgb", "rgb24", {**_X264, "qp": "0", "g": "1"}),
    "h264": _Recipe("mp4", "libx264", "yuv420p", {**_X264, "qp": "20", "g": "30"}, "aac"),
    # The quickest preset turns deblocking off, and flat colour then rings beside drawn lines.
    "render": _Recipe(
        "mp4",
        "libx264",
        "yuv420p",
        {**_X264, "qp": "17", "g": "30", "x264-params": "stitchable=1:deblock=4,4:partitions=i4x4"},
        "aac",
    ),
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
    | render | (H, W, 3) RGB      | The same, finer and a little slower                   |
    | grey   | (H, W) uint8       | Matroska, lossless                                    |
    | prores | (H, W, 4) RGBA     | QuickTime, ProRes 4444                                |
    | vp9    | (H, W, 4) RGBA     | WebM with alpha                                       |

    Frames follow one another at `rate` unless each is given its own time, in seconds. `aspect` is
    a pixel's width over its height, which H.264 and ProRes can record.
    """

    def __init__(
        self,
        path: Path,
        kind: Kind,
        size: Size,
        rate: Fraction | float,
        sound: Sound | None = None,
        aspect: Fraction | None = None,
    ) -> None:
        self._kind = kind
        self._size = size
        self._recipe = recipe = _RECIPES[kind]
        self._scaler = VideoReformatter()
        self._unit, self._period = time_unit(recipe.container, None), 1 / _nominal(rate)
        self._spans: dict[int, tuple[int, int]] = {}
        self._count = 0
        with ExitStack() as stack:
            writer = stack.enter_context(muxer(path, recipe.container, self._unit))
            self._stream = _add_stream(writer.output, recipe, size, rate, self._unit, aspect)
            self._add = stack.enter_context(_with_sound(writer, recipe, sound))
            stack.push(self._flush)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._resources.__exit__(*exception)

    def write(self, picture: Bytes | Ints, time: Seconds = None, duration: Seconds = None) -> None:
        """Add a frame. Times must rise by at least a millisecond."""
        self._check(picture)
        self._encode(self._frame(picture.ravel().reshape(picture.shape)), time, duration)

    def paint(
        self,
        labels: Ints,
        table: Bytes,
        time: Seconds = None,
        duration: Seconds = None,
        guide: Bytes | None = None,
    ) -> None:
        """Add an h264 frame of flat colours by id, from a `paint_table`, with no RGB between.

        `guide` is the (H, W, 3) RGB picture that the labels are of. It smooths their outlines.
        """
        self._check(labels)
        frame = VideoFrame.from_numpy_buffer(painted_yuv(labels, table, guide), "yuv420p")
        self._encode(frame, time, duration)

    def _check(self, picture: Bytes | Ints) -> None:
        if picture.shape[1::-1] != self._size:
            raise ValueError(f"need a picture of size {self._size}; got shape {picture.shape}")

    def _frame(self, picture: Any) -> VideoFrame:
        if self._kind == "labels":
            return VideoFrame.from_numpy_buffer(labels_as_rgb(picture), "rgb24")
        if self._kind in ("h264", "render"):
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

    def _encode(self, frame: VideoFrame, time: Seconds, duration: Seconds) -> None:
        time = self._count * self._period if time is None else time
        end = time + (self._period if duration is None else duration)
        frame.pts, frame.time_base = count(time, self._unit), self._unit
        self._spans[frame.pts] = frame.pts, count(end, self._unit)
        self._count += 1
        self._mux(self._stream.encode(frame))

    def _mux(self, packets: list[Packet[VideoStream]]) -> None:
        for packet in packets:
            assert packet.pts is not None
            self._add(packet, *self._spans.pop(packet.pts))

    def _flush(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self._mux(self._stream.encode(None))


def join(
    parts: Iterable[Location], path: Path, kind: Kind, timing: Timing, sound: Sound | None = None
) -> None:
    """Copy the frames of an Encoder's files into one file, in which `timing` times them."""
    recipe = _RECIPES[kind]
    unit = time_unit(recipe.container, timing)
    with muxer(path, recipe.container, unit) as writer, closing(_packets(parts)) as packets:
        first = next(packets)
        target = writer.output.add_stream_from_template(first.stream, opaque=True)
        # OpenCV takes a file's frame count to be its duration times this.
        target.codec_context.framerate = timing.rate
        target.time_base = unit
        if aspect := ratio(first.stream.sample_aspect_ratio):
            target.codec_context.sample_aspect_ratio = aspect
        if kind == "vp9":  # The alpha travels beside the packets, and only this tag announces it.
            target.metadata["alpha_mode"] = "1"
        if timecode := timing.first_timecode:
            target.metadata["timecode"] = timecode
        with _with_sound(writer, recipe, sound) as add:
            spans = pairwise(timestamps(timing, unit))
            for packet, span in zip(chain([first], packets), spans, strict=True):
                packet.stream = target
                add(packet, *span)


def _packets(parts: Iterable[Location]) -> Generator[Packet[VideoStream]]:
    for part in parts:
        with closing(Data(part)) as data, open_container(data, NO_LIMITS) as container:
            yield from (
                packet for packet in container.demux(container.streams.video[0]) if packet.size
            )


@contextmanager
def _with_sound(
    writer: Muxer, recipe: _Recipe, sound: Sound | None
) -> Iterator[Callable[[Packet[VideoStream], int, int], None]]:
    """Gives a function that writes a video packet with the sound that plays during it."""
    with sound_track(sound if recipe.sound else None, writer, recipe.sound) as advance:

        def add(packet: Packet[VideoStream], begin: int, end: int) -> None:
            writer.add_video(packet, begin, end)
            advance(writer.end)

        yield add


def _add_stream(
    output: OutputContainer,
    recipe: _Recipe,
    size: Size,
    rate: Fraction | float,
    unit: Fraction,
    aspect: Fraction | None,
) -> VideoStream:
    # The quicker of FFmpeg's two ProRes encoders takes no odd width.
    codec = "prores_ks" if recipe.codec == "prores_aw" and size[0] % 2 else recipe.codec
    stream = output.add_stream(codec, _nominal(rate), time_base=unit)
    assert isinstance(stream, VideoStream)
    context = stream.codec_context
    even = recipe.codec == "libx264"
    context.width, context.height = (side + side % 2 if even else side for side in size)
    context.pix_fmt = recipe.layout
    if aspect:
        context.sample_aspect_ratio = aspect
    context.options = dict(recipe.options)
    if codec == "ffv1" and min(size) < 16:  # Later versions must cut the picture into slices.
        context.options["level"] = "1"
    context.thread_count = 1  # x264's output depends on the number of threads.
    if recipe.layout.startswith("yuv"):
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        context.color_range = ColorRange.MPEG
    else:
        context.color_range = ColorRange.JPEG
    return stream


def _nominal(rate: Fraction | float) -> Fraction:
    return Fraction(rate).limit_denominator(100_000)
