"""Outputs stay in step with their source, as the real `ffmpeg` sees them."""

import json
import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest

from segcore.video.reader import VideoReader
from segcore.video.timing import Timing
from segcore.video.writer import Encoder, Sound, join
from tests.video.footage import SIZE, number_of, write

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg command")
NTSC = Fraction(1000, 1001)
RATES = [24 * NTSC, 24, 25, 30 * NTSC, 60 * NTSC]
KINDS = ["labels", "h264", "render", "grey", "prores", "vp9"]


def picture_for(kind, rgb):
    if kind == "labels":
        return (rgb[..., 1] > 128).astype(np.int32) * 0xFFFFFF
    opaque = np.pad(rgb, [(0, 0), (0, 0), (0, 1)], constant_values=255)
    return {"h264": rgb, "render": rgb, "grey": rgb[..., 1]}.get(kind, opaque)


def copied(source, kind, aspect=None, **selection):
    """The source's pictures and sound, written in two parts and joined."""
    parts = [source.with_name(f"{kind}-{number}") for number in range(3)]
    with VideoReader(source, **selection) as reader:
        index = reader.plan()
        for part, span in zip(parts, [(0, 7), (7, None)], strict=False):
            with Encoder(part, kind, reader.size, reader.frame_rate, aspect=aspect) as encoder:
                for frame in reader.frames(*span):
                    encoder.write(picture_for(kind, frame.rgb()))
    join(parts[:2], parts[2], kind, index.timing(), Sound(source, index.start_time))
    return parts[2]


def paired(main, other):
    """The numbers that FFmpeg's `overlay` finds in `other` at each frame of `main`."""
    command = ["ffmpeg", "-v", "error", "-i", main, "-i", other, "-filter_complex", "overlay"]
    command += ["-vsync", "passthrough", "-pix_fmt", "rgb24", "-an", "-f", "rawvideo", "-"]
    content = subprocess.run(command, capture_output=True, check=True).stdout
    return list(map(number_of, np.frombuffer(content, np.uint8).reshape(-1, *SIZE[::-1], 3)))


def probed(path, entries):
    command = ["ffprobe", "-v", "error", "-select_streams", "v", "-show_entries", entries]
    return json.loads(subprocess.check_output([*command, "-of", "json", path]))


@needs_ffmpeg
@pytest.mark.slow
@pytest.mark.parametrize("rate", [*RATES, None])
def test_every_output_pairs_frame_for_frame_with_its_source(tmp_path, rate):
    if rate:
        source = write(tmp_path / "clip", 30, rate=rate, beep=0.2)
    else:
        source, jitter = tmp_path / "clip", "settb=1/90000,setpts=N*3001+mod(N*N*37\\,900)"
        command = ["ffmpeg", "-v", "error", "-i", write(tmp_path / "even"), "-vf", jitter]
        options = ["-vsync", "passthrough", "-enc_time_base", "1/90000", "-f", "mp4"]
        subprocess.run([*command, *options, source], check=True)
    for kind in KINDS:
        output = copied(source, kind)
        assert paired(source, output) == paired(output, source) == list(range(30)), kind


@needs_ffmpeg
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["labels", "grey", "vp9"])
def test_matroska_outputs_pair_with_a_source_that_counts_milliseconds(tmp_path, kind):
    source = write(tmp_path / "clip", 30, "mkv", rate=24 * NTSC)
    output = copied(source, kind)
    assert paired(source, output) == paired(output, source) == list(range(30))


@needs_ffmpeg
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["h264", "prores"])
@pytest.mark.parametrize(
    ("rate", "selection", "kept"),
    [(24 * NTSC, {}, 1), (30, {"start": 0.2}, 1), (60 * NTSC, {"max_fps": 30000 / 1001}, 2)],
)
def test_a_rate_rounded_to_milliseconds_is_constant_again(tmp_path, kind, rate, selection, kept):
    output = copied(write(tmp_path / "clip", 30, "mkv", rate=rate), kind, **selection)
    facts = probed(output, "stream=r_frame_rate,avg_frame_rate:packet=duration")
    assert set(map(Fraction, facts["streams"][0].values())) == {Fraction(rate) / kept}
    assert len({packet["duration"] for packet in facts["packets"]}) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_timecode_pixel_shape_and_length_are_carried_through(tmp_path, kind):
    def stamped(stream):
        stream.metadata["timecode"] = "03:00:05:06"

    source = write(tmp_path / "clip", 30, "mov", rate=24 * NTSC, prepare=stamped)
    with VideoReader(copied(source, kind, Fraction(2), start=0.83)) as reader:
        assert reader.info.timecode == "03:00:06:02"
        assert reader.size == (192, 64) or kind in ("grey", "vp9")
        assert reader.info.duration == pytest.approx(10 / 23.976, abs=0.001)
        assert reader.plan().timing().constant_rate == 24 * NTSC


