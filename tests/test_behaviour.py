"""What users count on, on generated scenes whose truth is exact."""

import numpy as np
import pytest
from skimage.measure import label

from segcore import Params, segment, segment_video
from segcore.evaluation.sample import (
    Motion,
    Scene,
    Sprite,
    ellipse,
    flat,
    photo,
    sample_scene,
    write_scene,
)

pytestmark = pytest.mark.slow

SIZE = 192, 128
WALL = Sprite(photo("brick", SIZE, (150, 190, 230)), Motion((96, 64)))


def ball(x, y=64, velocity=(0, 0), tint=(255, 120, 60), enters=0):
    return Sprite(
        photo("gravel", (36, 36), tint), Motion((x, y), velocity), ellipse((36, 36)), enters
    )


@pytest.fixture
def run(tmp_path):
    def segmented(scene, frames, **params):
        write_scene(tmp_path / "scene.mp4", scene, frames, 24)
        params = Params.layered({"regions": 20, "outputs": ["labels"]}, params)
        result = segment_video(tmp_path / "scene.mp4", tmp_path / "out", params)
        truth = np.stack([scene.render(t)[1] for t in range(frames)])
        return np.stack(list(result.iter_labels())), truth

    return segmented


def picked_iou(labels, thing, frame=0):
    """Each frame's overlap between a thing and the ids that lie mostly on it in one frame."""
    inside, everywhere = (
        np.bincount(labels[frame].ravel(), w, labels.max() + 1)
        for w in (thing[frame].ravel(), None)
    )
    picked = (inside > everywhere / 2)[labels]
    return (picked & thing).sum((1, 2)) / np.maximum((picked | thing).sum((1, 2)), 1)


def changes(labels):
    return (labels[1:] != labels[:-1]).mean((1, 2))


@pytest.mark.parametrize("preset", ["fast", "balanced", "quality", "paper"])
def test_ids_hold_through_motion(run, preset):
    labels, truth = run(Scene(SIZE, WALL, (ball(30, velocity=(6, 1)),)), 20, preset=preset)
    assert picked_iou(labels, truth == 1).min() > (0.75 if preset == "paper" else 0.8)


def test_ids_hold_on_a_thing_that_moves_fast_and_spins(run):
    picture = np.hstack(
        [photo("gravel", (24, 48), tint) for tint in ((255, 90, 60), (255, 230, 60))]
    )
    path = Motion((96, 64), spin=25, sway=(60, 25, 0), period=24)  # Up to 20 pixels a frame.
    labels, truth = run(
        Scene(SIZE, WALL, (Sprite(picture, path, ellipse((48, 48))),)), 30, regions=60
    )
    assert picked_iou(labels, truth == 1)[-10:].mean() > 0.8


def test_ids_outlast_a_flash():
    scene = Scene(
        SIZE, Sprite(photo("coffee", SIZE), Motion((96, 64))), (ball(40, velocity=(4, 0)),)
    )
    frames, truth = map(np.stack, zip(*map(scene.render, range(16)), strict=True))
    frames[8] = np.minimum(2.5 * frames[8] + 60, 255)
    labels = np.stack(list(segment(frames, Params(regions=40))))
    assert picked_iou(labels, truth == 1).min() > 0.75
    assert (labels[6] == labels[10])[(truth[6:11] == 0).all(0)].mean() > 0.9


def test_small_things_of_other_hues_outlast_the_bands_of_a_wall(run):
    shading = np.linspace(0.8, 1, SIZE[0])[:, None] * flat((200, 195, 185), SIZE)
    hues = [(215, 160, 135), (190, 40, 40), (150, 200, 150), (170, 180, 230), (220, 200, 110)]
    things = tuple(
        Sprite(flat(hue, (12, 12)), Motion((59.5 + 12 * n, 63.5))) for n, hue in enumerate(hues)
    )
    wall = Sprite(shading.astype(np.uint8), Motion((96, 64)))
    labels, truth = run(Scene(SIZE, wall, things, noise=3), 10, regions=10)
    assert min(picked_iou(labels, truth == n + 1).min() for n in range(len(hues))) > 0.75


def test_a_thing_that_returns_from_behind_another_gets_its_id_back(run):
    pillar = Sprite(photo("grass", (60, 128), (90, 220, 90)), Motion((96, 64)))
    labels, truth = run(Scene(SIZE, WALL, (ball(24, velocity=(3, 0)), pillar)), 48)
    assert not (truth[24] == 1).any()
    assert picked_iou(labels, truth == 1)[-5:].min() > 0.8
    assert picked_iou(labels, truth == 2).min() > 0.9


@pytest.mark.parametrize("y", [64, 44])
def test_ids_hold_through_a_slow_change_of_light(run, y):
    labels, truth = run(Scene(SIZE, WALL, (ball(50, y, velocity=(1, 0)),), light=-0.007), 70)
    assert picked_iou(labels, truth == 1).min() > 0.8
    wall = (truth == 0).all(0)
    assert (labels[0] == labels[-1])[wall].mean() > 0.85


def test_ids_hold_through_a_fade_and_end_at_black():
    before, after = (photo(name, SIZE) for name in ("coffee", "astronaut"))
    gains = np.linspace(1, 0, 11)
    fade = (
        [before] * 10 + [before * gain for gain in gains] + [after * gain for gain in gains[::-1]]
    )
    frames = np.rint(fade + [after] * 10).astype(np.uint8)
    labels = np.stack(list(segment(frames, Params(regions=30))))
    assert (labels[5] == labels[15]).mean() > 0.85
    assert len(np.unique(labels[20:22])) == 1
    assert np.isin(labels[-1], labels[:20]).mean() < 0.02


