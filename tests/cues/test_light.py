import numpy as np
import pytest

from segcore.cues.light import exposure_after


def test_exposure_follows_a_slow_dimming_but_not_labels_that_change_alone():
    rng = np.random.default_rng(0)
    exposure, lightness = 1.0, rng.uniform(40, 90, 500)
    for _ in range(20):
        dimmed = lightness * 0.99
        seen = np.where(rng.random(500) < 0.1, 1.5 * dimmed, dimmed)
        exposure, lightness = exposure_after(exposure, lightness, seen), dimmed
    assert exposure == pytest.approx(0.99**20, abs=0.015)


def test_a_lasting_light_becomes_the_usual_one():
    exposure, lightness = 0.5, np.full(3, 50.0)
    for _ in range(1500):
        exposure = exposure_after(exposure, lightness, lightness)
    assert exposure == pytest.approx(1, abs=0.01)
