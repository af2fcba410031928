"""Write sources and results from known pictures and labels, without the engine."""

from fractions import Fraction

import av
import cv2
import numpy as np

from segcore.formats.shots import ShotHierarchy
from segcore.params import Params
from segcore.results.result import Result
from segcore.video.reader import VideoReader
from tests.results.given_labels import write_given_labels


def shot(first, last, regions=1.0, merges=(), counts=(), layers=None):
    pairs = np.array(merges, np.int32).reshape(-1, 2)
    return ShotHierarchy(first, last, regions, pairs, np.array(counts, np.float32), layers)


def write_source(path, pictures, milliseconds=None, sound=False):
    """Lossless video with the given frame times. Its sound is silent but for a beep at 0.5 s."""
    milliseconds = milliseconds or [40 * t for t in range(len(pictures))]
    with av.open(path, "w", "matroska") as file:
        video = file.add_stream("ffv1", 25, time_base=Fraction(1, 1000))
        video.height, video.width, channels = pictures[0].shape
        video.pix_fmt = "bgra" if channels == 4 else "bgr0"
        audio = file.add_stream("pcm_s16le", 48000, layout="mono") if sound else None
        for picture, time in zip(pictures, milliseconds, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, "rgba" if channels == 4 else "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if audio:
            t = np.arange(48 * (milliseconds[-1] + 40)) / 48000
            wave = 20000 * np.sin(2 * np.pi * 1000 * t) * ((t >= 0.5) & (t < 0.55))
            frame = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            file.mux([*audio.encode(frame), *audio.encode()])
    return path


def write_result(source, labels, out, shots=None, params=None):
    """A result with these labels, and random colours."""
    params = params or Params()
    colours = np.random.default_rng(0).integers(0, 256, (np.max(labels) + 9, 3), np.uint8)
    with VideoReader(source, **params.selection) as reader:
        shots = shots or [shot(0, len(reader.plan()) - 1)]
    manifest = write_given_labels(source, labels, out, params, colours, shots)
    return Result.in_folder(out, manifest, source)


def decode(path, layout="rgb24", codec=None):
    """A video's pictures and their times, by PyAV alone."""
    with av.open(path) as file:
        stream = file.streams.video[0]
        decoder = av.CodecContext.create(codec, "r") if codec else stream.codec_context
        frames = [frame for packet in file.demux(stream) for frame in decoder.decode(packet)]
        times = [float(frame.pts * stream.time_base) for frame in frames]
        return np.stack([frame.to_ndarray(format=layout) for frame in frames]), np.array(times)


def beep_time(path):
    """When a video's sound first gets loud."""
    with av.open(path) as file:
        for frame in file.decode(audio=0):
            loud = np.flatnonzero(np.abs(frame.to_ndarray()[0]) > 0.2)
            if len(loud):
                return frame.time + loud[0] / frame.sample_rate


def as_ids(rgb):
    return rgb @ np.array([1, 256, 65536], np.int32)


def blobs(size, count, seed=0):
    """Labels with ragged regions of all sizes, some in several pieces or with holes."""
    noise = np.random.default_rng(seed).random((count, size[1] // 8 + 1, size[0] // 8 + 1))
    smooth = [cv2.GaussianBlur(layer, (0, 0), 1.5) for layer in noise]
    fields = [cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in smooth]
    return np.argmax(fields, axis=0).astype(np.int32) + 1
