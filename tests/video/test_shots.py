"""Cuts are found, and what only resembles them is not."""

from itertools import pairwise, permutations

import cv2
import numpy as np
import pytest
from skimage import data

from segcore.video.reader import VideoReader
from segcore.video.shots import (
    LOOK_AHEAD,
    REACH,
    find_shots,
    frames_with_cuts,
    mark_cuts,
    measure,
    settle,
)
from tests.video.footage import write

PHOTOS = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]


def pan(photo, count=10, speed=3, top=20):
    wide = np.hstack([PHOTOS[photo], PHOTOS[photo][:, ::-1]] * 2)
    return np.array([wide[top : top + 144, speed * t : speed * t + 256] for t in range(count)])


def cuts(*shots):
    pictures = np.clip(np.concatenate(shots), 0, 255).astype(np.uint8)
    return find_shots(pictures)[1:]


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


def posted(shot, colour=255):
    """As a strip across a tall frame, under a caption."""
    frames = np.pad(shot, [(0, 0), (160, 160), (0, 0), (0, 0)], constant_values=colour).astype("u1")
    for frame in frames:
        cv2.putText(frame, "My weekend", (20, 120), cv2.FONT_HERSHEY_DUPLEX, 1.1, [128] * 3, 3)
    return frames


def bannered(shot):
    frames = shot.astype("u1")
    frames[:, 110:135], frames[:, 8:30, 215:245] = (20, 40, 140), (220, 30, 30)
    for frame in frames:
        cv2.putText(frame, "Breaking news today", (8, 130), cv2.FONT_HERSHEY_DUPLEX, 0.7, [255] * 3)
    return frames


@pytest.mark.parametrize(
    "change", [np.asarray, letterboxed, grey, posted, bannered, lambda shot: shot * 0.25]
)
@pytest.mark.slow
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


def test_a_hard_change_to_or_from_a_blank_is_a_cut():
    black = np.zeros((8, 144, 256, 3))
    assert cuts(black, pan(0), black, black + 255) == [8, 18, 26]
    assert cuts(grey(pan(0, speed=0)), black[:2], grey(pan(1, speed=0))) in ([10], [12])
    assert cuts(black, black + 2, black) == []


FADE = np.abs(np.linspace(-1, 1, 11))
RED, BLUE = np.array([1, 0.3, 0.3]), np.array([0.3, 0.4, 1])


