import av
import numpy as np

from benchmarks.common import publish
from benchmarks.loops import write_loop
from segcore.evaluation.sample import Motion, Scene, Sprite, flat, write_scene


def test_publishing_replaces_only_its_own_block(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before.\n<!-- speed:start -->\n<!-- speed:end -->\nAfter.\n")
    for marker, text in (("speed-a", "old"), ("speed-b", "kept"), ("speed-a", "new")):
        publish(marker, text, within="speed", page=page)
    assert [line for line in page.read_text().splitlines() if line] == [
        "Before.",
        "<!-- speed:start -->",
        *("<!-- speed-a:start -->", "new", "<!-- speed-a:end -->"),
        *("<!-- speed-b:start -->", "kept", "<!-- speed-b:end -->"),
        "<!-- speed:end -->",
        "After.",
    ]


def test_a_loop_plays_forth_and_back_at_a_steady_rate(tmp_path):
    fading = Scene((32, 32), Sprite(flat((200, 200, 200), (32, 32)), Motion((0, 0))), light=-0.25)
    write_scene(tmp_path / "in.mp4", fading, 4)
    write_loop(tmp_path / "in.mp4", tmp_path / "loop.mp4", (64, 48), 15)
    with av.open(tmp_path / "loop.mp4") as video:
        frames = list(video.decode(video=0))
    greys = [frame.to_ndarray(format="rgb24").mean() for frame in frames]
    np.testing.assert_allclose(greys, ([200, 150, 100, 50, 100, 150] * 3)[:15], atol=4)
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(15) / 24)
    assert (frames[0].width, frames[0].height) == (64, 48)
