import numpy as np
import pytest

from segcore.cues.superpixels import slic
from segcore.cues.textons import gradient_textons, learn_codebook, nearest_textons
from segcore.supervoxels.appearance import Models
from segcore.supervoxels.cores import interiors, skeletons

LABELS = np.zeros((16, 16), np.int32)
CORES, PLAIN = np.ones((16, 16), bool), np.zeros((16, 16), np.uint8)


def learn(frames, components=3, keep=0.8):
    models, source = Models.none(components, 2), -1
    for lab in frames:
        models = models.updated(np.int32([source]), LABELS, CORES, lab, PLAIN, keep, 2.0)
        source = 0
    return models


def cost(models, colour, texton=0):
    parts = models.gaussians(2.0)[0]
    costs = parts[:, 0] + ((colour - parts[:, 1:4]) ** 2 * parts[:, 4:]).sum(1)
    return costs.min(), models.surprise()[0, texton]


def flat(light):
    return np.full((16, 16, 3), (light, 0, 0), np.float32)


def test_one_component_is_the_gaussian_of_its_pixels():
    lab = np.random.default_rng(0).normal((50, 10, -5), (6, 3, 2), (16, 16, 3)).astype(np.float32)
    seen = lab[np.indices((16, 16)).sum(0) % 2 == 0]
    variance = seen.var(0) + 4
    expected = (((55, 8, -4) - seen.mean(0)) ** 2 / variance + np.log(variance / 4)).sum() / 2
    assert cost(learn([lab], 1), (55, 8, -4))[0] == pytest.approx(expected, abs=0.01)


def test_a_mixture_learns_two_colours_and_not_their_mean():
    models = learn([np.vstack([flat(20)[:8], flat(80)[:8]])] * 25)
    assert max(cost(models, (20, 0, 0))[0], cost(models, (80, 0, 0))[0]) < 2.5
    assert cost(models, (50, 0, 0))[0] > 8


def test_old_colours_fade():
    models = learn([flat(light) for light in np.linspace(30, 70, 60)])
    assert cost(models, (70, 0, 0))[0] < 3 and cost(models, (30, 0, 0))[0] > 15


def test_an_unseen_texton_costs_more():
    models = learn([flat(50)])
    assert cost(models, (50, 0, 0), 0)[1] == 0 and cost(models, (50, 0, 0), 1)[1] > 3


def test_chi_squared_notices_a_new_colour():
    models = learn([flat(50)] * 4, 1)
    assert models.strayed(LABELS, flat(51), 2.0)[0] == pytest.approx(0, abs=1e-5)
    half = np.vstack([flat(50)[:8], flat(90)[:8]])
    assert models.strayed(LABELS, half, 2.0)[0] == pytest.approx(1 / 3, abs=1e-5)


def test_cores_lie_inside_and_a_thin_label_keeps_one():
    labels = np.zeros((20, 20), np.int32)
    labels[5:15, 5:15], labels[:, 18] = 1, 2
    cores = interiors(labels, 2)
    assert np.array_equal(np.argwhere(cores & (labels == 1)), np.argwhere(np.ones((6, 6))) + 7)
    assert cores[:, 18].all()
    skeleton = skeletons(labels, 2)
    assert (skeleton <= cores).all() and set(labels[skeleton]) == {0, 1, 2}


def test_superpixels_stop_at_an_edge_that_is_off_their_grid():
    y, x = np.indices((40, 40))
    side = x + 0.4 * y > 27
    lab = np.where(side[..., None], np.float32([80, 0, 0]), np.float32([20, 0, 0]))
    for iterations in (1, 4):
        ids = slic(lab, 5, iterations)
        inner, right = ids[2:-2, 2:-2], side[2:-2, 2:-2]  # Outside, cells lie on one side only.
        assert not set(inner[right]) & set(inner[~right])
        assert len(np.unique(ids)) == 64


def test_gradient_textons_tell_direction_and_strength():
    y, x = np.indices((16, 16))
    patterns = [0 * x, 20 * (x % 2), 20 * (y % 2), x % 2]
    codes = [gradient_textons(np.dstack([p, p, p]).astype(np.float32)) for p in patterns]
    assert all(len(np.unique(code)) == 1 for code in codes)
    assert len({code[0, 0] for code in codes}) == 4


def test_learnt_textons_are_the_nearest_centres():
    responses = np.random.default_rng(0).random((12, 12, 5), np.float32)
    codebook = learn_codebook(responses, 7)
    distances = np.square(responses[:, :, None] - codebook).sum(3)
    assert np.array_equal(nearest_textons(responses, codebook), distances.argmin(2))
