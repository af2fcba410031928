"""Cuts are found, and what only resembles them is not."""

from itertools import permutations

import cv2
import numpy as np
import pytest
from skimage import data

from segcore.video.reader import VideoReader
from segcore.video.shots import LOOK_AHEAD, frames_with_cuts, mark_cuts
from tests.video.footage import write

PHOTOS = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]


def pan(photo, count=10, speed=3, top=20):
    wide = np.hstack([PHOTOS[photo], PHOTOS[photo][:, ::-1]] * 2)
    return np.array([wide[top : top + 144, speed * t : speed * t + 256] for t in range(count)])


def cuts(*shots):
    pictures = np.clip(np.concatenate(shots), 0, 255).astype(np.uint8)
    return [number for number, (_, cut) in enumerate(mark_cuts(pictures, lambda p: p)) if cut]


def lit(gains, offsets=()):
    """A pan whose light changes from frame 8 on."""
    gain, offset = np.ones((24, 1, 1, 1)), np.zeros((24, 1, 1, 1))
    gain[8 : 8 + len(gains), 0, 0, 0], offset[8 : 8 + len(offsets), 0, 0, 0] = gains, offsets
    return pan(1, 24) * gain + offset


def letterboxed(shot):
    return np.pad(shot, [(0, 0), (40, 40), (0, 0), (0, 0)])


def grey(shot):
    """With the same mean and contrast as any other, so that only structure tells them apart."""
    level = shot.mean(axis=3, keepdims=True).repeat(3, axis=3)
    return (level - level.mean()) / level.std() * 40 + 120


@pytest.mark.parametrize("change", [np.asarray, letterboxed, grey, lambda shot: shot * 0.25])
def test_a_cut_between_any_two_scenes(change):
    for before, after in permutations(range(3), 2):
        assert cuts(change(pan(before)), change(pan(after))) == [10]


def test_a_cut_to_another_part_of_the_same_scene():
    assert cuts(pan(2), pan(2, top=150)) == [10]


def test_cuts_close_together_and_at_the_ends():
    assert cuts(pan(0, 1), pan(1, 8), pan(2, 3), pan(0, 8), pan(1, 1)) == [1, 9, 12, 20]
    assert cuts(pan(0, 1), pan(1, 1)) == [1]
    assert cuts(pan(0, 1)) == []


@pytest.mark.parametrize("repeats", [2, 3, 12])
def test_repeated_frames_neither_hide_nor_make_cuts(repeats):
    shots = (pan(photo, 5, speed=12).repeat(repeats, axis=0) for photo in (0, 1))
    assert cuts(*shots) == [5 * repeats]


def test_flat_pictures_cut_by_colour():
    def cartoon(colour):
        shot = np.full((8, 72, 128, 3), colour)
        shot[:, 20:50, 30:60] = 250
        return shot

    assert cuts(cartoon((200, 30, 30)), cartoon((30, 30, 200))) == [8]
    black = np.zeros((8, 144, 256, 3))
    assert cuts(black, pan(0), black, black + 255) == [8, 18, 26]
    assert cuts(grey(pan(0, speed=0)), black[:2], grey(pan(1, speed=0))) == [12]
    assert cuts(black, black + 2, black) == []


FADE = np.abs(np.linspace(-1, 1, 11))
BLEND = np.linspace(-1, 2, 16).clip(0, 1).reshape(16, 1, 1, 1)
NOT_CUTS = {
    "white frame": lambda: lit([0], [255]),
    "long flash": lambda: lit([0] * LOOK_AHEAD, [255] * LOOK_AHEAD),
    "fading flash": lambda: lit(FADE[5:], 255 * (1 - FADE[5:])),
    "dropout": lambda: lit([0, 0]),
    "lamp": lambda: lit([1.7] * 16),
    "fade through black": lambda: lit(FADE),
    "fade through white": lambda: lit(FADE, 255 * (1 - FADE)),
    "quick fade out": lambda: lit([0.66, 0.33] + [0] * 14),
    "dissolve": lambda: pan(0, 16) + (pan(1, 16) - 1.0 * pan(0, 16)) * BLEND,
    "whip pan": lambda: pan(0, 20, speed=70),
    "jolt": lambda: pan(0, 20)[[0] * 8 + [10] * 8],
    "scroll": lambda: np.concatenate([pan(0, 8, 0, top=20), pan(0, 8, 0, top=75)]),
    "static": lambda: np.random.default_rng(0).integers(0, 256, (12, 48, 64, 3)),
    "heavy noise": lambda: pan(2) + np.random.default_rng(0).normal(0, 50, (10, 144, 256, 3)),
}


@pytest.mark.parametrize("name", NOT_CUTS)
def test_what_is_not_a_cut(name):
    assert cuts(NOT_CUTS[name]()) == []


def test_answers_come_with_bounded_delay():
    taken = []
    marked = mark_cuts(range(100), lambda number: taken.append(number) or PHOTOS[0])
    assert all(taken[-1] <= number + LOOK_AHEAD for number, _ in marked)


def test_answers_do_not_depend_on_where_reading_starts(tmp_path):
    pictures = np.concatenate([pan(0), lit([0, 0], [255, 255]), pan(2, 3), pan(0, 6)])
    small = [cv2.resize(picture.astype(np.uint8), (128, 72)) for picture in pictures]
    with VideoReader(write(tmp_path / "clip", small)) as reader:
        for first in range(len(small)):
            marks = [(frame.index, cut) for frame, cut in frames_with_cuts(reader, first)]
            assert marks == [(n, n in (10, 34, 37)) for n in range(first, len(small))]
