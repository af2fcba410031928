"""What a player plays to its end is read, each frame in its place. What is cut short is refused."""

import contextlib
import io
import re

import av
import numpy as np
import pytest

from segcore.errors import VideoError
from segcore.video.notes import frame_warnings
from segcore.video.probe import Limits, probe
from segcore.video.reader import VideoReader
from segcore.video.writer import Encoder, Sound
from tests.video.footage import CONTAINERS, SIZE, milliseconds, numbers, read, write

# Their frames simply follow one another, so nothing shows that some are missing.
UNFRAMED = {"h264", "hevc", "mjpeg"}
NO_LENGTH = [*sorted(UNFRAMED), "ts", "mpg", "ogv", "gif", "y4m"]
LIVE = ["webm", "mkv", "avi", "flv", "wmv", "mp4"]


def stated_time(path, **settings):
    with pytest.raises(VideoError) as caught:
        read(path, **settings)
    assert caught.value.code == "damaged"
    return float(re.search(r"at (\d+\.\d\d) s", caught.value.message)[1])


def packets(path):
    with av.open(path) as container:
        return [(p.pos, p.size) for p in container.demux(video=0) if p.pos is not None and p.size]


def streamable(path, count, kind):
    layout = {"movflags": "+faststart"} if kind.endswith(("mp4", "mov")) else {}
    layout |= {"page_duration": "1"} if kind == "ogv" else {}
    layout |= {"cluster_time_limit": "100"} if kind in ("mkv", "webm") else {}
    return write(path, count, kind, muxer_options=layout)


