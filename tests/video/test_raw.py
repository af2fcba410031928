import av
import numpy as np
import pytest

from segcore.video.decode.picture import Scalers
from segcore.video.raw import read_raw, write_raw
from segcore.video.reader import VideoReader


@pytest.mark.parametrize(
    ("codec", "layout", "tags", "max_size", "bytes_a_pixel"),
    [
        ("libx264", "yuv420p", {}, None, 1.5),
        ("libx264", "yuv420p", {"colorspace": "bt709", "color_range": "tv"}, None, 1.5),
        ("ffv1", "yuv420p", {"color_range": "pc", "chroma_sample_location": "topleft"}, None, 1.5),
        ("libx264", "yuv420p", {"color_primaries": "bt2020"}, None, 3),
        ("libx264", "yuv420p", {}, 40, 3),
        ("ffv1", "yuva420p", {}, None, 4),
    ],
)
@pytest.mark.parametrize("turn", [0, 90])
def test_a_frame_comes_back_exactly(codec, layout, tags, max_size, bytes_a_pixel, turn, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (38, 86, 4), np.uint8)
    with av.open(tmp_path / "in.mkv", "w") as video:
        stream = video.add_stream(codec, 25, tags, width=86, height=38, pix_fmt=layout)
        stream.set_display_rotation(turn)
        video.mux([*stream.encode(av.VideoFrame.from_ndarray(noise, "rgba")), *stream.encode()])
    with VideoReader(tmp_path / "in.mkv", max_size=max_size) as reader:
        (frame,) = reader.frames()
    with (tmp_path / "raw").open("w+b") as file:
        write_raw(frame, file)
        assert file.tell() == pytest.approx(bytes_a_pixel * np.prod(frame.size), abs=10)
        file.seek(0)
        back = read_raw(file, frame.size, Scalers())
    assert (frame.size[0] < frame.size[1]) == bool(turn)
    np.testing.assert_array_equal(back.rgb, frame.rgb())
    np.testing.assert_array_equal(back.opaque, frame.opaque())
