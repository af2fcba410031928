import av
import cv2
import numpy as np
import pytest

from segcore.evaluation.sample import (
    Motion,
    Scene,
    Sprite,
    ellipse,
    flat,
    photo,
    sample_scene,
    write_sample,
)

SIZE = (96, 64)
GREY = Sprite(flat((100, 100, 100), SIZE), Motion((47.5, 31.5)))


def square(colour, motion, enters=0):
    return Sprite(flat(colour, (10, 10)), motion, enters=enters)


def test_sprites_move_pause_enter_and_hide_one_another():
    walker = square((255, 0, 0), Motion((14.5, 24.5), velocity=(3, 1), pauses=((2, 5),)))
    late = square((0, 0, 255), Motion((29.5, 29.5)), enters=6)
    scene = Scene(SIZE, GREY, (walker, late))
    for t, steps in [(0, 0), (2, 2), (4, 2), (5, 2), (7, 4)]:
        expected = np.zeros((64, 96), np.int32)
        expected[20 + steps : 30 + steps, 10 + 3 * steps : 20 + 3 * steps] = 1
        if t >= 6:
            expected[25:35, 25:35] = 2
        rgb, truth = scene.render(t)
        assert np.array_equal(truth, expected)
        assert np.array_equal(rgb, np.array([[100] * 3, [255, 0, 0], [0, 0, 255]])[expected])


def test_the_true_flow_carries_each_frame_on_to_the_next():
    background = Sprite(photo("coffee", SIZE), Motion((48, 32), (2, -1), zoom=1.02))
    cat = Sprite(photo("chelsea", (40, 40)), Motion((40, 30), (-3, 1), spin=5), ellipse((40, 40)))
    scene = Scene(SIZE, background, (cat,))
    (before, truth), (after, next_truth) = scene.render(2), scene.render(3)
    target = scene.flow(2) + np.dstack(np.indices(truth.shape)[::-1]).astype(np.float32)
    seen = cv2.remap(np.uint8(next_truth + 1), target, None, cv2.INTER_NEAREST) == truth + 1
    warped = cv2.remap(after, target, None, cv2.INTER_CUBIC)
    for layer in (0, 1):
        where = seen & (truth == layer)
        assert cv2.absdiff(warped, before)[where].mean() < 4
        assert cv2.absdiff(after, before)[where].mean() > 12


def test_light_and_noise_have_the_stated_size():
    scene = Scene(SIZE, GREY, light=-0.005, noise=4)
    assert scene.render(100)[0].mean() == pytest.approx(50, abs=0.2)
    assert scene.render(100)[0].std() == pytest.approx(4, abs=0.1)
    assert np.array_equal(scene.render(3)[0], scene.render(3)[0])


def test_the_sample_has_an_object_that_enters_late():
    scene = sample_scene((214, 120), 48, 0)
    assert list(np.unique(scene.render(0)[1])) == [0, 1, 2, 3]
    assert list(np.unique(scene.render(47)[1])) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("size", [(160, 90), (65, 37)])
def test_the_written_sample_shows_the_scene(tmp_path, size):
    write_sample(tmp_path / "sample.mp4", size=size, frames=5, seed=1, fps=10)
    with av.open(tmp_path / "sample.mp4") as video:
        frames = list(video.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(5) / 10)
    for frame, rgb in zip(frames, sample_scene(size, 5, 1).frames(5), strict=True):
        assert cv2.absdiff(frame.to_ndarray(format="rgb24"), rgb).mean() < 5
