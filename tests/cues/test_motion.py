import cv2
import numpy as np
import pytest

from segcore._util.graph import adjacency
from segcore.cues.affine import dominant_motion, motion_at
from segcore.cues.coherence import motion_coherence
from segcore.cues.flow import dense_flow
from segcore.cues.matching import match_labels, mismatch
from segcore.evaluation.sample import photo
from segcore.params.regions import Flow
from segcore.supervoxels.cues import to_lab

GRAVEL = photo("gravel", (120, 100))


def test_flow_leads_from_the_first_frame_to_the_second():
    flow = dense_flow(GRAVEL, np.roll(GRAVEL, (-2, 3), (0, 1)), Flow())
    assert np.median(flow, (0, 1)) == pytest.approx((3, -2), abs=0.3)


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 3)])
def test_flow_takes_any_size(shape):
    frame = np.zeros((*shape, 3), np.uint8)
    assert np.array_equal(dense_flow(frame, frame, Flow()), np.zeros((*shape, 2)))


def test_coherence_is_one_less_the_entropy_of_directions():
    rng = np.random.default_rng(0)
    bins = rng.integers(0, 9, (11, 11))
    angles = bins * np.pi / 4 + rng.uniform(-0.3, 0.3, bins.shape)
    flow = np.dstack([np.cos(angles), np.sin(angles)]) * np.where(bins == 8, 0.1, 2)[..., None]
    found = motion_coherence(flow.astype(np.float32), 8)
    for y, x in np.ndindex(4, 4):
        shares = np.unique(bins[2 * y : 2 * y + 5, 2 * x : 2 * x + 5], return_counts=True)[1] / 25
        assert found[y + 1, x + 1] == pytest.approx(
            1 + shares @ np.log(shares) / np.log(9), abs=1e-5
        )


def test_stillness_with_noise_is_coherent():
    flow = np.random.default_rng(0).normal(0, 0.05, (9, 9, 2)).astype(np.float32)
    assert (motion_coherence(flow, 8) == 1).all()


def test_dominant_motion_ignores_a_moving_thing():
    points = np.random.default_rng(0).uniform(0, 200, (300, 2)).astype(np.float32)
    scene = points @ np.array([[0.02, -0.01], [0.01, 0.02]]) + (3, -1)
    motions = scene + (points[:, :1] < 50) * np.array([6, 4])
    model = dominant_motion(points, motions, np.ones(300))
    assert motion_at(model, points) == pytest.approx(scene, abs=0.05)


def test_a_label_that_flow_dragged_along_gets_its_own_motion_back():
    before = to_lab(GRAVEL)
    after = before.copy()
    after[:, 65:] = before[:, 60:-5]
    labels = np.tile(np.searchsorted([45, 60], np.arange(120), "right"), (100, 1)).astype(np.int32)
    flowed = np.float32([(0, 0), (4, 0), (5, 0)])
    motions = match_labels(before, after, labels, np.int32([(0, 1), (1, 2)]), flowed, flowed)
    assert motions.tolist() == [[0, 0], [0, 0], [5, 0]]

    found = mismatch(before, after, np.tile(np.int32([0, 2]), (100, 120, 1)), motions)
    assert found[:, 70:, 0] == pytest.approx(
        np.minimum(np.abs(after - before).sum(2) / 12, 1)[:, 70:], abs=1e-5
    )
    assert not found[:, 70:, 1].any()


def test_a_label_that_flow_lost_is_found_further_off():
    before, after = np.zeros((2, 60, 60, 3), np.float32)
    before[20:25, 30:35] = after[24:29, 33:38] = 50
    labels, still = (before[..., 0] > 0).astype(np.int32), np.zeros((2, 2), np.float32)
    motions = match_labels(before, after, labels, np.int32([(0, 1)]), still, still)
    assert motions == pytest.approx(np.array([(0, 0), (3, 4)]), abs=0.8)


def test_the_parts_of_a_faint_thing_that_outruns_the_flow_are_found_together():
    rng = np.random.default_rng(0)
    before, after = np.zeros((2, 80, 120, 3), np.float32)
    before[30:42, 20:32] = after[21:33, 47:59] = cv2.blur(rng.uniform(0, 4, (12, 12, 3)), (3, 3))
    y, x = np.indices((80, 120), np.int32)
    labels = (y + 6) // 6 * 21 + (x + 4) // 6 - 21
    pairs, _ = adjacency(labels, before[..., 0])
    parts, still = np.unique(labels[30:42, 20:32]), np.zeros((labels.max() + 1, 2), np.float32)
    pairs = np.vstack([pairs, np.int32([parts[[0, 3]], parts[[1, 2]]])])
    motions = match_labels(before, after, labels, pairs, still, still)
    assert motions[parts].tolist() == [[27, -9]] * 4
    assert not motions[labels[50:]].any()
