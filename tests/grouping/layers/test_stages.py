"""The default solver's stages against independent answers."""

from itertools import combinations, product

import cv2
import numpy as np
import pytest
from scipy.stats import multivariate_t
from skimage.measure import label

from segcore.evaluation.sample import photo
from segcore.grouping.layers import models
from segcore.grouping.layers.alignment import align, with_gradients
from segcore.grouping.layers.assignments import FrameLayers, assignment_on, summarise
from segcore.grouping.layers.growth import best_stretch
from segcore.grouping.layers.potts import Potts
from segcore.grouping.layers.window import faded
from segcore.supervoxels.cues import to_lab

PRIOR = np.array([0.05, 0, 1e-3, 1e-3], np.float32)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("shape", "labels"), [("chain", 3), ("loops", 2)])
def test_message_passing_matches_exhaustive_search(seed, shape, labels):
    random = np.random.default_rng(seed)
    reach = 1 if shape == "chain" else 3
    pairs = np.array([(a, b) for a, b in combinations(range(8), 2) if b - a <= reach])
    weights, costs = random.uniform(0, 1, len(pairs)), random.uniform(0, 3, (8, labels))
    every = np.array(list(product(range(labels), repeat=8)))
    energies = costs[range(8), every].sum(1) + (np.diff(every[:, pairs])[..., 0] != 0) @ weights
    found = Potts.of(8, pairs, weights).solve(costs, 10)
    np.testing.assert_array_equal(found, every[energies.argmin()])


@pytest.mark.parametrize("seed", range(4))
def test_revising_gives_the_best_labels_that_keep_the_sure_nodes(seed):
    random, pairs = np.random.default_rng(seed), np.c_[range(11), range(1, 12)]
    weights, costs = random.uniform(0, 1, 11), random.uniform(0, 3, (12, 2))
    labels, doubtful = np.int32([0] * 8 + [1] * 4), np.arange(12) == 2
    every = np.array(list(product(range(2), repeat=12)))
    every = every[(every == labels)[:, [0, 4, 5, 10, 11]].all(1)]
    energies = costs[range(12), every].sum(1) + (np.diff(every) != 0) @ weights
    found = Potts.of(12, pairs, weights).revise(costs, labels, doubtful, 4)
    np.testing.assert_array_equal(found, every[energies.argmin()])


def test_pieces_are_connected_components():
    labels = np.random.default_rng(0).integers(1, 3, (12, 12), np.int32)
    grid = np.arange(144).reshape(12, 12)
    pairs = np.vstack([np.c_[g[:-1].ravel(), g[1:].ravel()] for g in (grid, grid.T)])
    pieces = Potts.of(144, pairs, np.ones(len(pairs))).pieces(labels.ravel())
    plain = label(labels, connectivity=1).ravel()
    np.testing.assert_array_equal(pieces[:, None] == pieces, plain[:, None] == plain)


def test_edges_beyond_the_graph_are_refused():
    with pytest.raises(ValueError, match="below 2"):
        Potts.of(2, np.array([[0, 2]]), np.ones(1))


def test_alignment_is_exact_on_texture_and_vague_where_it_must_be():
    picture = cv2.GaussianBlur(photo("gravel", (90, 40)), (0, 0), 1)
    picture[:, 30:] = 90
    picture[:, 75:] = 200
    moved = cv2.warpAffine(
        picture, np.array([[1, 0, 1.3], [0, 1, -0.6]]), (90, 40), borderMode=cv2.BORDER_REFLECT
    )
    labels = np.digitize(np.arange(90), [26, 36, 60]).astype(np.int32) + np.zeros((40, 1), np.int32)
    source, target = (with_gradients(to_lab(rgb)) for rgb in (picture, moved + 6))
    textured, _, flat, edge = align(source, target, labels, np.tile([1, -1], (4, 1)))
    np.testing.assert_allclose(textured[:2], (1.3, -0.6), atol=0.08)
    assert max(textured[2], textured[4]) < 0.01 and textured[5] > 0.9
    assert min(flat[2], flat[4]) > 100 and flat[5] < 0.1
    assert edge[2] < 0.1 and edge[4] > 100