def test_a_slide_keeps_its_faint_panels():
    slide = flat((40, 40, 40), (320, 180))
    for column in range(5):
        slide[60:100, 20 + 60 * column : 60 + 60 * column] += 6 + 3 * column
    labels = next(segment([slide]))
    assert len({labels[10, 10], *labels[80, 40::60]}) == len(np.unique(labels)) == 6


def test_a_new_thing_gets_a_new_id(run):
    labels, truth = run(Scene(SIZE, WALL, (ball(60, velocity=(2, 0), enters=10),)), 24)
    assert np.isin(labels[12:][truth[12:] == 1], labels[:9]).mean() < 0.1
    assert picked_iou(labels, truth == 1, frame=12)[11:].min() > 0.8


def test_parts_that_look_alike_but_move_apart_get_different_ids(run):
    twins = ball(80, velocity=(-2, 0)), ball(112, velocity=(2, 0))
    labels, truth = run(Scene(SIZE, WALL, twins), 24, regions=10)
    assert min(picked_iou(labels, truth == twin, frame=-1)[5:].min() for twin in (1, 2)) > 0.8


def test_a_camouflaged_thing_is_told_from_its_background_by_motion(run):
    ground = Sprite(photo("gravel", (400, 400)), Motion((96, 64)))
    thing = Sprite(photo("gravel", (400, 400))[:48, :48].copy(), Motion((40, 64), (4, 0)))
    labels, truth = run(Scene(SIZE, ground, (thing,)), 24, regions=10)
    assert picked_iou(labels, truth == 1, frame=4)[4:].mean() > 0.7


def test_a_still_scene_with_noise_keeps_its_labels_still_across_windows(run):
    scene = Scene(SIZE, Sprite(photo("coffee", SIZE), Motion((96, 64))), noise=6)
    labels, _ = run(scene, 70, regions=50, merging={"window": 16})
    assert changes(labels).mean() < 0.015 and changes(labels)[5:].max() < 0.03
    assert (labels[10] == labels[-1]).mean() > 0.9


def test_outlines_do_not_boil_beside_a_thing_that_moves(run):
    ground = Sprite(photo("coffee", (2 * SIZE[0], 2 * SIZE[1])), Motion((192, 128)))
    scene = Scene((384, 256), ground, (ball(30, 30, velocity=(3, 0)),), noise=3)
    labels, _ = run(scene, 20, regions=50, tracking={"pixels": 25_000})
    assert changes(labels[5:, 80:]).mean() < 0.003


def test_flat_areas_are_one_region_each(run):
    bar = Sprite(flat((0, 0, 0), (192, 20)), Motion((95.5, 9.5)))
    disc = Sprite(flat((250, 200, 0), (40, 40)), Motion((50, 70), (3, 0)), ellipse((40, 40)))
    scene = Scene(SIZE, Sprite(flat((40, 90, 200), SIZE), Motion((96, 64))), (bar, disc))
    labels, truth = run(scene, 12, regions=100)
    for part in range(3):
        assert np.bincount(labels[truth == part]).max() > 0.8 * (truth == part).sum()


@pytest.mark.parametrize(("regions", "frames"), [(10, 16), (100, 16), (300, 16), (100, 10)])
def test_the_number_of_regions_is_met(run, regions, frames):
    labels, _ = run(sample_scene((320, 180), 16), frames, regions=regions)
    areas = [np.bincount(label(frame).ravel())[1:] / frame.size for frame in labels]
    assert np.mean([(one >= 0.0005).sum() for one in areas]) == pytest.approx(regions, rel=0.15)
    assert regions > 100 or np.mean([(one < 0.0005).sum() for one in areas]) <= 30


@pytest.mark.parametrize("clip", ["chen-bus", "chen-garden"])
def test_refinement_does_not_cut_a_few_textured_regions_into_many(footage, tmp_path, clip):
    params = Params(regions=30, outputs=["labels"])
    result = segment_video(footage / "clips" / clip / "video.mp4", tmp_path, params)
    areas = [np.bincount(label(frame).ravel())[1:] / frame.size for frame in result.iter_labels()]
    assert np.mean([(one >= 0.0005).sum() for one in areas]) == pytest.approx(30, rel=0.15)


def test_no_region_comes_and_goes_within_a_few_frames(run):
    labels, _ = run(sample_scene((192, 108), 40), 40, regions=60)
    inner = set(np.unique(labels)) - set(np.unique(labels[[0, -1]]))
    lives = [(labels == region).any((1, 2)).sum() for region in inner]
    assert sum(life < 3 for life in lives) <= 0.03 * len(np.unique(labels))


def test_cuts_in_real_footage_are_found_and_no_id_crosses_one(footage, tmp_path):
    params = Params(preset="fast", outputs=["labels"])
    result = segment_video(footage / "speed/bikes.mp4", tmp_path, params)
    cuts = [shot.first_frame for shot in result.manifest.shots[1:]]
    assert cuts == [30, 76, 137, 187, 242]
    for region in result.regions.values():
        assert not any(region.first_frame < cut <= region.last_frame for cut in cuts)
