"""Telling a sequence's files from the others by their names."""

import subprocess
import sys

import pytest

from segcore.errors import VideoError
from segcore.video.sequence import frame_files, frame_numbers, list_names


def run(pattern, numbers=range(1, 6)):
    return [pattern.format(number) for number in numbers]


@pytest.mark.parametrize(
    ("frames", "others"),
    [
        (run("{}.png", range(8, 12)), ["cover.jpg", "0_thumb.png", "Screenshot 1.png"]),
        (run("sh010_v002.{}.exr", range(1001, 1005)), ["sh010_v001.1001.exr", "sh010_v002.jpg"]),
        (run("f_{:03}_4k.png"), run("thumb_{:03}.png") + run("proxy/f_{:03}_4k.png")),
        (run("render/{}.png"), ["preview.png", "poster_1920x1080.jpg"]),
        (run("{}.jpg"), run("masks/{}.png")),
        (["a1.jpg", "a2.JPEG", "A3.jpg"], ["a4.png"]),
        (run("preview_{}.png"), ["cover.png"]),
        (
            [
                "2024-05-01_11-59-58.jpg",
                "2024-05-01_11-59-59.jpg",
                *run("2024-05-01_12-00-0{}.jpg"),
            ],
            [],
        ),
        (["f1_t0.04.png", "f2_t0.08.png", "f3_t0.12.png"], []),
        (run("t{:.2f}.png", [frame / 30 for frame in range(70)]), []),
        (run("{:.1f}.png", [0, 0.5, 1, 1.5, 2, 2.5]), []),
        (["a.png", "b.png", "c.png"], ["thumbnail.png"]),
        (["only 7.png"], ["cover.jpg"]),
    ],
)
def test_one_sequence_is_chosen(frames, others):
    listing = list_names([*others, *frames[::-1], ".hidden/1.png", "notes.txt"], "zip")
    assert (listing.frames, sorted(listing.left_out)) == (frames, sorted(others))


@pytest.mark.parametrize(
    "patterns",
    [
        ("{}.jpg", "{}.png"),
        ("left_{}.png", "right_{}.png"),
        ("sh010_v001.{}.exr", "sh010_v002.{}.exr"),
        ("take1.{:04}.exr", "take2.{:04}.exr"),
        ("{:03}.png", "{:05}.png"),
        ("a/{}.png", "b/{}.png"),
        ("{}.png", "{}_mask.png"),
    ],
)
def test_two_sequences_are_refused_by_name(patterns):
    one, other = map(run, patterns)
    with pytest.raises(VideoError) as caught:
        list_names(one + other, "folder")
    assert all(repr(name) in caught.value.message for name in (one[0], other[0], other[-1]))


@pytest.mark.parametrize(
    ("numbers", "gap"),
    [
        ([1, 2, 3], None),
        ([2, 4, 6, 8], None),
        ([1, 2, 5, 6], "2 to 5"),
        ([0, 5, 10, 20], "10 to 20"),
    ],
)
def test_only_an_irregular_gap_is_named(numbers, gap):
    listing = list_names(run("v2_{:04}_8k.png", numbers), "zip")
    assert frame_numbers(listing.frames) == numbers
    assert [gap in warning for warning in listing.warnings] == [True] * bool(gap)


def test_a_folder_gives_only_its_frames(tmp_path):
    frames = run("shot/{}.png")
    for name in [*frames, ".env", ".git/1.png", ".git/2.png", "preview.png", "shot/notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert frame_files(tmp_path) == [tmp_path / name for name in frames]


def test_listing_loads_no_decoder():
    code = "import sys, segcore.video.sequence; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
