"""Both solvers through the library, on scenes with exact truth."""

import json
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from segcore import Params, segment, segment_video
from segcore.evaluation.sample import Motion, Scene, Sprite, photo, write_scene
from segcore.pipeline import plan
from segcore.stream import DELAY
from tests.grouping.layers.scenes import agreement, camouflage, layered_scene, swimmer

pytestmark = pytest.mark.slow
both_solvers = pytest.mark.parametrize("preset", ["balanced", "paper"])
SMALL = 112, 80
SHORT_WINDOW = {"window": 8}


def layers(**given):
    return Params(method="layers", **given)


def fields_of(result):
    with av.open(result.folder / "fields.mp4") as video:
        return np.float32([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


@pytest.mark.parametrize(("count", "seed"), [(2, 0), (3, 1), (4, 2), (5, 3)])
def test_generated_layers_are_found(count, seed):
    scene = layered_scene(count, seed, (256, 160))
    labels = list(segment(scene.frames(10), layers()))
    assert len(np.unique(labels)) == count
    assert agreement(labels, scene)[0] >= 0.97


def test_outlines_follow_motion_where_colour_shows_none():
    paths = Motion((40, 40), (2.2, 0.9)), Motion((118, 70), (-1.4, -2))
    sprites = tuple(Sprite(camouflage((50, 44), n), path) for n, path in enumerate(paths, 1))
    scene = Scene((160, 112), Sprite(camouflage((200, 140), 0), Motion((80, 56))), sprites)
    assert agreement(list(segment(scene.frames(6), layers())), scene)[0] >= 0.987


def test_a_swinging_limb_joins_its_body():
    frames, truth = zip(*map(swimmer, range(20)), strict=True)
    assert len(np.unique(list(segment(frames, layers(layering={"limbs": False}))))) > 2
    labels = np.array(list(segment(frames, layers())))
    assert len(np.unique(labels)) == 2
    assert ((labels != labels[0, 0, 0]) == truth).mean() > 0.97


@pytest.mark.parametrize(("rows", "found"), [(slice(80, 112), False), (slice(36, 76), True)])
def test_ripples_are_background_but_a_camouflaged_thing_is_not(rows, found):
    ground, (y, x) = camouflage((240, 112), 0), np.indices((112, 160), np.float32)
    frames, random = [ground[:, :160].copy() for _ in range(12)], np.random.default_rng(0)
    for t, frame in enumerate(frames):
        shifts = 2 * t + 14 * cv2.GaussianBlur(random.normal(size=x.shape), (0, 0), 3)
        flowing = cv2.remap(ground, np.float32(x + shifts), y, cv2.INTER_LINEAR)
        frame[rows, 30:130] = flowing[rows, 30:130]
    labels = np.array(list(segment(frames, layers())))
    assert ((labels[:, rows, 30:130] != labels[0, 0, 0]).mean() > 0.5) == found


def test_rigid_things_that_sway_over_each_other_stay_apart():
    lower = Sprite(photo("chelsea", (70, 60)), Motion((55, 50), (1.2, 0.3)))
    path = Motion((95, 60), (1, -0.5), sway=(6, 0, 0), period=12)
    ground = Sprite(photo("gravel", (200, 140)), Motion((80, 56)))
    scene = Scene((160, 112), ground, (lower, Sprite(photo("astronaut", (56, 50)), path)), noise=2)
    assert agreement(list(segment(scene.frames(16), layers())), scene)[0] >= 0.97


def test_the_paper_finds_generated_layers():
    scene = layered_scene(3, 0)
    labels = list(segment(scene.frames(5), layers(preset="paper")))
    assert len(np.unique(labels)) == 3
    assert agreement(labels, scene)[0] >= 0.95


@pytest.mark.parametrize(
    ("preset", "picture", "light"), [("balanced", "rocket", -0.004), ("paper", "grass", 0)]
)
@pytest.mark.parametrize("velocity", [(0, 0), (2.4, -0.8)])
def test_a_still_or_panning_scene_is_one_layer(preset, picture, light, velocity):
    background = Sprite(photo(picture, (220, 140)), Motion((56, 40), velocity))
    scene = replace(layered_scene(1, 0, SMALL), background=background, light=light)
    assert np.unique(list(segment(scene.frames(6), layers(preset=preset)))).tolist() == [1]


@both_solvers
@pytest.mark.parametrize("wanted", [1, 2, 4])
def test_the_number_of_layers_can_be_given(preset, wanted):
    labels = list(segment(layered_scene(3, 0).frames(3), layers(preset=preset, layers=wanted)))
    assert len(np.unique(labels)) == wanted


@both_solvers
@pytest.mark.parametrize("frames", [1, 2])
def test_shortest_videos(tmp_path, preset, frames):
    scene = layered_scene(2, 0)
    write_scene(tmp_path / "in.mp4", scene, frames)
    result = segment_video(tmp_path / "in.mp4", tmp_path / "out", layers(preset=preset))
    assert len(result) == len(result.regions) == frames
    assert all(len(layer.motion) == frames for layer in result.manifest.shots[0].layers)


@both_solvers
@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (40, 30)])
@pytest.mark.parametrize("wanted", [None, 3])
def test_tiny_and_flat_frames(preset, shape, wanted):
    frames = [np.zeros((*shape, 3), np.uint8)] * 3
    labels = np.array(list(segment(frames, layers(preset=preset, layers=wanted))))
    assert labels.shape == (3, *shape) and (labels == 1).all()