def cut_within(path, packet):
    pos, size = packets(path)[packet]
    path.write_bytes(path.read_bytes()[: pos + size // 2 + 1])
    return path


@pytest.mark.parametrize("kind", [kind for kind in CONTAINERS if kind not in NO_LENGTH])
@pytest.mark.parametrize(("packet", "earliest"), [(-25, 0.6), (-2, 1.6)])
@pytest.mark.slow
def test_a_file_that_is_shorter_than_it_says_fails_and_says_when(tmp_path, kind, packet, earliest):
    path = streamable(tmp_path / "clip", 50, kind)
    cut_within(path, packet if kind != "wmv" else packet - 1)
    assert earliest <= stated_time(path) <= earliest + 0.6
    assert numbers(read(path, end=0.3)) == list(range(8))


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("kind", NO_LENGTH + LIVE)
def test_a_recording_that_was_stopped_gives_the_frames_that_decode(tmp_path, kind):
    path = tmp_path / "clip"
    if kind in LIVE:
        fragments = {"movflags": "frag_keyframe+empty_moov"} if kind == "mp4" else None
        path.write_bytes(write(Pipe(), 50, kind, muxer_options=fragments).getvalue())
    else:
        streamable(path, 50, kind)
    cut_within(path, -3)
    shown = 0
    with av.open(path) as container, contextlib.suppress(av.FFmpegError):
        for packet in container.demux(video=0):
            with contextlib.suppress(av.FFmpegError):
                shown += len(packet.decode())
    frames = read(path)
    assert len(frames) in (shown, shown + 1, shown + 2)
    assert len(frames) == shown or kind in ("mp4", "hevc")  # PyAV could not empty their decoder.
    whole = [frame for frame in frames[:-4] if not frame.patched]
    assert numbers(whole) == list(range(len(frames) - 4))


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "kind", [kind for kind in CONTAINERS if kind not in {*UNFRAMED, "gif", "apng", "y4m", "ivf"}]
)
def test_frames_lost_in_a_hole_are_patched_in_their_place(tmp_path, kind, threads):
    path = streamable(tmp_path / "clip", 100, kind)
    content, places = bytearray(path.read_bytes()), packets(path)
    begin, end = (places[len(places) * share // 100][0] + 20 for share in (43, 54))
    content[begin:end] = bytes(end - begin)
    path.write_bytes(content)
    frames = read(path, threads=threads)
    assert milliseconds(frames) == list(range(0, 4000, 40))
    assert numbers(frames[:35] + frames[72:]) == [*range(35), *range(72, 100)]
    patched = [frame.index for frame in frames if frame.patched]
    assert len(patched) >= 8
    assert 35 <= patched[0] <= patched[-1] < 72
    for first in (47, 55, 63):
        later = read(path, first)
        assert [(f.index, f.patched) for f in later] == [
            (f.index, f.patched) for f in frames[first:]
        ]


@pytest.mark.parametrize("kind", ["avi", "mjpeg.avi", "mp4"])
def test_damage_to_the_first_frame_moves_no_other(tmp_path, kind):
    path = write(tmp_path / "clip", 30, kind, options={"bf": "0"})
    content, (pos, size) = bytearray(path.read_bytes()), packets(path)[0]
    content[pos : pos + size] = bytes(size)
    path.write_bytes(content)
    frames = read(path)
    assert (len(frames), frames[0].patched) == (30, True)
    assert numbers(frames[10:]) == list(range(10, 30))


def test_a_loss_at_a_variable_rate_is_named(tmp_path):
    times = np.cumsum(np.random.default_rng(0).integers(10, 60, 60)).tolist()
    path = write(tmp_path / "clip", 60, "webm", times=times)
    content, places = bytearray(path.read_bytes()), packets(path)
    content[places[33][0] : places[36][0]] = bytes(places[36][0] - places[33][0])
    path.write_bytes(content)
    with VideoReader(path) as reader:
        assert "Frames may be missing after 1." in reader.plan().warnings[0]


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts", "flv"])
def test_a_pause_in_a_whole_file_is_no_loss(tmp_path, kind):
    times = [*range(0, 800, 40), *range(1200, 2000, 40)]
    with VideoReader(write(tmp_path / "clip", 40, kind, times=times, beep=0)) as reader:
        assert (milliseconds(reader.frames()), reader.plan().warnings) == (times, [])


def test_warnings_name_each_patched_frame():
    patched = np.isin(np.arange(10), [0, 4, 5, 6, 9])
    damage, cuts = frame_warnings(patched, [3, 12])
    assert (damage.startswith("Frames 0, 4 to 6, 9 are"), cuts.endswith(": 12.")) == (True, True)
    assert frame_warnings(patched & False, [3]) == []


@pytest.mark.parametrize("kind", ["avi", "ivf", "mp4", "mkv", "flv", "mxf"])
def test_a_download_whose_rest_was_never_written(tmp_path, kind):
    path = streamable(tmp_path / "clip", 50, kind)
    content = path.read_bytes()
    path.write_bytes(content[: packets(path)[-15][0]].ljust(len(content), b"\0"))
    assert stated_time(path) < 1.6


@pytest.mark.parametrize("kind", ["mkv", "avi"])
def test_losing_only_the_index_at_the_end_is_no_damage(tmp_path, kind):
    path = write(tmp_path / "clip", 30, kind)
    path.write_bytes(path.read_bytes()[:-20])
    assert numbers(read(path)) == list(range(30))


@pytest.mark.parametrize("kind", [kind for kind in CONTAINERS if kind != "y4m"])
def test_padding_after_a_whole_video_is_no_damage(tmp_path, kind):
    path = write(tmp_path / "clip", 12, kind)
    path.write_bytes(path.read_bytes() + bytes(700))
    assert numbers(read(path)) == list(range(12))
    assert not any(frame.patched for frame in read(path))


@pytest.mark.slow
@pytest.mark.parametrize("kind", CONTAINERS)
def test_cut_and_corrupted_files_raise_only_video_error(tmp_path, kind):
    whole = write(tmp_path / "clip", 20, kind, beep=0.3).read_bytes()
    random = np.random.default_rng(len(kind))
    limits = Limits(max_pixels=1 << 20, max_seconds=60)
    for trial in range(24):
        at = int(random.integers(min(len(whole), 1500) if trial % 3 == 2 else len(whole)))
        noise = random.bytes(int(random.integers(1, 300 if trial % 3 == 1 else 4)))
        is_cut = trial % 3 == 0
        (tmp_path / "clip").write_bytes(
            whole[:at] + (not is_cut) * (noise + whole[at + len(noise) :])
        )
        try:
            probe(tmp_path / "clip", limits)
            with VideoReader(tmp_path / "clip", limits=limits) as reader:
                pictures = [frame.rgb(SIZE) for frame in reader.frames()]
                reader.frame_at(len(pictures) - 1, (len(pictures) - 1) / 25)
        except VideoError as error:
            assert error.message
            continue
        assert len(pictures) == 20 or not is_cut or kind in NO_LENGTH
        with Encoder(tmp_path / "out", "h264", SIZE, 25, Sound(tmp_path / "clip")) as encoder:
            encoder.write(pictures[0], 0, 1)