@pytest.mark.parametrize(
    ("timecode", "frames", "kept", "expected"),
    [
        ("00:00:59;28", 2, 1, "00:01:00;02"),
        ("00:09:59;29", 1, 1, "00:10:00;00"),
        ("01:01:00;02", 0, 1, "01:01:00;02"),
        ("23:59:59:29", 1, 1, "00:00:00:00"),
        ("10:00:00:20", 0, 2, "10:00:00:10"),
    ],
)
def test_timecode_counts_on_and_drops_frames(timecode, frames, kept, expected):
    rate = 30000 / 1001
    timing = Timing(np.arange(9) * kept / rate, rate, timecode, frames / rate)
    assert timing.first_timecode == expected


@needs_ffmpeg
@pytest.mark.parametrize(("kind", "decoder"), [("vp9", "libvpx-vp9"), ("prores", "prores")])
def test_alpha_survives_joining(tmp_path, kind, decoder):
    alphas = [0, 60, 120, 180, 240, 255]
    parts = [tmp_path / str(number) for number in range(3)]
    for number, part in enumerate(parts):
        with Encoder(part, kind, (32, 32), 25) as encoder:
            for alpha in alphas[2 * number : 2 * number + 2]:
                encoder.write(np.full((32, 32, 4), [200, 90, 30, alpha], np.uint8))
    join(parts, tmp_path / "out", kind, Timing(np.arange(7) / 25, 25))
    command = ["ffmpeg", "-v", "error", "-c:v", decoder, "-i", tmp_path / "out", "-pix_fmt", "rgba"]
    content = subprocess.check_output([*command, "-f", "rawvideo", "-"])
    assert list(content[3 :: 32 * 32 * 4]) == pytest.approx(alphas, abs=2)
    with VideoReader(tmp_path / "out") as reader:
        assert [int(f.alpha()[0, 0]) for f in reader.frames()] == pytest.approx(alphas, abs=2)


@pytest.mark.parametrize(("noise", "level"), [(0, 13), (255, 32)])
def test_h264_states_a_level_that_its_bit_rate_meets(tmp_path, noise, level):
    pictures = np.random.default_rng(0).integers(0, noise + 1, (30, 240, 320, 3), np.uint8)
    with Encoder(tmp_path / "part", "h264", (320, 240), 30) as encoder:
        for picture in pictures:
            encoder.write(picture)
    join([tmp_path / "part"], tmp_path / "out", "h264", Timing(np.arange(31) / 30, 30))
    with av.open(tmp_path / "out") as container:
        stream = container.streams.video[0]
        record = stream.codec_context.extradata
        assert len(list(container.decode(stream))) == 30
        assert stream.bit_rate <= {13: 768_000, 32: 20_000_000}[level]
    assert record[3] == record[11] == level


@pytest.mark.parametrize("kind", ["labels", "h264"])
def test_a_frame_may_last_for_hours(tmp_path, kind):
    with Encoder(tmp_path / "part", kind, (16, 16), 25) as encoder:
        for _ in range(3):
            encoder.write(picture_for(kind, np.zeros((16, 16, 3), np.uint8)))
    times = np.array([0, 0.033337, 9000, 9000.04])
    join([tmp_path / "part"], tmp_path / "out", kind, Timing(times, 25))
    with VideoReader(tmp_path / "out") as reader:
        assert reader.plan().times[:3] == pytest.approx(times[:3], abs=1e-5)


@pytest.mark.parametrize("size", [(1, 16384), (16384, 1), (1, 1), (3, 2)])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_any_accepted_size_can_be_written(tmp_path, kind, size):
    with Encoder(tmp_path / "part", kind, size, 25) as encoder:
        encoder.write(picture_for(kind, np.full((*size[::-1], 3), 255, np.uint8)))
    join([tmp_path / "part"], tmp_path / "out", kind, Timing(np.array([0, 0.04]), 25))
    with VideoReader(tmp_path / "out") as reader:
        assert next(reader.frames()).rgb().min() > 250