@both_solvers
def test_a_layer_keeps_its_id_while_it_stands_still_for_several_windows(preset):
    # Gravel on gravel, so that nothing but memory shows it while it rests.
    motion = Motion((36, 34), (1.5, 0.8), pauses=((7, 34),))
    background = Sprite(photo("gravel", (200, 140)), Motion((56, 40)))
    scene = Scene(SMALL, background, (Sprite(photo("gravel", (120, 120))[:40, :44], motion),))
    labels = list(segment(scene.frames(40), layers(preset=preset, layering=SHORT_WINDOW)))
    _, (_, thing) = agreement(labels, scene)
    assert len(np.unique(labels)) == 2
    for t in (0, 20, 33, 39):
        ours, truth = labels[t] == thing, scene.render(t)[1] == 1
        assert (ours & truth).sum() / (ours | truth).sum() > 0.7


def test_a_thing_that_enters_later_gets_a_new_id_and_streaming_keeps_up():
    scene, read = layered_scene(3, 4, (144, 96)), []
    slow = [
        replace(one, motion=replace(one.motion, velocity=v))
        for one, v in zip(scene.sprites, [(0.3, 0.4), (-0.5, -0.3)], strict=True)
    ]
    ground = replace(scene.background, motion=Motion((72, 48), (1, -0.5)))
    scene = replace(scene, background=ground, sprites=(slow[0], replace(slow[1], enters=28)))
    labels = []
    for frame in segment((read.append(0) or rgb for rgb in scene.frames(44)), layers()):
        labels.append(frame)
        assert len(read) - len(labels) <= DELAY + layers().finishing.smoothing
    share, ids = agreement(labels, scene)
    assert share > 0.97 and len(np.unique(labels)) == 3
    assert not np.isin(labels[:26], ids[2]).any()


@both_solvers
def test_layers_keep_their_ids_from_chunk_to_chunk(preset, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "CHUNK", 16)
    scene = layered_scene(2, 0, SMALL)
    write_scene(tmp_path / "in.mp4", scene, 32)
    params = layers(preset=preset, layering=SHORT_WINDOW)
    labels = list(segment_video(tmp_path / "in.mp4", tmp_path / "out", params).iter_labels())
    assert agreement(labels, scene)[0] > 0.95


@pytest.fixture(scope="module", params=["balanced", "paper"])
def run(request, tmp_path_factory):
    """A result with every video."""
    folder, scene = tmp_path_factory.mktemp("layers"), layered_scene(3, 0, (160, 112))
    write_scene(folder / "in.mp4", scene, 16)
    outputs = "labels", "video", "fields"
    params = layers(preset=request.param, outputs=outputs, layering=SHORT_WINDOW)
    return scene, params, segment_video(folder / "in.mp4", folder / "out", params)


