"""The source's sound, cut to a span of its video and fed to a muxer in step."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby

import av
import numpy as np
from av import AudioFrame, AudioResampler, Packet
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from segcore._util.arrays import Floats
from segcore.video.decode.chain import Chain
from segcore.video.decode.container import Location, format_name, is_audible, ratio
from segcore.video.decode.decoder import DEMUX_ERRORS
from segcore.video.decode.packets import BROADCAST
from segcore.video.decode.stream import StreamReader
from segcore.video.decode.timeline import Splices
from segcore.video.encode.mux import OPUS_DELAY, Muxer
from segcore.video.metadata import NO_LIMITS
from segcore.video.reader import open_source

_RATE = 48_000
_BLOCK = 960  # Samples that are encoded at a time, so that the sound ends within 20 ms.
_DRIFT = _RATE // 50  # Samples by which timestamps may stray before the sound is cut or padded.
_PRE_ROLL = Fraction(1, 10)  # A decoder needs the packets just before the first that is heard.


Advance = Callable[[Fraction], None]
"""Writes the sound up to a time on the output's timeline."""


@dataclass(frozen=True)
class Sound:
    """Where an output's sound comes from."""

    source: Location
    start: Fraction | float = 0.0
    """Seconds from the source's first frame to the output's time 0."""


@contextmanager
def sound_track(sound: Sound | None, writer: Muxer, codec: str) -> Iterator[Advance]:
    """Add a sound stream, if the source has one, and give the means to fill it.

    AAC is copied where `codec` is AAC too. Anything else is encoded.
    """
    with ExitStack() as stack:
        source = stack.enter_context(open_source(sound.source, NO_LIMITS)) if sound else None
        if not (sound and isinstance(source, StreamReader | Chain) and source.info.has_audio):
            yield lambda _: None
            return
        links = source.links() if isinstance(source, Chain) else [(0.0, source)]
        links = [(offset, track) for offset, track in links if track.info.has_audio]
        container, _ = stack.enter_context(links[0][1].open())
        stream = _main_stream(container)
        start, encoder = Fraction(sound.start), None
        if codec == "aac" and _copies(container, stream):
            target = writer.output.add_stream_from_template(stream)
            steps = _copied(container, stream, target, links[0][1].header.origin + start)
        else:
            encoder = _add_encoder(writer.output, codec, stream)
            frames = (frame for link in links for frame in _decoded(*link, float(start)))
            # Opus's lead-in must not lie before 0: FFmpeg 5 would delay the video by as much.
            lead = OPUS_DELAY if codec == "libopus" else Fraction(0)
            runs = _samples(frames, encoder, float(start + lead))
            steps = _encoded(runs, encoder, int(lead * _RATE))
        stack.enter_context(closing(steps))
        reached = -_PRE_ROLL

        def advance(time: Fraction) -> None:
            nonlocal reached
            while reached < time and (step := next(steps, None)):
                reached, packets = step
                for packet in packets:
                    writer.add_sound(packet)

        yield advance
        for packet in encoder.encode(None) if encoder else ():
            writer.add_sound(packet)


def _main_stream(container: InputContainer) -> AudioStream:
    audible = filter(is_audible, container.streams.audio)
    return max(audible, key=lambda stream: bool(stream.disposition & Disposition.default))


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
    except DEMUX_ERRORS:
        return  # The sound ends here.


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


def _decoded(
    offset: float, track: StreamReader, start: float
) -> Iterator[tuple[float, AudioFrame]]:
    """The sound from about `start` on, with its times if the pictures begin at `offset`."""
    with track.open() as (container, _), closing(track.splice_offsets()) as guide:
        stream = _main_stream(container)
        unit, header = float(ratio(stream.time_base)), track.header
        splices = Splices(offset - header.origin, header.info.container in BROADCAST, guide)
        expected = offset
        for packet in _demuxed(container, stream):
            time = expected if packet.pts is None else splices.place(packet.pts * unit, expected)
            expected = time + (packet.duration or 0) * unit
            if packet.duration and expected < start - _PRE_ROLL:
                continue
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue  # A broken packet becomes a moment of silence.
            if frames and packet.pts is not None and frames[0].pts is not None:
                time += (frames[0].pts - packet.pts) * unit  # The decoder's delay and skips.
            for frame in frames:
                yield time, frame
                expected = time = time + frame.samples / frame.sample_rate


def _samples(
    frames: Iterable[tuple[float, AudioFrame]], target: AudioStream, start: float
) -> Iterator[Floats]:
    """(channels, n) runs that follow one another from `start`, with silence in the gaps."""
    layout = target.codec_context.layout
    written = 0
    for _, alike in groupby(frames, lambda timed: _sample_format(timed[1])):
        resampler = AudioResampler("fltp", layout, _RATE)
        for time, frame in alike:
            late = round((time - start) * _RATE) - written
            if written and abs(late) <= _DRIFT:
                late = 0
            for done in range(0, late, _RATE):
                yield np.zeros((layout.nb_channels, min(_RATE, late - done)), np.float32)
            written += max(late, 0)
            frame.pts = None
            for part in resampler.resample(frame):
                run = np.asarray(part.to_ndarray(), np.float32)[:, max(-late, 0) :]
                written += run.shape[1]
                yield run


def _sample_format(frame: AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _encoded(
    runs: Iterator[Floats], stream: AudioStream, written: int
) -> Generator[tuple[Fraction, list[Packet[AudioStream]]]]:
    for run in runs:
        for begin in range(0, run.shape[1], _BLOCK):
            block = np.nan_to_num(np.ascontiguousarray(run[:, begin : begin + _BLOCK])).clip(-1, 1)
            frame = AudioFrame.from_ndarray(block, "fltp", stream.codec_context.layout.name)
            frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), written
            written += block.shape[1]
            yield Fraction(written, _RATE), stream.encode(frame)
