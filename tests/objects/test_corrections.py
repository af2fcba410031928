"""How further prompts change an object."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from segcore.evaluation.sample import Motion, Sprite, ellipse, photo
from segcore.objects.clicks.parts import part_at
from segcore.objects.corrections import MaskChange
from segcore.objects.cues.pixels import distance_to
from segcore.objects.cues.window import overlap
from segcore.objects.graph import following
from segcore.objects.interface import PromptScene, TrackerPicture
from segcore.objects.patches import MaskedPicture
from segcore.objects.prompts import ClickPrompt
from segcore.results.mattes import Mattes
from tests.objects.scenes import Clip, ball, cat, render

pytestmark = pytest.mark.slow


@pytest.fixture
def tracked(monkeypatch):
    """Gains an item for each frame that the tracker works on."""
    calls, advance = [], following.advance
    monkeypatch.setattr(following, "advance", lambda *given: calls.append(1) or advance(*given))
    return calls


def as_tracked(pictures, truth, masks):
    frames = zip(pictures, truth, masks, strict=True)
    return [MaskedPicture(TrackerPicture(rgb, ids, None), mask) for rgb, ids, mask in frames]


def shares(clip, sprite):
    """How much of a sprite the object has, in each frame."""
    return (clip.found() & clip.thing(sprite)).sum((1, 2)) / clip.thing(sprite).sum((1, 2))


def test_a_click_adds_a_part_throughout_if_no_prompt_says_otherwise(pair, short_steps):
    rough = pair.mask(0, 1) | {"rough": True}
    pair.result.mark_object("it", masks=[rough])
    assert shares(pair, 2).max() < 0.2
    pair.result.mark_object("it", clicks=[pair.click(8, 2)])
    assert shares(pair, 2).min() > 0.8
    assert pair.scores(1, 2).min() > 0.88


@pytest.mark.parametrize("at_once", [False, True])
def test_each_of_two_contrary_prompts_holds_for_the_frames_nearer_to_it(pair, short_steps, at_once):
    masks, clicks = [pair.mask(0, 1, 2)], [pair.click(10, 2, add=False)]
    if not at_once:
        pair.result.mark_object("it", masks=masks)
    pair.result.mark_object("it", masks=masks * at_once, clicks=clicks)
    assert shares(pair, 2)[:5].min() > 0.8
    assert shares(pair, 2)[5:].max() < 0.2
    assert shares(pair, 1).min() > 0.88


def test_a_correction_passes_through_a_frame_whose_clicks_allow_it(pair):
    pair.result.mark_object("it", masks=[pair.mask(0, 1)], clicks=[pair.click(12, 1)])
    pair.result.mark_object("it", clicks=[pair.click(9, 2)])
    assert shares(pair, 2)[9:].min() > 0.8


def test_a_click_holds_against_a_later_correction(pair):
    pair.result.mark_object("it", masks=[pair.mask(0, 1)], clicks=[pair.click(14, 2, add=False)])
    pair.result.mark_object("it", clicks=[pair.click(8, 2)])
    assert shares(pair, 2)[8] > 0.8
    assert shares(pair, 2)[14:].max() < 0.2


def test_a_correction_leaves_the_rest_of_the_outline_as_it_was(pair):
    pair.result.mark_object("it", masks=[pair.mask(0, 1)])
    before = pair.found()
    pair.result.mark_object("it", clicks=[pair.click(8, 2)])
    left_of_the_cat = np.arange(192) < 50 + 2 * np.arange(16)[:, None, None]
    assert not ((pair.found() != before) & left_of_the_cat).any()


def test_only_what_a_prompt_can_change_is_tracked(pair, tracked):
    pair.result.mark_object("it", masks=[pair.mask(0, 1), pair.mask(10, 1)])
    before = pair.found()
    tracked.clear()
    pair.result.mark_object("it", clicks=[pair.click(4, 1)])
    assert not tracked
    pair.result.mark_object("it", clicks=[pair.click(13, 2)])
    assert len(tracked) == 5
    assert np.array_equal(pair.found()[:11], before[:11])


def test_no_order_of_prompts_makes_a_frame_tracked_more_than_three_times(pair, tracked):
    clicks = [pair.click(frame, 2, add=frame % 4 == 1) for frame in (13, 1, 11, 3, 9, 5, 15)]
    pair.result.mark_object("it", masks=[pair.mask(7, 1)], clicks=clicks)
    assert len(tracked) <= 3 * 15
    for click in clicks:
        assert pair.found()[click["frame"], click["y"], click["x"]] == click["add"]


def test_a_click_can_be_taken_back(pair):
    kept = {"masks": [pair.mask(0, 1)], "clicks": [pair.click(3, 1)]}
    pair.result.mark_object("it", **kept)
    before = pair.found()
    pair.result.mark_object("it", clicks=[pair.click(10, 2)])
    pair.result.mark_object("it", replace=True, **kept)
    assert np.array_equal(pair.found()[10], before[10])
    assert shares(pair, 2).max() < 0.2


def test_a_new_mask_replaces_the_prompts_of_its_frame(pair):
    pair.result.mark_object("it", masks=[pair.mask(0, 1)], clicks=[pair.click(6, 2)])
    pair.result.mark_object("it", masks=[pair.mask(6, 1)])
    assert pair.scores(1)[6] == 1
    pair.result.mark_object("it", masks=[pair.mask(0, 2), pair.mask(6, 2)])
    assert pair.scores(2).min() > 0.8


def test_a_click_brings_back_an_object_that_was_taken_for_gone(tmp_path):
    pictures, truth = render(ball((130, 56), (14, 0)), ball((-60, 56), (8, 0), (255, 90, 60)))
    clip = Clip.of(tmp_path, pictures, truth)
    clip.result.mark_object("it", masks=[clip.mask(0, 1)])
    assert not clip.found()[8:].any()
    clip.result.mark_object("it", clicks=[clip.click(12, 2)])
    assert clip.scores(1, 2)[10:].min() > 0.8


def test_each_shot_has_the_prompts_that_are_made_in_it(tmp_path, tracked):
    clip = Clip.of(tmp_path, *render(cat((50, 60))), cuts={"add": [6, 11]})
    clip.result.mark_object("it", masks=[clip.mask(2, 1)])
    assert clip.found().any((1, 2)).tolist() == [True] * 6 + [False] * 10
    tracked.clear()
    clip.result.mark_object("it", masks=[clip.mask(13, 1)], clicks=[clip.click(8, 1, add=False)])
    assert clip.found().any((1, 2)).tolist() == [True] * 6 + [False] * 5 + [True] * 5
    assert len(tracked) == 4


def test_the_preview_is_what_tracking_stores(pair):
    box = {"frame": 2, "left": 28, "top": 34, "width": 52, "height": 52}
    for prompts in (
        {"boxes": [box]},
        {"clicks": [pair.click(2, 2)]},
        {"clicks": [pair.click(9, 2, add=False)]},
        {"clicks": [pair.click(9, 1, add=False)]},
        {"masks": [pair.mask(12, 2)]},
    ):
        frame = next(iter(prompts.values()))[0]["frame"]
        shown = pair.result.preview_object("it", frame, **prompts)
        pair.result.mark_object("it", **prompts)
        assert np.array_equal(shown, pair.found()[frame])
        assert np.array_equal(pair.result.preview_object("it", 5), pair.found()[5])


def test_a_change_does_not_slide_onto_a_part_of_other_colours():
    pictures, truth = render(cat((50, 60)), ball((82, 48)), frames=2)
    last, now = as_tracked(pictures, truth, truth > 0)
    change = MaskChange.between(truth[0] > 0, truth[0] == 1)
    assert overlap(change.carried(last, now, truth[1] == 1, 0).removed, truth[1] == 2) > 0.95
    now.picture.rgb[truth[1] == 2] = now.picture.rgb[truth[1] == 2, ::-1]
    assert not change.carried(last, now, truth[1] == 1, 0).alive


@pytest.mark.parametrize("caution", [0, 0.35])
@pytest.mark.parametrize("adds", [True, False])
def test_a_clear_change_lasts_though_the_tracker_repeats_its_mistake(adds, caution):
    pictures, truth = render(cat((50, 60)), ball((79, 48), side=16), frames=24)
    wrong, right = (truth == 1, truth > 0) if adds else (truth > 0, truth == 1)
    wrong[8:12] = right[8:12]  # For a while it is right by itself.
    frames, change = as_tracked(pictures, truth, wrong), MaskChange.between(wrong[0], right[0])
    for last, now, ids in zip(frames, frames[1:], truth[1:], strict=False):
        change = change.carried(last, now, now.mask, caution)
        assert (change.applied(now.mask)[ids == 2] == adds).mean() > 0.85
        assert not (change.added | change.removed)[distance_to(ids == 2) > 3].any()


def test_a_click_on_a_thing_of_many_colours_adds_or_removes_all_of_it(tmp_path):
    cup = Sprite(photo("coffee", (40, 34)), Motion((140, 40), (-1, 1)), ellipse((40, 34)))
    clip = Clip.of(tmp_path, *render(cat((50, 60)), cup))
    clip.result.mark_object("it", masks=[clip.mask(0, 1) | {"rough": True}])
    clip.result.mark_object("it", clicks=[clip.click(8, 2)])
    assert shares(clip, 2).min() > 0.8
    mattes = Mattes.of_objects(clip.result, ["it"])
    assert mattes.alpha(8)[clip.thing(2)[8]].mean() > 0.85 * 255
    clip.result.mark_object("it", masks=[clip.mask(0, 1, 2)], replace=True)
    clip.result.mark_object("it", clicks=[clip.click(4, 2, add=False)])
    assert shares(clip, 2)[3:].max() < 0.1


def test_a_doubtful_change_fades():
    pictures, truth = render(cat((50, 60)), frames=12)
    frames = as_tracked(pictures, truth, truth > 0)
    change = MaskChange.between(truth[0] > 0, (truth[0] > 0) & (np.arange(192) < 66))
    for last, now in pairwise(frames):
        change = change.carried(last, now, now.mask, 0.35)
    assert not change.alive


def test_what_the_tracker_confirms_outlasts_any_doubt():
    pictures, truth = render(cat((50, 60)), ball((82, 48)), frames=6)
    frames = as_tracked(pictures, truth, truth == 1)
    change = MaskChange.between(truth[0] == 1, truth[0] > 0)
    for (last, now), ids in zip(pairwise(frames), truth[1:], strict=True):
        change = change.carried(last, now, ids > 0, 0)
        change = replace(change, patches=tuple(replace(one, doubt=9) for one in change.patches))
    assert overlap(change.added, truth[-1] == 2) > 0.85


@pytest.mark.parametrize("offset", [(0, 0), (6, -5), (-7, 4)])
@pytest.mark.parametrize("adds", [True, False])
def test_a_click_anywhere_well_inside_a_thing_takes_all_of_it(pair, adds, offset):
    pair.result.mark_object("it", masks=[pair.mask(0, *((1,) if adds else (1, 2)))])
    click = pair.click(8, 2, adds)
    click |= {"x": click["x"] + offset[0], "y": click["y"] + offset[1]}
    shown = pair.result.preview_object("it", 8, clicks=[click])
    assert overlap(shown != pair.found()[8], pair.thing(2)[8]) > 0.85


def test_a_stray_click_far_from_the_object_does_not_take_the_sky():
    rgb = np.full((240, 427, 3), (130, 130, 150), np.uint8)
    rgb[40:] = photo("gravel", (427, 200), (60, 160, 170))
    mask = np.zeros(rgb.shape[:2], bool)
    mask[170:220, 20:50] = True
    rgb[mask] = 30
    regions = np.where(mask, 2, np.arange(240)[:, None] >= 40).astype(np.int32)
    scene = PromptScene(rgb, regions, lambda: regions, lambda: [])
    assert part_at(scene, mask, ClickPrompt(x=300, y=0)).sum() < 0.1 * mask.sum()


def test_a_click_on_a_thin_line_does_not_take_what_lies_behind_it(tmp_path):
    pictures, truth = render(cat((50, 60)), frames=3)
    pictures[:], pictures[:, 60, 70:] = np.where(truth[..., None], pictures, (20, 90, 140)), 255
    clip = Clip.of(tmp_path, pictures, truth)
    prompts = {"masks": [clip.mask(0, 1)], "clicks": [{"x": 100, "y": 60}]}
    added = clip.result.preview_object("it", 0, **prompts) & ~clip.thing(1)[0]
    assert added[60, 80:].all()
    assert not added[:57].any() and not added[64:].any()
