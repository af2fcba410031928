"""What the tracker without a model finds."""

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from segcore.evaluation.sample import Motion, Sprite, ellipse, photo
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.cues.shares import Shares
from segcore.objects.cues.window import bounding_box
from segcore.objects.graph import rivals
from segcore.objects.masks import mask_text
from tests.objects.scenes import Clip, ball, cat, render
from tests.results.support import write_result, write_source

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("frame", [0, 7, 15])
def test_a_mask_is_exact_on_its_frame_and_is_followed_both_ways(pair, frame):
    assert pair.result.mark_object("it", masks=[pair.mask(frame, 1)]) == ["it"]
    assert pair.scores(1)[frame] == 1
    assert pair.scores(1).min() > 0.9
    assert pair.result.objects.records["it"].tracker == "graph"


def test_a_box_finds_what_it_is_drawn_round(pair):
    left, top, width, height = bounding_box(pair.thing(1, 2)[4])
    box = {"frame": 4, "left": left, "top": top, "width": width, "height": height}
    pair.result.mark_object("it", boxes=[box])
    assert pair.scores(1, 2).min() > 0.88


def test_a_box_finds_a_large_still_thing_of_which_only_a_part_moves(tmp_path):
    body = Sprite(photo("astronaut", (84, 96)) // 3, Motion((96, 62)), ellipse((84, 96)))
    shelf = Sprite(photo("astronaut", (30, 112)) // 3, Motion((25, 56)))
    clip = Clip.of(tmp_path, *render(body, shelf, ball((80, 60), (3, 1)), frames=8))
    clip.result.mark_object("it", boxes=[{"left": 52, "top": 12, "width": 88, "height": 100}])
    assert clip.scores(1, 3).min() > 0.9


def test_a_still_outline_holds_where_nothing_shows_it(tmp_path):
    pictures, truth = render(cat((96, 56), (0, 0)), ball((96, 40), (0, 1)), frames=30)
    clip = Clip.of(tmp_path, pictures, truth)
    lawn = np.zeros_like(truth[0], bool)
    lawn[40:72, 110:145] = True
    clip.result.mark_object("it", masks=[{"png": mask_text(lawn | (truth[0] > 0))}])
    assert clip.found()[-1][lawn].mean() > 0.85


def test_a_rough_mask_moves_onto_the_edges(pair):
    rough = np.roll(binary_dilation(pair.thing(1, 2)[0], iterations=4), 3, axis=0)
    pair.result.mark_object("it", masks=[{"png": mask_text(rough), "rough": True}])
    assert pair.scores(1, 2).min() > 0.88


def test_a_mask_that_is_called_rough_but_lies_on_the_edges_is_kept(pair):
    pair.result.mark_object("it", masks=[pair.mask(0, 1, 2) | {"rough": True}])
    assert pair.scores(1, 2)[0] == 1


def test_it_leaves_and_returns(tmp_path):
    away = cat((150, 56), (0, 0), sway=(90, 0, 0), period=56)
    clip = Clip.of(tmp_path, *render(away, frames=29))
    clip.result.mark_object("it", masks=[clip.mask(0, 1)])
    gone = ~clip.thing(1).any((1, 2))
    assert gone.sum() > 5
    assert not clip.found()[gone].any()
    assert clip.scores(1)[-3:].min() > 0.85


def test_it_does_not_move_on_to_its_twin_when_it_has_left(tmp_path):
    clip = Clip.of(tmp_path, *render(cat((150, 40), (7, 0)), cat((50, 70), (1, 0))))
    clip.result.mark_object("it", masks=[clip.mask(0, 1)])
    assert not (clip.found() & clip.thing(2)).any()
    assert not clip.found()[-4:].any()


def test_it_keeps_to_its_own_path_where_a_twin_crosses(tmp_path):
    clip = Clip.of(tmp_path, *render(cat((150, 46), (-5, 0)), cat((40, 64), (5, 0)), frames=22))
    clip.result.mark_object("it", masks=[clip.mask(0, 2)])
    assert clip.scores(2)[-3:].min() > 0.85


def test_a_rivals_motion_stays_foreign_though_the_mask_takes_it_in():
    bins = np.repeat([144, 30], 50).astype(np.int32)[None]
    own, twin = (bins == 144).astype(np.float32), (bins == 30).astype(np.float32)
    counts = rivals.updated(rivals.NO_RIVALS, bins, own, twin)
    for _ in range(8):
        counts = rivals.updated(counts, bins, own + twin, 0 * twin)
    assert rivals.rivalry(counts, bins)[0, -1] > 0.9


def test_it_comes_out_from_behind_something(tmp_path):
    post = ball((96, 56), (0, 0), side=60)
    clip = Clip.of(tmp_path, *render(cat((30, 56), (6, 0)), post, frames=23))
    clip.result.mark_object("it", masks=[clip.mask(0, 1)])
    assert (clip.found() & clip.thing(2)).sum((1, 2)).max() < 0.1 * clip.thing(2)[0].sum()
    assert clip.scores(1)[-2:].min() > 0.85


@pytest.mark.parametrize(
    ("frames", "gains"),
    [(slice(7, 8), 6), (slice(6, 11), (0.3, 0.5, 1.5)), (slice(None), 0.12)],
    ids=["flash", "stage light", "dark"],
)
def test_it_outlasts_the_light(tmp_path, frames, gains):
    pictures, truth = render(cat((50, 60)))
    pictures[frames] = np.minimum(pictures[frames] * np.array(gains, float), 255)
    clip = Clip.of(tmp_path, pictures, truth)
    clip.result.mark_object("it", masks=[clip.mask(0, 1)])
    assert clip.scores(1).min() > 0.8


@pytest.mark.parametrize("frame", [0, 7])
def test_a_repeated_frame_repeats_its_mask(tmp_path, short_steps, frame):
    clip = Clip.of(tmp_path, *(one.repeat(2, 0) for one in render(cat((50, 60), (4, 0)), frames=7)))
    clip.result.mark_object("it", masks=[clip.mask(frame, 1)])
    assert np.array_equal(clip.found()[::2], clip.found()[1::2])
    assert clip.scores(1).min() > 0.9


def test_regions_stand_in_where_supervoxels_were_not_kept(tmp_path):
    pictures, truth = render(cat((50, 60)))
    clip = Clip(
        write_result(write_source(tmp_path / "in.mkv", pictures), truth + 1, tmp_path / "out"),
        truth,
    )
    clip.result.mark_object("it", clicks=[clip.click(8, 1)])
    assert clip.scores(1).min() > 0.9


def test_a_region_that_holds_the_object_and_much_else_does_not_count_against_it():
    labels = np.repeat([1, 2, 3], [60, 30, 10]).astype(np.int32)[None]
    mask = np.repeat([True, False, True], [5, 85, 10])[None]
    shares = Shares.in_frame(labels, mask).lenient(FrameRegions(labels))
    assert shares.values == pytest.approx([0, -1, 1], abs=0.01)


@pytest.mark.parametrize("size", [(1, 1), (2, 40), (300, 3)])
def test_frames_of_any_shape(tmp_path, size):
    pictures = np.random.default_rng(0).integers(0, 256, (3, size[1], size[0], 3), np.uint8)
    labels = np.ones(pictures.shape[:3], np.int32)
    result = write_result(write_source(tmp_path / "in.mkv", pictures), labels, tmp_path / "out")
    result.mark_object("it", boxes=[{"left": 0, "top": 0, "width": 9, "height": 9}])
    for add in (False, True):
        result.mark_object("it", clicks=[{"frame": 1, "x": 0, "y": 0, "add": add}])
        assert result.object_mask("it", 1)[0, 0] == add
