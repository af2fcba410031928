import numpy as np
import pytest
from scipy import ndimage

from segcore.cues.filter_bank import filter_responses


def test_upright_and_round_filters_match_scipys_gaussian_derivatives():
    lab = np.random.default_rng(0).uniform(0, 100, (70, 80, 3)).astype(np.float32)
    responses = filter_responses(lab)
    lightness = lab[..., 0] - lab[..., 0].mean()
    expected = {36: ndimage.gaussian_laplace(lightness, 2, mode="mirror")}
    for scale, sigma in enumerate((1, 2, 4)):
        for first, order in ((0, 1), (18, 2)):
            for angle, way in ((0, 1), (3, -1)):
                expected[first + 6 * scale + angle] = ndimage.gaussian_filter(
                    lightness, (3 * sigma, sigma)[::way], (0, order)[::way], mode="mirror"
                )
    for index, plane in expected.items():
        assert np.corrcoef(plane.ravel(), responses[..., index].ravel())[0, 1] > 0.98
    blurred = ndimage.gaussian_filter(lab, (2, 2, 0), mode="mirror")
    np.testing.assert_allclose(responses[..., 37:], blurred, atol=0.01)


@pytest.mark.parametrize("angle", range(6))
def test_stripes_excite_the_filters_of_their_own_angle(angle):
    y, x = np.indices((80, 80))
    across = x * np.cos(angle * np.pi / 6) + y * np.sin(angle * np.pi / 6)
    lab = np.dstack([50 + 20 * np.sin(across / 2), 0 * x, 0 * x]).astype(np.float32)
    strength = filter_responses(lab)[25:-25, 25:-25, :36].std(axis=(0, 1))
    assert (strength.reshape(6, 6).argmax(axis=1) == angle).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 60)])
def test_a_flat_frame_gives_only_its_colour(shape):
    responses = filter_responses(np.full((*shape, 3), (60, -20, 30), np.float32))
    assert responses.dtype == np.float32
    np.testing.assert_allclose(responses, np.tile([0] * 37 + [60, -20, 30], (*shape, 1)), atol=1e-3)
