"""The source's sound, cut to a span of its video and fed to a muxer in step."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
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
from segcore.video.container import format_name, is_audible, ratio
from segcore.video.facts import Limits
from segcore.video.reader import open_source
from segcore.video.timeline import Splices
from segcore.video.track import Track

_NO_LIMITS = Limits(max_pixels=None, max_seconds=None, max_frames=None)
_RATE = 48_000
_BLOCK = 960  # Samples that are encoded at a time, so that the sound ends within 20 ms.
_DRIFT = _RATE // 50  # Samples by which timestamps may stray before the sound is cut or padded.
_PRE_ROLL = Fraction(1, 10)  # A decoder needs the packets just before the first that is heard.


Advance = Callable[[Fraction], None]
"""Writes the sound up to a time on the output's timeline."""


@dataclass(frozen=True)
class Sound:
    """Where an output's sound comes from."""

    source: Path
    start: Fraction | float = 0.0
    """Seconds from the source's first frame to the output's time 0."""


@contextmanager
def sound_track(sound: Sound | None, output: OutputContainer, codec: str) -> Iterator[Advance]:
    """Add a sound stream to `output`, if the source has one, and give the means to fill it.

    AAC is copied where `codec` is AAC too. Anything else is encoded.
    """
    with ExitStack() as stack:
        track = stack.enter_context(open_source(sound.source, _NO_LIMITS)) if sound else None
        if not (sound and isinstance(track, Track) and track.info.has_audio):
            yield lambda _: None
            return
        container, _ = stack.enter_context(track.open())
        stream = max(
            filter(is_audible, container.streams.audio),
            key=lambda stream: bool(stream.disposition & Disposition.default),
        )
        start, encoder = Fraction(sound.start), None
        if codec == "aac" and _copies(container, stream):
            target = output.add_stream_from_template(stream)
            steps = _copied(container, stream, target, track.origin + start)
        else:
            encoder = _add_encoder(output, codec, stream)
            guide = stack.enter_context(closing(track.splice_offsets()))
            splices = Splices(-track.origin, track.broadcast, guide)
            steps = _encoded(_samples(container, stream, encoder, splices, start), encoder)
        stack.enter_context(closing(steps))
        reached = -_PRE_ROLL

        def advance(time: Fraction) -> None:
            nonlocal reached
            while reached < time and (step := next(steps, None)):
                reached, packets = step
                output.mux(packets)

        yield advance
        if encoder is not None:
            output.mux(encoder.encode(None))


def _copies(container: InputContainer, stream: AudioStream) -> bool:
    """Browsers play AAC, and these containers time it well enough to be taken as it is."""
    context = stream.codec_context
    return (
        context.name == "aac"
        and bool(context.extradata)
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
    splices: Splices,
    start: Fraction,
) -> Iterator[Floats]:
    """(channels, n) runs that follow one another from `start`, with silence in the gaps."""
    layout = target.codec_context.layout
    unit = ratio(stream.time_base)
    resampler, source_format = None, None
    expected, written = Fraction(0), 0
    for packet in _demuxed(container, stream):
        time = expected if packet.pts is None else splices.place(packet.pts * unit, expected)
        expected = time + (packet.duration or 0) * unit
        if packet.duration and expected < start - _PRE_ROLL:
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
            late = round((time - start) * _RATE) - written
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
