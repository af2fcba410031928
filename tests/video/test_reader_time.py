"""Containers, timestamps and the choice of frames."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from segcore.errors import VideoError
from segcore.video.decode.decoder import Decoder
from segcore.video.index import FrameIndex
from segcore.video.probe import probe
from segcore.video.reader import VideoReader
from tests.video.footage import (
    CONTAINERS,
    SIZE,
    milliseconds,
    number_of,
    numbered,
    numbers,
    read,
    remux,
    write,
)


def facts(frames):
    return [
        (f.index, f.source_index, f.time, f.duration, f.source_time, f.rgb().tobytes())
        for f in frames
    ]


def steady(count):
    return list(range(0, 40 * count, 40))


@pytest.mark.parametrize("kind", CONTAINERS)
@pytest.mark.slow
def test_every_container_is_read_whatever_its_name(tmp_path, kind):
    path = write(tmp_path / "clip", 30, kind, beep=0.5).rename(tmp_path / "it's \"ひ%d\n:.jpg")
    info = probe(path)
    assert (info.width, info.height, info.frame_rate) == (*SIZE, 25)
    assert info.frames == pytest.approx(30, abs=2)
    assert info.duration == pytest.approx(1.2, abs=0.1)
    assert info.has_audio == (CONTAINERS[kind][3] is not None)
    frames = read(path)
    assert numbers(frames) == list(range(30))
    assert milliseconds(frames) == steady(30)
    assert facts(read(path, threads=3)) == facts(frames)
    for first in (1, 10, 11, 29, 30):
        assert facts(read(path, first)) == facts(frames[first:])
    with VideoReader(io.BytesIO(path.read_bytes())) as reader:
        for frame in frames[::-7]:
            alone = reader.frame_at(frame.source_index, float(frame.source_time))
            assert np.array_equal(alone.rgb(), frame.rgb())


class Pipe:
    def __init__(self):
        self.content = b""

    def write(self, chunk):
        self.content += chunk


@pytest.mark.parametrize("kind", ["webm", "mkv", "avi", "flv", "wmv", "mxf", "ivf", "mp4"])
def test_a_live_recording_that_states_no_length_is_whole(tmp_path, kind):
    pipe = Pipe()
    fragments = {"movflags": "frag_keyframe+empty_moov"} if kind == "mp4" else None
    write(pipe, 30, kind, muxer_options=fragments)
    (tmp_path / "live").write_bytes(pipe.content)
    with VideoReader(tmp_path / "live") as reader:
        assert len(reader.plan()) == 30
        assert numbers(reader.frames()) == list(range(30))


def test_a_browsers_recording_may_end_with_a_stray_byte(tmp_path):
    pipe = write(Pipe(), 30, "webm")
    (tmp_path / "live").write_bytes(pipe.content + b"\xa3")
    assert probe(tmp_path / "live").frames == len(read(tmp_path / "live")) == 30


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts"])
def test_variable_rate_and_a_late_start(tmp_path, kind):
    times = [0, 10, 50, 2050, 2060, 2100, 2500, 2540]
    frames = read(write(tmp_path / "clip", 8, kind, times=times, offset=100))
    assert milliseconds(frames) == times
    assert probe(tmp_path / "clip").duration > 2
    assert [round(frame.duration * 1000) for frame in frames[:-1]] == np.diff(times).tolist()


def retimed(tmp_path, times):
    def change(packets):
        for packet, time in zip(packets, times, strict=True):
            packet.pts = packet.dts = time
        return packets

    return remux(write(tmp_path / "a", len(times), "webm"), tmp_path / "b", "webm", change)


def test_repeated_timestamps_are_parted_without_shifting_the_rest(tmp_path):
    path = retimed(tmp_path, [0, 300, 300, 300, 340, 380, 380, 420])
    frames = read(path)
    assert numbers(frames) == list(range(8))
    assert milliseconds(frames) == [0, 300, 301, 302, 340, 380, 381, 420]
    with VideoReader(path) as reader:
        alone = [reader.frame_at(frame.source_index, frame.source_time) for frame in frames]
    assert numbers(alone) == list(range(8))


def test_a_clock_that_never_moves_gives_way_to_the_frame_rate(tmp_path):
    assert milliseconds(read(retimed(tmp_path, [0] * 12))) == steady(12)


@pytest.mark.parametrize("muxer", ["mp4", "matroska"])
def test_b_frames_without_display_times_are_timed_in_order(tmp_path, muxer):
    """As `ffmpeg -i raw.h264 -c copy` leaves them."""

    def in_file_order(packets):
        for number, packet in enumerate(packets):
            packet.time_base, packet.duration = Fraction(1, 25), 1
            packet.pts = packet.dts = number
        return packets

    source = write(tmp_path / "a", options={"b_strategy": "0"})
    path = remux(source, tmp_path / "b", muxer, in_file_order)
    frames = read(path)
    assert milliseconds(frames) == steady(30)
    assert facts(read(path, 23)) == facts(frames[23:])
    with VideoReader(path) as reader:
        alone = [reader.frame_at(frame.index, frame.time) for frame in frames[::-6]]
    assert numbers(alone) == [29, 23, 17, 11, 5]


@pytest.mark.parametrize("kind", ["wmv", "flv", "mkv"])
def test_a_clock_that_starts_late_does_not_count_as_length(tmp_path, kind):
    info = probe(write(tmp_path / "clip", 10, kind, offset=50_000))
    assert info.duration == pytest.approx(0.4, abs=0.1)


def test_a_chained_ogg_file_plays_on(tmp_path):
    later = [numbered(number, (192, 128)) for number in range(5, 12)]
    first, second = write(tmp_path / "a", 5, "ogv"), write(tmp_path / "b", later, "ogv", beep=0)
    (tmp_path / "both").write_bytes(first.read_bytes() + second.read_bytes())
    frames = read(tmp_path / "both")
    assert (numbers(frames), milliseconds(frames)) == (list(range(12)), steady(12))
    assert probe(tmp_path / "both").frames == 12
    assert facts(read(tmp_path / "both", 7)) == facts(frames[7:])
    (tmp_path / "cut").write_bytes(first.read_bytes() + second.read_bytes()[:60])
    with pytest.raises(VideoError, match="truncated"):
        read(tmp_path / "cut")


@pytest.mark.parametrize(
    ("muxer", "codec", "layout"), [("mpjpeg", "mjpeg", "yuvj420p"), ("image2pipe", "png", "rgb24")]
)
def test_a_stream_of_images_is_a_video(tmp_path, monkeypatch, muxer, codec, layout):
    monkeypatch.setitem(CONTAINERS, "stream", (muxer, codec, layout, None))
    assert numbers(read(write(tmp_path / "clip", 5, "stream"))) == list(range(5))


@pytest.mark.parametrize("kind", ["h264", "hevc"])
def test_a_raw_stream_keeps_the_rate_in_its_headers(tmp_path, kind):
    assert milliseconds(read(write(tmp_path / "clip", 6, kind, rate=50))) == list(range(0, 120, 20))


def test_an_edit_list_hides_the_frames_before_it(tmp_path):
    def start_at_frame_4(packets):
        shift = round(Fraction(4, 25) / Fraction(str(packets[0].time_base)))
        for packet in packets:
            packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
        return packets

    path = remux(write(tmp_path / "a"), tmp_path / "b", "mp4", start_at_frame_4)
    frames = read(path)
    assert numbers(frames) == list(range(4, 30))
    assert milliseconds(frames) == steady(26)
    assert probe(path).frames == 26
    assert facts(read(path, 19)) == facts(frames[19:])


@pytest.mark.parametrize("muxer", ["mpegts", "matroska", "mp4"])
@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "mp4"},
        {
            "kind": "mp4",
            "options": {"x264-params": "open-gop=1:b-adapt=0:keyint=11:repeat-headers=1"},
        },
        {"kind": "hevc.mp4"},
        {"kind": "mp4", "codec": "mpeg2video"},
    ],
    ids=["closed", "open-h264", "open-hevc", "open-mpeg2"],
)
@pytest.mark.slow
def test_a_start_between_key_frames_begins_at_the_next(tmp_path, settings, muxer):
    source = write(tmp_path / "a", 40, **settings)
    path = remux(source, tmp_path / "b", muxer, lambda packets: packets[3:])
    frames = read(path)
    found = numbers(frames)
    assert 10 <= found[0] <= 12
    assert found == list(range(found[0], 40))
    assert milliseconds(frames) == steady(len(frames))
    for first in range(8, 24, 3):
        assert facts(read(path, first)) == facts(frames[first:])


@pytest.mark.parametrize("offset", [0, 5000])
@pytest.mark.parametrize("kind", ["ts", "mpg"])
def test_broadcast_files_joined_end_to_end_play_on(tmp_path, kind, offset):
    later = [numbered(number) for number in range(33, 66)]
    halves = write(tmp_path / "a", 33, kind), write(tmp_path / "b", later, kind, offset=offset)
    (tmp_path / "both").write_bytes(b"".join(half.read_bytes() for half in halves))
    frames = read(tmp_path / "both")
    assert numbers(frames) == list(range(66))
    assert milliseconds(frames) == steady(66)
    assert facts(read(tmp_path / "both", 50)) == facts(frames[50:])


@pytest.mark.parametrize("kind", ["mp4", "mkv", "avi"])
@pytest.mark.parametrize("rate", [30, Fraction(30000, 1001)])
def test_start_and_end_are_exact_to_the_frame(tmp_path, kind, rate):
    path = write(tmp_path / "clip", 40, kind, rate=rate)
    for first, stop in [(0, 1), (1, 2), (10, 20), (13, 29), (38, 40)]:
        with VideoReader(path, start=float(first / rate), end=float(stop / rate)) as reader:
            frames = list(reader.frames())
            assert len(reader.plan()) == stop - first
        assert numbers(frames) == [f.source_index for f in frames] == list(range(first, stop))
        assert frames[0].time == 0
        assert float(frames[0].source_time) == pytest.approx(first / rate, abs=0.001)
    assert numbers(read(path, start=float(10.5 / rate), end=float(12.5 / rate))) == [11, 12]


def test_a_span_without_frames_is_refused(tmp_path):
    with pytest.raises(VideoError, match=r"lasts 1\.20 s") as caught:
        read(write(tmp_path / "clip"), start=5)
    assert caught.value.code == "empty_range"


@pytest.mark.parametrize("kind", ["mp4", "mkv"])
def test_max_fps_thins_the_frames_and_keeps_the_length(tmp_path, kind):
    path = write(tmp_path / "clip", 60, kind, rate=30)
    frames = read(path, start=0.5, max_fps=10)
    assert numbers(frames) == [frame.source_index for frame in frames] == list(range(15, 60, 3))
    assert float(sum(frame.duration for frame in frames)) == pytest.approx(1.5, abs=0.002)
    assert facts(read(path, 9, start=0.5, max_fps=10)) == facts(frames[9:])
    assert len(read(path, max_fps=30)) == len(read(path, max_fps=100)) == 60
    assert len(read(path, max_fps=12)) == 24


@pytest.fixture
def decoded(monkeypatch):
    """The frames that any decoder gives."""
    frames = []

    def counting(self, packets, decode=Decoder.frames):
        for frame in decode(self, packets):
            frames.append(frame.pts)
            yield frame

    monkeypatch.setattr(Decoder, "frames", counting)
    return frames


def test_single_frames_are_reached_without_decoding_the_early_ones(tmp_path, decoded):
    with VideoReader(write(tmp_path / "clip", 200)) as reader:
        decoded.clear()
        assert number_of(reader.frame_at(104, 104 / 25).rgb()) == 104
        assert len(decoded) == 5
        steps = [105, 106, 107, 106, 107, 108]
        assert numbers(reader.frame_at(index, index / 25) for index in steps) == steps
        assert len(decoded) == 5 + 4
        with pytest.raises(VideoError, match="no frame 200"):
            reader.frame_at(200, 8)
        assert number_of(reader.frame_at(3, 3 / 25).rgb()) == 3


class Counted(io.BytesIO):
    count = 0

    def read(self, size=-1):
        content = super().read(size)
        Counted.count += len(content)
        return content


@pytest.mark.parametrize("kind", [kind for kind in CONTAINERS if kind not in ("gif", "apng")])
@pytest.mark.slow
def test_a_stored_index_leads_straight_to_any_frames(tmp_path, kind, decoded):
    path = write(tmp_path / "clip", 120, kind, beep=1)
    with VideoReader(path, start=0.2, max_fps=12.5) as reader:
        reader.plan().save(tmp_path / "index")
        frames = list(reader.frames())
    index = FrameIndex.load(tmp_path / "index")
    assert index.source_index.tolist() == numbers(frames) == list(range(5, 120, 2))
    for first in (56, 41, 13):
        decoded.clear()
        with VideoReader(lambda: path.open("rb"), index=index) as reader:
            assert facts(reader.frames(first, first + 2)) == facts(frames[first : first + 2])
        assert len(decoded) <= 3 + index.lead_in(first)
        # In MPEG-PS, a small key frame that shares a pack with others has no offset of its own.
        assert index.lead_in(first) <= 11 or kind == "mpg"


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts", "avi", "h264"])
@pytest.mark.slow
def test_a_chunk_reads_only_its_part_of_the_file(tmp_path, kind):
    noise = np.random.default_rng(0).integers(0, 256, (400, 64, 96, 3), np.uint8)
    options = {"b": "8M"} if kind == "avi" else {"crf": "5", "preset": "ultrafast"}
    content = write(tmp_path / "clip", noise, kind, options=options).read_bytes()
    with VideoReader(io.BytesIO(content)) as reader:
        index = reader.plan()
    Counted.count = 0
    with VideoReader(Counted(content), index=index) as reader:
        assert len(list(reader.frames(350, 360))) == 10
    assert Counted.count < len(content) / 2


@pytest.mark.slow
def test_a_large_prores_file_is_planned_from_its_own_index(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (300, 64, 96, 3), np.uint8)
    path = write(tmp_path / "clip", noise, "mov", offset=-0.2)
    expected = facts(read(path, 280))
    monkeypatch.setattr("segcore.video.decode.stream.SMALL_BYTES", 1 << 20)
    Counted.count = 0
    with VideoReader(Counted(path.read_bytes())) as reader:
        assert facts(reader.frames(280)) == expected
    assert Counted.count < path.stat().st_size / 2


def test_a_long_seek_can_be_cancelled(tmp_path):
    def tick():
        raise InterruptedError

    path = write(tmp_path / "clip", 30, options={"g": "99"})
    with VideoReader(path) as reader:
        index = reader.plan()
    with pytest.raises(InterruptedError):
        read(path, 25, index=index, tick=tick)


@pytest.mark.parametrize("kind", ["mp4", "gif"])
@pytest.mark.slow
def test_reading_by_runs_is_linear_without_key_frames(tmp_path, kind, decoded):
    pictures = [numbered(number % 256, (32, 16)) for number in range(1200)]
    path = write(tmp_path / "clip", pictures, kind, options={"g": "9999"})
    with VideoReader(path) as reader:
        index = reader.plan()
    borders = list(range(0, 1201, 20))
    runs = index.runs(borders, lead=8)
    assert [chunk for run in runs for chunk in run] == list(range(60))
    decoded.clear()
    for run in runs:
        with VideoReader(path, index=index) as reader:
            for chunk in run:
                span = range(max(0, borders[chunk] - 8), borders[chunk + 1])
                assert numbers(reader.frames(span.start, span.stop)) == [n % 256 for n in span]
    assert len(decoded) < 5 * 1200


def test_the_video_is_found_among_art_data_and_foreign_tags(tmp_path):
    source = write(tmp_path / "a")
    cover = write(tmp_path / "cover", [numbered(99, (320, 320))], "mjpeg")
    with av.open(source) as container, av.open(tmp_path / "b", "w", "matroska") as output:
        output.metadata["title"] = "caf?????"
        output.add_attachment("cover.jpg", "image/jpeg", cover.read_bytes())
        target = output.add_stream_from_template(container.streams.video[0], opaque=True)
        for packet in container.demux():
            if packet.size:
                packet.stream = target
                output.mux(packet)
    (tmp_path / "b").write_bytes((tmp_path / "b").read_bytes().replace(b"?????", b"\xe9" * 5))
    assert numbers(read(tmp_path / "b")) == list(range(30))
    timed = write(tmp_path / "c", 5, "mov", prepare=with_timecode)
    with av.open(timed) as container:
        assert container.streams.data
    assert numbers(read(timed)) == list(range(5))
    assert probe(timed).timecode == "01:00:00:00"


def with_timecode(stream):
    stream.metadata["timecode"] = "01:00:00:00"