def test_the_steps_of_a_slanting_edge_say_nothing_of_motion_along_it():
    y, x = np.indices((40, 90))
    edge = np.uint8(200 * np.clip(1.5 * (y - 14 - x / 7), 0, 1))  # Antialiased, but not fully.
    picture = with_gradients(to_lab(np.dstack([edge] * 3)))
    labels = (np.abs(y - 14.5 - x / 7) < 3).astype(np.int32)
    _, (_, _, xx, _, yy, _) = align(picture, picture, labels, np.array([[0, 0], [7, 1]]))
    assert xx > 100 and yy < xx / 20


def planar_matches(random, count, model):
    places = random.uniform(-0.5, 0.5, (count, 2)).astype(np.float32)
    tilt = places @ model[6:8]
    flow = model[:2] + places @ model[2:6].reshape(2, 2).T + tilt[:, None] * places
    matches = np.tile(np.float32([0, 0, 0.01, 0.002, 0.02, 0.8]), (count, 2, 1))
    matches[:, 0, :2], matches[:, 1, :2] = flow, -flow
    return places, matches


def test_fit_ignores_outliers_and_vague_matches():
    random, truth = np.random.default_rng(0), np.array([2, -1, 1, 0.5, -0.5, 2, 1, -1])
    places, matches = planar_matches(random, 200, truth)
    matches[:80, :, :2] += random.normal(0, 5, (80, 2, 2))
    matches[30:80, :, 2:5] = 500, 0, 500
    weights, bounds = np.ones(200, np.float32), np.array([0, 200])
    fitted = models.fit(places, matches, weights, np.arange(200), bounds, PRIOR)[0]
    np.testing.assert_allclose(fitted[:, :8], [truth, -truth], atol=0.1)


def test_costs_are_students_t():
    random, truth = np.random.default_rng(1), np.array([2, -1, 1, 0.5, -0.5, 2, 1, -1])
    places, matches = planar_matches(random, 20, truth)
    misses = random.normal(0, 1, (20, 2, 2))
    matches[..., :2] += misses
    model = np.float32([[[[*truth, 0.3], [*-truth, 0.3]]]])
    own = np.array([[0.01, 0.002], [0.002, 0.02]])
    perfect = multivariate_t(shape=own, df=2).logpdf([0, 0])
    plain = 0.8 * (perfect - multivariate_t(shape=own + 0.3 * np.eye(2), df=2).logpdf(misses))
    costs = models.costs(places, matches, np.zeros(20, np.int32), model)
    np.testing.assert_allclose(costs[:, 0], plain.sum(1), rtol=1e-3)


def test_fading_is_an_exponential_blur():
    values = np.random.default_rng(0).random((3, 6, 4))
    blur = np.exp(-np.abs(np.arange(6)[:, None] - np.arange(6)) / 1.7)
    np.testing.assert_allclose(faded(values, 1, 1.7), blur @ values, rtol=1e-5)


@pytest.mark.parametrize("least", [1, 3, 9])
def test_best_stretch(least):
    gains = np.random.default_rng(least).normal(size=9)
    plain = max(gains[a:b].sum() for a, b in combinations(range(10), 2) if b - a >= least)
    assert best_stretch(gains, least) == pytest.approx(plain)


def test_summary_fills_gaps_and_merges_alike_motions_first():
    speeds = {0: 5.0, 2: 0.0, 5: 5.2}
    sums = {0: [10, 1, 100, 100], 2: [80, 40, 800, 800], 5: [15, 2, 150, 150]}

    def showing(*names):
        maps = np.float32([[[1, 0, speeds[name]], [0, 1, 0]] for name in names])
        return FrameLayers(np.int32(names), np.float32([sums[name] for name in names]), maps)

    frames = [showing(0, 2), showing(0, 2, 5), showing(0, 2), showing(0, 2, 5)]
    labels = np.int32([0]), np.int32([0]), np.ones((1, 4), np.float32)
    summary = summarise([assignment_on(frames[:3], *labels), assignment_on(frames[3:], *labels)])
    assert (summary.background, summary.regions) == (2, 2.5)
    assert summary.merges.tolist() == [[0, 5], [2, 0]]
    assert summary.merge_regions.tolist() == [2, 1]
    assert summary.layer_frames[-3:].tolist() == [[5, 1], [5, 2], [5, 3]]
    np.testing.assert_allclose(summary.layer_motions[-3:, 0, 2], 5.2)