def test_manifest_has_the_background_and_each_layers_motion(run):
    scene, params, result = run
    _, ids = agreement(list(result.iter_labels()), scene)
    (shot,) = result.manifest.shots
    assert shot.background == ids[0]
    for n, name in enumerate(ids):
        layer = next(layer for layer in shot.layers if layer.id == name)
        assert (layer.first_frame, len(layer.motion)) == (0, 16)
        for t in (0, 8, 15):
            y, x = np.nonzero(scene.render(t)[1] == n)
            misses = (layer.motion[t].reshape(2, 3) - scene.affine(n, t)) @ [x, y, 0 * x + 1]
            assert np.hypot(*misses).mean() < (0.4 if params.preset == "paper" else 0.15)


def test_coarser_levels_end_in_the_background(run):
    result = run[2]
    assert len(np.unique(result.labels(5, regions=2))) == 2
    assert np.unique(result.labels(5, regions=1)).tolist() == [result.manifest.shots[0].background]


def test_fields_show_motion_segments_and_distances(run):
    scene, _, result = run
    assert "fields.mp4" in result.manifest.files
    pictures = fields_of(result)
    assert len(pictures) == 16
    motion, segments, distances = np.split(pictures[5], 3, 1)
    rgb, truth = scene.render(5)
    hues = [np.median(motion[truth == n], 0) for n in range(3)]
    assert min(np.abs(hues[n] - hues[n - 1]).max() for n in range(3)) > 30
    assert np.corrcoef(segments.mean(2).ravel(), rgb.mean(2).ravel())[0, 1] > 0.7
    assert distances[:, 1:][np.abs(np.diff(segments.mean(2))) > 25].mean() < 8 < distances.max()


def test_fields_need_the_method_for():
    with pytest.raises(ValidationError, match="`fields` needs method `layers`"):
        Params(outputs=["labels", "fields"])


def test_the_service_publishes_the_fields(embedded, tiny_video):
    given = {"method": "layers", "outputs": ["labels", "fields"]}
    job = embedded.succeeded(embedded.submit(tiny_video, params=given))
    files = {artefact["name"]: artefact for artefact in job["artefacts"]}
    assert files["fields.mp4"]["media_type"] == "video/mp4"
    assert len(embedded.get(files["fields.mp4"]["url"]).content) == files["fields.mp4"]["bytes"]
    manifest = json.loads(embedded.get(files["manifest.json"]["url"]).content)
    assert manifest["shots"][0]["background"] in manifest["regions"]["id"]


def test_the_paper_keeps_the_id_of_the_tree(footage):
    with av.open(footage / "clips/flower-garden/video.mp4") as video:
        frames = [
            frame.to_ndarray(width=240, height=164, format="rgb24") for frame in video.decode()
        ]
    trunk = [labels[60:120, 135:141] for labels in segment(frames[:4], layers(preset="paper"))]
    assert len({np.bincount(part.ravel()).argmax() for part in trunk}) == 1


def test_flower_garden(footage, tmp_path):
    result = segment_video(footage / "clips/flower-garden/video.mp4", tmp_path, layers())
    tree, bed = np.s_[40:200, 195:215], np.s_[160:230, 10:150]
    houses, sky = np.s_[80:120, 260:340], np.s_[60:125, 10:150]
    labels = result.labels(5)
    commonest = {np.bincount(labels[box].ravel()).argmax() for box in (tree, bed, houses, sky)}
    assert len(commonest) == 4
    assert (labels[sky] == np.bincount(labels[bed].ravel()).argmax()).mean() < 0.05  # The cloud.


def test_table_tennis(footage, tmp_path):
    result = segment_video(footage / "clips/table-tennis/video.mp4", tmp_path, layers())
    labels = result.labels(0)
    wall, ball, hand, arm = (labels[y, x] for x, y in [(60, 60), (146, 66), (210, 152), (320, 100)])
    assert len(result.regions) == len({wall, ball, arm}) == 3
    assert hand == arm and labels[225, 100] == wall  # The table.
