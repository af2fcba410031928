"""Encoders, joining, sound, and reading labels back."""

import io
from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import pytest

from segcore.errors import ResultError
from segcore.video.encode.yuv import painted_yuv, rgb_yuv
from segcore.video.labels import LabelVideo
from segcore.video.reader import VideoReader
from segcore.video.writer import Encoder, Sound, Timing, join, paint_table
from tests.video.footage import CONTAINERS, SIZE, read, texture, write

TIMES = [Fraction(time, 2000) for time in (0, 3, 5, 80, 161, 7000, 7066, 7200, 9000)]


def encode(path, kind, pictures, times=TIMES):
    with Encoder(path, kind, pictures[0].shape[1::-1], 25) as encoder:
        for picture, (begin, end) in zip(pictures, pairwise(times), strict=False):
            encoder.write(picture, begin, end - begin)
    return path


def in_parts(tmp_path, kind, pictures):
    spans = [(0, 3), (3, 4), (4, 8)]
    parts = [encode(tmp_path / f"part{a}", kind, pictures[a:b], TIMES[a:]) for a, b in spans]
    join(parts, tmp_path / "whole", kind, Timing(np.array(TIMES, float), 25))
    return tmp_path / "whole"


def decoded(path, layout):
    with av.open(path) as container:
        frames = list(container.decode(video=0))
        seconds = container.duration / av.time_base
    return [f.to_ndarray(format=layout) for f in frames], [f.time for f in frames], seconds


def random_labels(size, count=8):
    return np.random.default_rng(0).integers(0, 1 << 24, (count, size[1], size[0]), np.int32)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (97, 65)])
def test_labels_are_exact_through_every_reader(tmp_path, size):
    labels = random_labels(size)
    path = in_parts(tmp_path, "labels", labels)
    pictures, times, seconds = decoded(path, "rgb24")
    assert np.array_equal(np.array(pictures) @ [1, 256, 65536], labels)
    assert [*times, seconds] == pytest.approx(TIMES, abs=0.00051)

    capture = cv2.VideoCapture(str(path))
    assert capture.get(cv2.CAP_PROP_FRAME_COUNT) == 8
    assert np.array_equal([capture.read()[1] @ [65536, 256, 1] for _ in labels], labels)
    capture.release()

    for file in (path, io.BytesIO(path.read_bytes())):
        with LabelVideo(file) as video:
            assert len(video) == 8
            for index in (5, 0, 7, 1, 2, 2):
                assert np.array_equal(video.read(index), labels[index])
            assert np.array_equal(list(video.frames(3)), labels[3:])


def test_one_label_frame_costs_few_bytes(tmp_path):
    class Metered(io.BytesIO):
        taken = 0

        def read(self, size):
            self.taken += size
            return super().read(size)

    labels = random_labels((96, 64), 300)
    times = [Fraction(number, 25) for number in range(301)]
    file = Metered(encode(tmp_path / "labels", "labels", labels, times).read_bytes())
    with LabelVideo(file) as video:
        assert np.array_equal(video.read(250), labels[250])
    assert file.taken < len(file.getvalue()) / 10


def test_a_truncated_label_video_is_an_error(tmp_path):
    path = encode(tmp_path / "labels", "labels", random_labels(SIZE))
    path.write_bytes(path.read_bytes()[:80_000])
    with pytest.raises(ResultError), LabelVideo(path) as video:
        list(video.frames())


@pytest.mark.parametrize(
    ("kind", "layout", "error"),
    [("h264", "rgb24", 5), ("grey", "gray", 0), ("prores", "rgba", 1), ("vp9", "rgb24", 4)],
)
@pytest.mark.parametrize("size", [(96, 64), (35, 21)])
def test_pictures_and_times_survive_joining(tmp_path, kind, layout, error, size):
    rgb = np.array([texture(seed, size, grain=200) for seed in range(8)])
    rgba = np.pad(rgb, [(0, 0)] * 3 + [(0, 1)], constant_values=255)
    given = {"h264": rgb, "grey": rgb[..., 0]}.get(kind, rgba)
    pictures, times, seconds = decoded(in_parts(tmp_path, kind, given), layout)
    expected = rgb if kind == "vp9" else given
    assert (
        np.abs(np.array(pictures)[:, : size[1], : size[0]].astype(int) - expected).mean() <= error
    )
    assert [*times, seconds] == pytest.approx(TIMES, abs=0.00051)


def test_h264_is_what_browsers_play_and_the_same_every_time(tmp_path):
    pictures = [texture(seed, (35, 21)) for seed in range(8)]
    content = in_parts(tmp_path, "h264", pictures).read_bytes()
    assert in_parts(tmp_path, "h264", pictures).read_bytes() == content
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(tmp_path / "whole") as container:
        frame = next(container.decode(video=0))
    assert (frame.format.name, frame.width, frame.height) == ("yuv420p", 36, 22)
    assert frame.colorspace == frame.color_primaries == frame.color_trc == frame.color_range == 1


