import numpy as np
import pytest

from segcore.supervoxels.energy import pairwise_weights, with_consistency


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
    planar = (np.moveaxis(array, 2, 0).copy() for array in (candidates, costs))
    found = np.moveaxis(with_consistency(*planar, maps, 0.7, 0.5), 0, 2)
    assert np.diff(found, axis=2) == pytest.approx(np.diff(expected, axis=2), abs=1e-4)
