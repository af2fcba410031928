import numpy as np
import pytest

from benchmarks.fit_merging import SPREAD, best_place


def test_the_fit_finds_the_top_of_a_noisy_hill_and_leaves_an_idle_weight_alone():
    rng = np.random.default_rng(0)
    places = rng.normal(0, SPREAD, (400, 2))
    scores = 0.7 - 0.1 * (places[:, 0] - 0.25) ** 2 + rng.normal(0, 0.003, 400)
    trials = [{"boundary_f": score, "per_id": 1.0, "ids": 100.0} for score in scores]
    assert best_place(places, trials, np.zeros(2), {}) == pytest.approx([0.25, 0], abs=0.12)
