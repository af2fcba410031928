"""Files from real cameras and programs, against what ffprobe and a viewer find in them."""

import pytest

from segcore.errors import VideoError
from segcore.video.probe import probe
from segcore.video.reader import VideoReader
from segcore.video.shots import frames_with_cuts
from tests.video.footage import read

pytestmark = pytest.mark.slow

FORMATS = {
    "rotated-iphone.mov": (25, 480, 640),
    "rotated-hlg-dolby-vision.mov": (4, 720, 1280),
    "edit-list-hlg-iphone.mp4": (77, 1080, 1920),
    "hlg-hevc.mp4": (9, 1920, 1080),
    "pq-hevc.mp4": (28, 1920, 1080),
    "variable-rate.mp4": (63, 3026, 1386),
    "interlaced.h264": (250, 320, 240),
    "wide-pixels.mp4": (150, 1280, 360),
    "odd-size.webm": (30, 161, 121),
    "animated.gif": (36, 200, 150),
    "mediarecorder-no-duration.webm": (185, 640, 480),
    "alpha.webm": (150, 200, 200),
    "resolution-change.ivf": (500, 640, 360),
}


@pytest.mark.parametrize("name", FORMATS)
def test_frames_and_displayed_size(footage, name):
    count, width, height = FORMATS[name]
    info = probe(footage / "formats" / name)
    assert (info.frames, info.width, info.height) == (count, width, height)
    with VideoReader(footage / "formats" / name) as reader:
        for frame in reader.frames():
            assert frame.duration > 0
    assert (frame.index + 1, frame.rgb().shape) == (count, (height, width, 3))


def test_cover_art_is_no_video(footage):
    with pytest.raises(VideoError, match="cover art"):
        probe(footage / "formats" / "cover-art-only.mp3")


def cuts(path):
    with VideoReader(path) as reader:
        return [frame.index for frame, cut in frames_with_cuts(reader) if cut]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("speed/bikes.mp4", [30, 76, 137, 187, 242]),
        ("field/framed_cut.mp4", [15]),
        ("field/dissolve.mp4", [pytest.approx(16, abs=3)]),
        ("field/fade.mp4", [pytest.approx(17.5, abs=0.5)]),
        ("field/stage_light.mp4", []),
        ("field/flash.mp4", []),
        ("field/pigs_in_a_polka.gif", []),
        ("clips/chen-soccer/video.mp4", []),
    ],
)
def test_shots(footage, name, expected):
    assert cuts(footage / name) == expected


def test_a_recording_stopped_in_its_last_frame(footage):
    frames = read(footage / "field" / "stopped.mpg")
    assert [frame.patched for frame in frames] == [False] * 29 + [True]


def test_exr_is_as_bright_as_the_plate(footage):
    linear, plate = (read(footage / "field" / name) for name in ("exr", "plate"))
    for one, other in zip(linear, plate, strict=True):
        assert one.rgb().mean() == pytest.approx(other.rgb().mean(), abs=3)
