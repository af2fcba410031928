"""Files that are no video, are too large, or are not whole."""

import re
import wave

import av
import numpy as np
import pytest

from segcore.errors import VideoError
from segcore.video.probe import Limits, probe
from segcore.video.reader import VideoReader
from segcore.video.writer import Encoder, Sound
from tests.video.footage import CONTAINERS, SIZE, numbered, numbers, read, write

# Their frames simply follow one another, so nothing shows that some are missing.
UNFRAMED = {"h264", "hevc", "mjpeg"}


def refusal(action, *arguments, **settings):
    with pytest.raises(VideoError) as caught:
        action(*arguments, **settings)
    return caught.value


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty"),
        (b"Minutes of the meeting\n" * 500, "not_a_video"),
        (b"%PDF-1.7\n" + bytes(5000), "not_a_video"),
        (b'<svg xmlns="http://www.w3.org/2000/svg"/>', "not_a_video"),
        (np.random.default_rng(0).bytes(300_000), "not_a_video"),
        (b"\0\0\0\x18ftypisom\0\0\0\0isomavc1\0\1\0\0mdat" + bytes(999), "damaged"),
    ],
    ids=["empty", "text", "pdf", "svg", "noise", "unfinished-mp4"],
)
def test_other_files_are_refused(tmp_path, content, code):
    (tmp_path / "clip.mp4").write_bytes(content)
    assert refusal(probe, tmp_path / "clip.mp4").code == code


def test_an_encrypted_video(tmp_path):
    keys = {"encryption_key": "01" * 16, "encryption_kid": "02" * 16}
    path = write(tmp_path / "clip", muxer_options={"encryption_scheme": "cenc-aes-ctr", **keys})
    assert "encrypted" in refusal(probe, path).message


def test_a_missing_file(tmp_path):
    assert refusal(probe, tmp_path / "absent.mp4").code == "not_found"


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1.2,\n{path}\n#EXT-X-ENDLIST\n",
        "\ufeff#EXTM3U\nreal.ts\n",
        '<?xml version="1.0"?><MPD profiles="dash:profile"><BaseURL>real.ts</BaseURL></MPD>',
        "[playlist]\nFile1=real.ts\n",
    ],
)
def test_a_playlist_is_not_followed_to_its_neighbour(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(text.format(path=write(tmp_path / "real.ts", 30, "ts")), "utf-8")
    assert refusal(probe, tmp_path / name).code == "playlist"


def test_sound_alone_and_sound_with_cover_art(tmp_path):
    with wave.open(str(tmp_path / "speech"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16_000))
    assert refusal(probe, tmp_path / "speech").code == "audio_only"

    cover = write(tmp_path / "cover", [numbered(1)], "mjpeg").read_bytes()
    with (
        av.open(tmp_path / "speech") as source,
        av.open(tmp_path / "song", "w", "matroska") as song,
    ):
        target = song.add_stream_from_template(source.streams.audio[0])
        song.add_attachment("cover.jpg", "image/jpeg", cover)
        packet = next(source.demux())
        packet.stream = target
        song.mux(packet)
    assert refusal(probe, tmp_path / "song").code == "cover_art_only"


@pytest.mark.parametrize("kind", ["mp4", "ts", "h264"])
@pytest.mark.parametrize(
    ("limit", "enough", "code"),
    [
        ("max_pixels", 96 * 64, "too_many_pixels"),
        ("max_seconds", 2, "too_long"),
        ("max_frames", 50, "too_long"),
    ],
)
def test_limits(tmp_path, kind, limit, enough, code):
    path = write(tmp_path / "clip", 50, kind)
    assert len(read(path, limits=Limits(**{limit: enough}))) == 50
    for action in (probe, read):
        assert refusal(action, path, limits=Limits(**{limit: enough - 1})).code == code


def stated_time(error):
    assert error.code == "damaged"
    return float(re.search(r"at (\d+\.\d\d) s", error.message)[1])


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_truncated_video_fails_and_says_when(tmp_path, kind):
    layout = {"movflags": "+faststart"} if kind.endswith(("mp4", "mov")) else {}
    layout |= {"page_duration": "1"} if kind == "ogv" else {}
    path = write(tmp_path / "clip", 50, kind, muxer_options=layout)
    with av.open(path) as container:
        packets = [packet for packet in container.demux(video=0) if packet.pos is not None]
    middle = packets[len(packets) // 2]
    path.write_bytes(path.read_bytes()[: middle.pos + middle.size // 2 + 1])
    assert 0.6 <= stated_time(refusal(read, path)) <= 1.4
    assert numbers(read(path, end=0.3)) == list(range(8))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kind", [kind for kind in CONTAINERS if kind not in UNFRAMED])
def test_a_hole_in_the_middle_fails_and_says_when(tmp_path, kind, threads):
    path = write(tmp_path / "clip", 50, kind)
    content = bytearray(path.read_bytes())
    begin, end = len(content) * 9 // 20, len(content) * 12 // 20
    content[begin:end] = bytes(end - begin)
    path.write_bytes(content)
    assert 0 <= stated_time(refusal(read, path, threads=threads)) <= 1.4


@pytest.mark.parametrize("kind", ["avi", "ivf", "hevc", "mjpeg"])
def test_a_download_whose_rest_was_never_written(tmp_path, kind):
    path = write(tmp_path / "clip", 50, kind)
    content = path.read_bytes()
    with av.open(path) as container:
        middle = [packet.pos for packet in container.demux(video=0) if packet.pos][-15]
    path.write_bytes(content[:middle].ljust(len(content) + 5000, b"\0"))
    assert stated_time(refusal(read, path)) < 1.6


@pytest.mark.parametrize("kind", [kind for kind in CONTAINERS if kind != "y4m"])
def test_padding_after_a_whole_video_is_no_damage(tmp_path, kind):
    path = write(tmp_path / "clip", 12, kind)
    path.write_bytes(path.read_bytes() + bytes(700))
    assert numbers(read(path)) == list(range(12))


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
        assert len(pictures) == 20 or not is_cut or kind in UNFRAMED
        with Encoder(tmp_path / "out", "h264", SIZE, 25, Sound(tmp_path / "clip")) as encoder:
            encoder.write(pictures[0], 0, 1)