def poses():
    """A drawn figure on a plain ground, whose limbs jump."""
    frames = np.full((12, 144, 256, 3), 30, np.uint8)
    for number, frame in enumerate(frames):
        random = np.random.default_rng(number // 4)
        for colour in ((250, 220, 180), (200, 40, 40), (40, 60, 220), (250, 250, 250)):
            angle = random.uniform(0, 2 * np.pi)
            end = np.array([128, 72]) + 60 * np.array([np.cos(angle), np.sin(angle)])
            cv2.line(frame, (128, 72), end.astype(int), colour, 18)
    return frames


NOT_CUTS = {
    "white frame": lambda: lit([0], [255]),
    "long flash": lambda: lit([0] * LOOK_AHEAD, [255] * LOOK_AHEAD),
    "fading flash": lambda: lit(FADE[5:], 255 * (1 - FADE[5:])),
    "dropout": lambda: lit([0, 0]),
    "lamp": lambda: lit([1.7] * 16),
    "dimmer": lambda: lit(np.linspace(1, 0.4, 16)),
    "coloured light": lambda: np.concatenate([pan(1, 24)[:12] * RED, pan(1, 24)[12:] * BLUE]),
    "changing colour": lambda: pan(1, 24) * np.linspace(RED, BLUE, 24)[:, None, None],
    "caption": lambda: np.concatenate([pan(1, 8, 0), bannered(pan(1, 8, 0))]),
    "new pose": poses,
    "fade in": lambda: pan(1, 24) * np.linspace(0, 3, 24).clip(0, 1).reshape(24, 1, 1, 1),
    "fade out": lambda: lit([0.66, 0.33] + [0] * 14),
    "whip pan": lambda: pan(0, 20, speed=70),
    "jolt": lambda: pan(0, 20)[[0] * 8 + [10] * 8],
    "scroll": lambda: np.concatenate([pan(0, 8, 0, top=20), pan(0, 8, 0, top=75)]),
    "static": lambda: np.random.default_rng(0).integers(0, 256, (12, 48, 64, 3)),
    "heavy noise": lambda: pan(2) + np.random.default_rng(0).normal(0, 50, (10, 144, 256, 3)),
}


@pytest.mark.parametrize("name", NOT_CUTS)
def test_what_is_not_a_cut(name):
    assert cuts(NOT_CUTS[name]()) == []


def edited(kind, length, scenes=(0, 1), lead=12):
    """Two pans that are joined over `length` frames from frame `lead`."""
    count = 2 * lead + length
    old, new = (pan(photo, count, speed=1).astype(float) for photo in scenes)
    done = ((np.arange(count) - lead + 1) / (length + 1)).clip(0, 1).reshape(count, 1, 1, 1)
    y, x = np.mgrid[-1:1:144j, -1:1:256j][..., None]
    if kind in ("black", "white"):
        blank = (1.1 - 2.2 * np.abs(done - 0.5)).clip(0, 1)
        return np.where(done < 0.5, old, new) * (1 - blank) + 255 * (kind == "white") * blank
    share = {"dissolve": done, "wipe": done > (x + 1) / 2.01, "iris": done > np.hypot(x, y) / 1.42}
    share["dither"] = done > np.random.default_rng(0).random(x.shape)
    return old + (new - old) * share[kind]


@pytest.mark.parametrize("dress", [np.asarray, posted])
@pytest.mark.parametrize("length", [5, 24])
@pytest.mark.parametrize("kind", ["dissolve", "dither", "wipe", "iris", "black", "white"])
@pytest.mark.slow
def test_a_transition_starts_one_shot(kind, length, dress):
    (start,) = cuts(dress(edited(kind, length)))
    assert 12 <= start <= 12 + length


def test_a_dip_ends_a_shot_even_if_the_scene_returns():
    assert cuts(edited("black", 11, (1, 1))) == [17]


def small_video(path, pictures):
    return write(path, [cv2.resize(picture.astype(np.uint8), (128, 72)) for picture in pictures])


def settled(path, borders, add=(), remove=()):
    with VideoReader(path) as reader:
        chunks = [
            np.array([measured.record for measured in measure(reader, *span, add, remove)])
            for span in pairwise(borders)
        ]
    return np.concatenate(chunks), settle(chunks, add, remove)


def test_the_caller_adds_and_removes_cuts(tmp_path):
    path = small_video(tmp_path / "clip", np.concatenate([pan(2), edited("dissolve", 8)]))
    _, _, dissolve = settled(path, [0, 42])[1].starts
    assert settled(path, [0, 42], add=[0, 5], remove=[10])[1].starts == [0, 5, dissolve]
    assert settled(path, [0, 42], remove=[dissolve])[1].starts == [0, 10]
    assert settled(path, [0, 42], add=[dissolve + 2])[1].starts == [0, 10, dissolve + 2]


@pytest.mark.slow
def test_chunks_and_stretches_give_the_same_shots(tmp_path):
    filler = pan(2, 1).repeat(REACH + 9, axis=0)
    pictures = np.concatenate([filler, edited("wipe", 12, (0, 1)), lit([0], [255])])
    path, count = small_video(tmp_path / "clip", pictures), len(pictures)
    records, whole = settled(path, [0, count])
    in_chunks, _ = settled(path, [*range(0, count, 17), count])
    assert records.tobytes() == in_chunks.tobytes()
    assert whole.starts[:2] == [0, len(filler)]
    assert settle([records[9:]], first=9).starts == whole.starts[1:]
    assert np.flatnonzero(whole.flashes).tolist() == [count - 16]
    with VideoReader(path) as reader:
        assert [f.index for f, cut in frames_with_cuts(reader, 20) if cut] == whole.starts[1:]


def test_answers_come_with_bounded_delay():
    taken = []
    marked = mark_cuts(range(100), lambda number: taken.append(number) or PHOTOS[0])
    assert all(taken[-1] <= number + LOOK_AHEAD for number, _ in marked)


@pytest.mark.slow
def test_answers_do_not_depend_on_where_reading_starts(tmp_path):
    pictures = np.concatenate([pan(0), lit([0, 0], [255, 255]), pan(2, 3), pan(0, 6)])
    small = [cv2.resize(picture.astype(np.uint8), (128, 72)) for picture in pictures]
    with VideoReader(write(tmp_path / "clip", small)) as reader:
        for first in (0, 9, 10, 11, 35, 42):
            marks = [(frame.index, cut) for frame, cut in frames_with_cuts(reader, first)]
            assert marks == [(n, n in (10, 34, 37)) for n in range(first, len(small))]
