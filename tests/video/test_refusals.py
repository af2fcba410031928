"""Files that are no video, or are too large."""

import wave

import av
import numpy as np
import pytest

from segcore.errors import VideoError
from segcore.video.probe import Limits, probe
from tests.video.footage import numbered, numbers, read, write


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


@pytest.mark.parametrize(("profile", "refused"), [(5, True), (8, False)])
def test_dolby_vision_without_an_ordinary_base_layer(tmp_path, profile, refused):
    content = write(tmp_path / "clip", 3, "hevc.mp4", layout="yuv420p10le").read_bytes()
    # Dolby's record takes the place of the optional one that gives the bit rate.
    at = content.rindex(b"btrt")
    record = b"dvcC\1\0" + bytes([profile << 1, 0x25])
    (tmp_path / "clip").write_bytes(content[:at] + record + content[at + len(record) :])
    if refused:
        assert "Dolby Vision profile 5" in refusal(probe, tmp_path / "clip").message
    else:
        assert numbers(read(tmp_path / "clip")) == [0, 1, 2]
