import runpy

import numpy as np
import pytest
from PIL import Image
from skimage.measure import label

from segcore.evaluation.overlap import Overlap
from segcore.evaluation.pieces import SPECK, count_pieces
from segcore.evaluation.sample import Motion, Scene, Sprite, photo
from segcore.evaluation.scoring import score
from segcore.evaluation.steadiness import ColourError, references
from segcore.evaluation.truth import Timeline, Truth, open_truth


def overlap(labels, truths, void=None):
    tally = Overlap(void)
    for ours, theirs in zip(labels, truths, strict=True):
        tally.add(np.int32([ours]), np.int32([theirs]))
    return tally


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (2, 2), (90, 110)])
def test_the_census_agrees_with_scikit_image(shape):
    labels = np.random.default_rng(1).integers(0, 4, shape, np.int32)
    pieces = label(labels + 1, connectivity=2)
    large = np.bincount(pieces.ravel()) >= SPECK * labels.size
    owners = np.unique(labels[large[pieces]])
    assert count_pieces(labels) == (
        large.sum(),
        pieces.max() - large.sum(),
        large.sum() / len(owners),
    )


def test_volume_f_by_hand():
    truth = [[0, 0, 0, 0, 1, 1, 9]] * 2
    assert overlap([[5, 5, 5, 5, 7, 7, 7]] * 2, truth, void=9).volume_f() == 1
    assert overlap([[5] * 7] * 2, truth, void=9).volume_f() == 0
    # Precision (4 + 4 + 2 - 8) / (12 - 8), recall (4 + 2 - 2) / (12 - 2).
    mixed = overlap([[1, 1, 2, 2, 2, 3, 3]] * 2, truth, void=9)
    assert mixed.volume_f() == pytest.approx(2 * 0.5 * 0.4 / 0.9)
    assert overlap([[1, 2]], [[3, 3]]).volume_f() is None


def test_an_id_born_later_counts_for_the_object_but_not_for_the_pick():
    tally = overlap([[1, 1, 2, 2], [1, 1, 2, 3]], [[0, 0, 4, 4]] * 2)
    assert (tally.object_iou(), tally.pick_iou()) == (1, 0.75)
    assert overlap([[1, 2]], [[0, 0]]).object_iou() is None


def test_truth_that_is_all_void_gives_no_figure():
    tally = overlap([[1, 2]], [[7, 7]], void=7)
    assert (tally.volume_f(), tally.object_iou(), tally.pick_iou()) == (None, None, None)


def test_the_colour_error_is_that_of_painting_each_id_in_its_mean():
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (3, 8, 9, 3), np.uint8)
    labels = rng.integers(0, 3, (3, 8, 9), np.int32) * np.int32([1, 2, 900])[:, None, None]
    error, painted = ColourError(), np.zeros(frames.shape)
    for ids, rgb in zip(labels, frames, strict=True):
        error.add(ids, rgb)
    for region in np.unique(labels):
        painted[labels == region] = frames[labels == region].mean(axis=0)
    assert error.value() == pytest.approx(np.sqrt(((painted - frames) ** 2).mean()))


def test_flicker_follows_the_motion(tmp_path):
    scene = Scene((128, 64), Sprite(photo("gravel", (200, 100)), Motion((64, 32), (4, 0))))
    columns = np.tile(np.arange(128, dtype=np.int32), (64, 1))
    carried = [(columns - 4 * t + 64) // 16 for t in range(3)]
    Image.fromarray(np.uint8(carried[0])).save(tmp_path / "0.png")
    videos = [carried, [carried[0]] * 3, [ids + 100 * t for t, ids in enumerate(carried)]]
    scores = score(videos, Truth([{0: tmp_path / "0.png"}], None, False), scene.frames(3))
    # Standing still, 3 of every 16 columns are beyond the pixel of slack.
    assert [s.figures["flicker"] for s in scores] == pytest.approx([0, 100 * 3 / 17, 100], abs=1)
    assert [s.figures["ids"] for s in scores] == [9, 8, 26]


@pytest.mark.parametrize("size", [(2, 2), (400, 13), (12, 300), (32, 32), (900, 32), (32, 900)])
def test_reference_motion_takes_frames_of_any_shape(size):
    _, second = references([photo("gravel", size)] * 2)
    assert np.array_equal(second.places, second.origins)
    assert (len(second.places) > 0) == (min(size) >= 32)


@pytest.mark.parametrize(("name", "count"), [("chen-soccer", 20), ("davis-car-shadow", 6)])
def test_every_figure_agrees_with_the_reference_scorer(footage, tmp_path, name, count):
    reference = runpy.run_path(footage / "bench" / "score.py")
    source = footage / "clips" / name
    (tmp_path / "truth").mkdir()
    for file in [source / "clip.json", *sorted((source / "truth").glob("*.png"))[:count]]:
        (tmp_path / file.relative_to(source)).symlink_to(file)
    frames = reference["decode"](source / "video.mp4")[:count]
    reference["Clip"].__init__.__globals__["decode"] = lambda _: frames
    y, x = np.indices(frames.shape[1:3])
    labels = np.int32(frames[..., 1] // 64 + 4 * (x // 50) + 100 * (y // 70))

    expected = reference["Clip"](tmp_path).score(labels)
    truth = open_truth(tmp_path / "truth", Timeline(range(count), True, (x.shape[::-1],)))
    [ours] = score([labels], truth, frames, every_boundary=False)
    assert {figure: ours.figures[figure] for figure in expected} == pytest.approx(
        expected, abs=2e-5
    )
