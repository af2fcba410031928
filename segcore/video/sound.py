"""The source's sound, cut to a span of its video and fed to a muxer in step."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av import AudioFrame, AudioResampler, Packet
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from segcore.arrays import Floats
from segcore.video.container import Data, format_name, open_container, ratio
from segcore.video.facts import Limits
from segcore.video.reader import VideoReader
from segcore.video.timeline import Splices

_NO_LIMITS = Limits(max_pixels=None, max_seconds=None, max_frames=None)
_RATE = 48_000
_BLOCK = 960  # Samples that are encoded at a time, so that the sound ends within 20 ms.
_DRIFT = _RATE // 50  # Samples by which timestamps may stray before the sound is cut or padded.
_PRE_ROLL = Fraction(1, 10)  # A decoder needs the packets just before the first that is heard.


@dataclass(frozen=True)
class Sound:
    """Where an output's sound comes from."""

    source: Path
    start: Fraction | float = 0.0
    """Seconds from the source's first frame to the output's time 0."""


class SoundTrack:
    """An output's sound stream: AAC is copied into MP4 and MOV, and anything else encoded."""

    def __init__(self, sound: Sound, output: OutputContainer, codec: str) -> None:
        self._output = output
        self._resources = ExitStack()
        self._packets: Iterator[tuple[Fraction, list[Packet[AudioStream]]]] = iter(())
        self._encoder: AudioStream | None = None
        self._reached: Fraction | None = None
        with VideoReader(sound.source, limits=_NO_LIMITS) as reader:
            if not reader.info.has_audio:
                return
            origin, broadcast = reader.clock
        data = self._resources.enter_context(closing(Data(Path(sound.source))))
        container = self._resources.enter_context(open_container(data, _NO_LIMITS))
        stream = max(
            (stream for stream in container.streams.audio if stream.codec_context),
            key=lambda stream: bool(stream.disposition & Disposition.default),
        )
        zero = origin + Fraction(sound.start)
        if codec == "aac" and _copies(container, stream):
            target = output.add_stream_from_template(stream)
            steps = _copied(container, stream, target, zero)
        else:
            self._encoder = _add_encoder(output, codec, stream)
            steps = _encoded(
                _samples(container, stream, self._encoder, zero, broadcast), self._encoder
            )
        self._packets = self._resources.enter_context(closing(steps))

    def advance(self, time: Fraction) -> None:
        """Write the sound up to `time` on the output's timeline."""
        while self._reached is None or self._reached < time:
            step = next(self._packets, None)
            if step is None:
                return
            self._reached, packets = step
            self._output.mux(packets)

    def finish(self) -> None:
        if self._encoder is not None:
            self._output.mux(self._encoder.encode(None))

    def close(self) -> None:
        self._resources.close()


def _copies(container: InputContainer, stream: AudioStream) -> bool:
    """Browsers play AAC, and these containers time it well enough to be taken as it is."""
    context = stream.codec_context
    return (
        context.name == "aac"
        and bool(context.extradata and context.sample_rate)
        and format_name(container) in ("mov", "matroska")
    )


def _demuxed(container: InputContainer, stream: AudioStream) -> Iterator[Packet[AudioStream]]:
    try:
        yield from (packet for packet in container.demux(stream) if packet.size)
    except av.FFmpegError:
        return  # The sound ends here. Damage within the frames' span has failed the video already.


def _copied(
    container: InputContainer, stream: AudioStream, target: AudioStream, zero: Fraction
) -> Generator[tuple[Fraction, list[Packet[AudioStream]]]]:
    """Packets with the time at which each ends. The muxer's edit list hides what precedes 0."""
    unit = ratio(stream.time_base)
    shift = round(zero / unit)
    last = round(-_PRE_ROLL / unit)
    for packet in _demuxed(container, stream):
        if packet.pts is None or packet.pts - shift <= last:
            continue
        last = packet.pts = packet.dts = packet.pts - shift
        packet.stream = target
        yield (last + (packet.duration or 0)) * unit, [packet]


def _add_encoder(output: OutputContainer, codec: str, source: AudioStream) -> AudioStream:
    mono = source.codec_context.channels == 1
    stream = output.add_stream(codec, _RATE)
    assert isinstance(stream, AudioStream)
    stream.codec_context.layout = "mono" if mono else "stereo"
    stream.codec_context.bit_rate = 96_000 if mono else 160_000
    stream.codec_context.time_base = Fraction(1, _RATE)
    if codec == "aac":
        stream.codec_context.options = {"aac_coder": "fast"}
    return stream


def _samples(
    container: InputContainer,
    stream: AudioStream,
    target: AudioStream,
    zero: Fraction,
    broadcast: bool,
) -> Iterator[Floats]:
    """(channels, n) runs of sound that follow one another from `zero`, with silence in the gaps."""
    layout = target.codec_context.layout
    unit = ratio(stream.time_base)
    splices = Splices(-zero, broadcast)
    resampler, source_format = None, None
    expected, written = -zero, 0
    for packet in _demuxed(container, stream):
        time = expected if packet.pts is None else splices.place(packet.pts * unit, expected)
        expected = time + (packet.duration or 0) * unit
        if packet.duration and expected < -_PRE_ROLL:
            continue
        try:
            frames = packet.decode()
        except av.FFmpegError:
            continue  # A broken packet becomes a moment of silence.
        for frame in frames:
            if packet.pts is not None and frame.pts is not None and frame is frames[0]:
                time += (frame.pts - packet.pts) * unit  # The decoder's delay and skipped samples.
            if source_format != (now := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler, source_format = AudioResampler("fltp", layout, _RATE), now
            assert resampler is not None
            late = round(time * _RATE) - written
            expected = time = time + Fraction(frame.samples, frame.sample_rate)
            frame.pts = None
            if written and abs(late) <= _DRIFT:
                late = 0
            for done in range(0, late, _RATE):
                yield np.zeros((layout.nb_channels, min(_RATE, late - done)), np.float32)
            written += max(late, 0)
            for part in resampler.resample(frame):
                run = np.asarray(part.to_ndarray(), np.float32)[:, max(-late, 0) :]
                written += run.shape[1]
                yield run


def _encoded(
    runs: Iterator[Floats], stream: AudioStream
) -> Generator[tuple[Fraction, list[Packet[AudioStream]]]]:
    written = 0
    for run in runs:
        for begin in range(0, run.shape[1], _BLOCK):
            block = np.nan_to_num(np.ascontiguousarray(run[:, begin : begin + _BLOCK])).clip(-1, 1)
            frame = AudioFrame.from_ndarray(block, "fltp", stream.codec_context.layout.name)
            frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), written
            written += block.shape[1]
            yield Fraction(written, _RATE), stream.encode(frame)