def test_yuv_kernels_agree_with_the_formula():
    random = np.random.default_rng(0)
    colours = random.integers(0, 256, (5, 3), np.uint8)
    labels = random.integers(0, 5, (3, 4), np.int32).repeat(3, 0).repeat(3, 1)[:, :11]
    rgb = np.pad(colours[labels], [(0, 1), (0, 1), (0, 0)], mode="edge") / 255
    luma = rgb @ [0.2126, 0.7152, 0.0722]
    chroma = np.array([(rgb[..., 2] - luma) / 1.8556, (rgb[..., 0] - luma) / 1.5748])
    chroma = chroma.reshape(2, 5, 2, 6, 2).mean(axis=(2, 4))
    expected = np.concatenate([16 + 219 * luma.ravel(), 128 + 224 * chroma.ravel()])
    assert np.abs(rgb_yuv(colours[labels]).ravel() - expected).max() <= 0.51
    assert np.abs(painted_yuv(labels, paint_table(colours)).ravel() - expected).max() <= 1


def test_a_guide_changes_only_the_pixels_beside_an_outline():
    labels = np.repeat([[0] * 4 + [1] * 4], 2, axis=0).astype(np.int32)
    table = paint_table(np.array([[0] * 3, [255] * 3], np.uint8))
    guide = np.full((2, 8, 3), 128, np.uint8)
    assert painted_yuv(labels, table, guide)[0].tolist() == [16] * 3 + [126] * 2 + [235] * 3


@pytest.mark.parametrize("labels", [np.full((4, 4), 2), np.full((4, 4), -1), np.zeros((4, 6))])
def test_a_failed_encoder_leaves_no_file(tmp_path, labels):
    table = paint_table(np.zeros((2, 3), np.uint8))
    with pytest.raises(ValueError), Encoder(tmp_path / "out", "h264", (4, 4), 25) as encoder:
        for number in range(5):
            encoder.paint(np.ones((4, 4), np.int32), table, number, 1)
        encoder.paint(labels.astype(np.int32), table, 5, 1)
    assert not list(tmp_path.iterdir())


def with_sound(source, path, kind="h264", **selection):
    with VideoReader(source, **selection) as reader:
        sound = Sound(source, reader.plan().start_time)
        with Encoder(path, kind, (16, 16), reader.frame_rate, sound) as encoder:
            for frame in reader.frames():
                blank = np.zeros((16, 16, 3 if kind == "h264" else 4), np.uint8)
                encoder.write(blank, frame.time, frame.duration)
    return path


def heard(path):
    """The times at which the tone starts, after the video's first frame, and the sound's end."""
    with av.open(path) as container:
        zero = next(container.decode(video=0)).time
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    times = np.concatenate([f.time + np.arange(f.samples) / f.sample_rate for f in frames]) - zero
    loud = times[np.concatenate([np.abs(frame.to_ndarray()[0]) > 0.25 for frame in frames])]
    return loud[np.diff(loud, prepend=-9) > 0.2].tolist(), times[-1]


@pytest.mark.parametrize("kind", [kind for kind, recipe in CONTAINERS.items() if recipe[3]])
@pytest.mark.parametrize(
    ("selection", "onset", "length"),
    [({}, 1.0, 1.6), ({"start": 0.5, "end": 1.32, "max_fps": 10}, 0.48, 0.8)],
)
@pytest.mark.slow
def test_sound_stays_in_step(tmp_path, kind, selection, onset, length):
    source = write(tmp_path / "clip", 40, kind, beep=1.0)
    onsets, end = heard(with_sound(source, tmp_path / "out", **selection))
    # AVI cannot record an MP3 encoder's delay, so the source itself is that much late.
    assert onsets == pytest.approx([onset], abs=0.025 if kind == "h264.avi" else 0.003)
    assert end == pytest.approx(length, abs=0.05)


@pytest.mark.parametrize("output", ["h264", "prores", "vp9"])
@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts"])
@pytest.mark.slow
def test_sound_follows_a_late_start(tmp_path, kind, output):
    source = write(tmp_path / "clip", 40, kind, beep=1.0, offset=70)
    onsets, _ = heard(with_sound(source, tmp_path / "out", output, start=0.4))
    assert onsets == pytest.approx([0.6], abs=0.003)


def test_sound_follows_an_edit_list(tmp_path):
    source = write(tmp_path / "clip", 40, beep=1.0, offset=-0.24)
    assert len(read(source)) == 34
    assert heard(with_sound(source, tmp_path / "out"))[0] == pytest.approx([0.76], abs=0.003)


@pytest.mark.parametrize(("kind", "count"), [("ts", 8), ("ogv", 3)])
def test_sound_stays_in_step_over_many_joined_recordings(tmp_path, kind, count):
    one = write(tmp_path / "clip", 25, kind, beep=0.6).read_bytes()
    (tmp_path / "all").write_bytes(count * one)
    onsets, _ = heard(with_sound(tmp_path / "all", tmp_path / "out"))
    assert onsets == pytest.approx(np.arange(count) + 0.6, abs=0.025)


def test_aac_is_copied_when_parts_are_joined(tmp_path):
    def payloads(path):
        with av.open(path) as container:
            return [bytes(packet) for packet in container.demux(audio=0) if packet.size]

    source = write(tmp_path / "clip", 40, beep=1.0)
    part = encode(tmp_path / "part", "h264", [texture(0)] * 2, [0, 1, 1.6])
    timing = Timing(np.array([0, 1, 1.6]), 25)
    join([part], tmp_path / "out", "h264", timing, Sound(lambda: source.open("rb")))
    assert payloads(tmp_path / "out") == payloads(source)
    join([part], tmp_path / "out", "h264", timing, Sound(write(tmp_path / "silent", 2)))
    with av.open(tmp_path / "out") as container:
        assert not container.streams.audio
