import numpy as np
import pytest

from segcore.cues.light import exposure_after, is_sudden, light_change, tones, with_tones
from segcore.evaluation.sample import photo

COFFEE = photo("coffee", (160, 120))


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


@pytest.mark.parametrize("gains", [(2.5, 2.5, 2.5), (0.3, 1, 1.2)])
def test_a_flash_or_a_coloured_lamp_is_sudden_and_its_tones_can_be_matched(gains):
    lit = np.minimum(COFFEE * np.array(gains), 255).astype(np.uint8)
    assert is_sudden(tones(COFFEE), tones(lit)) and is_sudden(tones(lit), tones(COFFEE))
    assert np.abs(with_tones(COFFEE, tones(COFFEE), tones(lit)) - lit.astype(int)).mean() < 2


def test_a_small_step_in_light_is_a_factor_and_a_pan_is_none():
    dimmed, panned = (COFFEE * 0.9).astype(np.uint8), np.roll(COFFEE, 9, 1)
    assert light_change(tones(COFFEE), tones(dimmed)) == pytest.approx(0.9, abs=0.01)
    assert light_change(tones(COFFEE), tones(panned)) == 1
    assert not is_sudden(tones(COFFEE), tones(dimmed))
