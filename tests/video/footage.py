"""Small generated videos whose frames show their own number, written with PyAV alone."""

from fractions import Fraction

import av
import cv2
import numpy as np

from segcore.video.reader import VideoReader

SIZE = (96, 64)
BEEP_RATE = 48_000

# Name: (muxer, codec, pixel format, sound codec)
CONTAINERS = {
    "mp4": ("mp4", "libx264", "yuv420p", "aac"),
    "mov": ("mov", "prores_aw", "yuv422p10le", "pcm_s16le"),
    "hevc.mp4": ("mp4", "libx265", "yuv420p", None),
    "mkv": ("matroska", "libx264", "yuv420p", "aac"),
    "webm": ("webm", "libvpx-vp9", "yuv420p", "libopus"),
    "avi": ("avi", "mpeg4", "yuv420p", "pcm_s16le"),
    "h264.avi": ("avi", "libx264", "yuv420p", "libmp3lame"),
    "mjpeg.avi": ("avi", "mjpeg", "yuvj420p", None),
    "ts": ("mpegts", "libx264", "yuv420p", "aac"),
    "mpg": ("vob", "mpeg2video", "yuv420p", "mp2"),
    "mxf": ("mxf", "mpeg2video", "yuv420p", "pcm_s16le"),
    "flv": ("flv", "libx264", "yuv420p", "aac"),
    "ogv": ("ogg", "libvpx", "yuv420p", "libopus"),
    "wmv": ("asf", "wmv2", "yuv420p", "wmav2"),
    "gif": ("gif", "gif", "rgb8", None),
    "apng": ("apng", "apng", "rgb24", None),
    "y4m": ("yuv4mpegpipe", "rawvideo", "yuv420p", None),
    "ivf": ("ivf", "libvpx-vp9", "yuv420p", None),
    "h264": ("h264", "libx264", "yuv420p", None),
    "hevc": ("hevc", "libx265", "yuv420p", None),
    "mjpeg": ("mjpeg", "mjpeg", "yuvj420p", None),
}
_OPTIONS = {
    "libx264": {"g": "10", "bf": "2", "sc_threshold": "0", "preset": "veryfast"},
    "libx265": {
        "preset": "ultrafast",
        "x265-params": "log-level=none:keyint=10:min-keyint=10:pools=none:frame-threads=1",
    },
    "libvpx-vp9": {"g": "10", "deadline": "realtime", "cpu-used": "8", "b": "400k"},
    "libvpx": {"g": "10", "deadline": "realtime", "b": "400k"},
    "mpeg2video": {"g": "10", "bf": "2", "b": "800k"},
    "mpeg4": {"g": "10", "bf": "2", "b": "800k"},
    "wmv2": {"g": "10", "b": "800k"},
}


def texture(seed, size=SIZE, grain=6):
    """A smooth random RGB picture."""
    width, height = size
    coarse = np.random.default_rng(seed).integers(
        0, 256, (height // grain + 2, width // grain + 2, 3)
    )
    return cv2.resize(coarse.astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)


def numbered(number, size=SIZE):
    """A drifting texture under eight black or white bars that spell `number`."""
    width, height = size
    picture = np.roll(texture(0, size), number, axis=1)
    picture[: height // 2] = 255 * (number >> np.arange(width) * 8 // width & 1)[:, None]
    return picture


def number_of(rgb):
    height, width = rgb.shape[:2]
    bars = rgb[height // 4, width * np.arange(1, 16, 2) // 16, 1] > 128
    return int(bars @ (1 << np.arange(8)))


def write(
    path,
    pictures=30,
    kind="mp4",
    *,
    rate=25,
    times=None,
    beep=None,
    offset=0,
    options=None,
    muxer_options=None,
    prepare=None,
    **changes,
):
    """Encode RGB arrays, PyAV frames, or that many numbered frames.

    `times` are in milliseconds. `beep` adds sound, as the first stream: silence with a tone from
    that second on. `offset` delays both streams by some seconds. `prepare` gets the video stream.
    """
    muxer, codec, layout, sound = CONTAINERS[kind]
    codec, layout = changes.get("codec", codec), changes.get("layout", layout)
    if isinstance(pictures, int):
        pictures = [numbered(number) for number in range(pictures)]
    frames = [
        av.VideoFrame.from_ndarray(picture, "rgb24") if isinstance(picture, np.ndarray) else picture
        for picture in pictures
    ]
    unit = 1 / Fraction(rate) if times is None else Fraction(1, 1000)
    times = range(len(frames)) if times is None else times
    with av.open(path, "w", muxer, container_options=muxer_options or {}) as output:
        with_sound = beep is not None and sound is not None
        audio = output.add_stream(sound, BEEP_RATE) if with_sound and muxer != "mxf" else None
        stream = output.add_stream(codec, rate, time_base=unit)
        if with_sound and audio is None:
            audio = output.add_stream(sound, BEEP_RATE)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = frames[0].width, frames[0].height, layout
        context.options = {**_OPTIONS.get(codec, {}), **(options or {})}
        context.thread_count = 1
        if prepare:
            prepare(stream)
        packets = []
        if audio:
            audio.codec_context.layout = "mono"
            audio.codec_context.bit_rate = 64_000
            packets += _beep(audio, float(times[-1] * unit) + 1 / rate, beep, offset)
        for frame, time in zip(frames, times, strict=True):
            frame.pts, frame.time_base, frame.pict_type = time + round(offset / unit), unit, 0
            packets += stream.encode(frame)
        packets += stream.encode(None)
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _beep(stream, seconds, start, offset):
    time = np.arange(round(seconds * BEEP_RATE)) / BEEP_RATE
    wave = (0.5 * np.sin(2 * np.pi * 1000 * time) * (time >= start)).astype(np.float32)
    packets = []
    for begin in range(0, len(wave), 960):
        frame = av.AudioFrame.from_ndarray(wave[None, begin : begin + 960], "fltp", "mono")
        frame.sample_rate, frame.time_base = BEEP_RATE, Fraction(1, BEEP_RATE)
        frame.pts = begin + round(offset * BEEP_RATE)
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def remux(source, path, muxer, change, muxer_options=None):
    """Copy the video packets that `change` returns, given the list of them all."""
    with (
        av.open(str(source)) as container,
        av.open(str(path), "w", muxer, container_options=muxer_options or {}) as output,
    ):
        stream = container.streams.video[0]
        target = output.add_stream_from_template(stream, opaque=True)
        for packet in change([packet for packet in container.demux(stream) if packet.size]):
            packet.stream = target
            output.mux(packet)
    return path


def read(path, first=0, **settings):
    with VideoReader(path, **settings) as reader:
        return list(reader.frames(first))


def numbers(frames):
    return [number_of(frame.rgb()) for frame in frames]


def milliseconds(frames):
    return [round(frame.time * 1000) for frame in frames]
