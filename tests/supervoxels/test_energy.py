import numpy as np
import pytest

from segcore.params.regions import Energy
from segcore.supervoxels.energy import pairwise_weights, unaries, with_consistency


def test_pairwise_weights_follow_equations_16_and_17():
    lab = 40 * np.random.default_rng(0).random((6, 7, 3), np.float32)
    across, down = (np.square(np.diff(lab, axis=axis)).sum(2) for axis in (1, 0))
    beta = 0.5 / ((across.sum() + down.sum()) / (2 * 6 * 7))
    weights = pairwise_weights(lab, 3.0, False)
    assert weights[0, :, :-1] == pytest.approx(3 * np.exp(-beta * across), rel=1e-4)
    assert weights[1, :-1] == pytest.approx(3 * np.exp(-beta * down), rel=1e-4)
    assert not weights[0, :, -1].any() and not weights[1, -1].any()


def test_a_flat_frame_has_finite_weights():
    assert np.isfinite(pairwise_weights(np.zeros((4, 4, 3), np.float32), 1.0, True)).all()


def test_unaries_weigh_their_terms_from_the_best():
    rng = np.random.default_rng(1)
    candidates = np.tile(np.arange(4, dtype=np.int32), (3, 3, 1))
    densities = -np.sort(-rng.uniform(0.3, 1, (3, 3, 4)).astype(np.float32))
    colour, texture, moved = rng.random((3, 3, 3, 4), np.float32)
    weights = Energy(colour=0.31, texture=0.56, prior=0.13, motion=2)
    kept, costs = unaries(candidates, densities, colour, texture, moved, weights, 4, 9.0)
    prior = -np.log(densities / densities[..., :1] + 0.01)
    expected = 0.31 * colour + 0.56 * texture + 0.13 * prior + 2 * moved
    assert np.array_equal(kept, candidates)
    assert costs == pytest.approx(expected - expected.min(2, keepdims=True), abs=0.005)


def test_a_pixel_that_nothing_fits_is_offered_as_unexplained():
    candidates = np.array([[[0, -1, -1, -1], [-1, -1, -1, -1]]], np.int32)
    ones = np.ones((1, 2, 4), np.float32)
    kept, costs = unaries(candidates, ones, 25 * ones, ones, ones, Energy(), 7, 9.0)
    assert kept[0, :, :2].tolist() == [[0, 7], [7, -1]]
    assert costs[0, 0, 1] < costs[0, 0, 0]


def test_consistency_is_the_quality_weighted_mean_over_superpixels():
    rng = np.random.default_rng(2)
    candidates = rng.permuted(np.tile(np.arange(5, dtype=np.int32), (6, 6, 1)), axis=2)[
        ..., :3
    ].copy()
    costs = 3 * rng.random(candidates.shape, np.float32)
    y, x = np.indices((6, 6), np.int32)
    maps = [y // 2, x // 3 + 2 * (y // 3)]
    dense = np.full((6, 6, 5), 4.0)  # The floor, where a label is no candidate.
    np.put_along_axis(dense, candidates, costs, 2)
    total, shares = np.zeros_like(dense), np.zeros((6, 6, 1))
    for inside in (ids == c for ids in maps for c in np.unique(ids)):
        means = dense[inside].mean(0)
        quality = np.exp(-0.5 * dense[inside][:, means.argmin()].var())
        total[inside] += quality * means
        shares[inside] += quality
    expected = costs + 0.7 * np.take_along_axis(total / shares, candidates, 2)
    assert with_consistency(candidates, costs, maps, 0.7, 0.5) == pytest.approx(expected, abs=1e-4)
