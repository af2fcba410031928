import numpy as np
import pytest
from skimage.color import rgb2luv
from skimage.measure import label

from segcore.cues.mean_shift import colour_modes, mean_shift_regions
from segcore.evaluation.sample import flat, photo


def plain_mode(points, start, spatial, colour):
    bandwidths = np.array([spatial] * 2 + [colour] * 3)
    points, at = points / bandwidths, start / bandwidths
    for _ in range(20):
        squares = (points - at) ** 2
        near = (squares[:, :2].sum(1) <= 1 + 1e-9) & (squares[:, 2:].sum(1) <= 1)
        step = points[near].mean(0) - at
        at = at + step
        if step @ step < 0.01:
            break
    return at[2:] * colour


@pytest.mark.parametrize(("spatial", "colour"), [(6.0, 8.0), (3.4, 14.0)])
def test_modes_match_a_search_over_all_pixels(spatial, colour):
    luv = rgb2luv(photo("astronaut", (26, 22))).astype(np.float32)
    points = np.dstack([*np.indices(luv.shape[:2]), luv]).reshape(-1, 5)
    expected = [plain_mode(points, start, spatial, colour) for start in points]
    errors = np.abs(colour_modes(luv, spatial, colour).reshape(-1, 3) - expected).max(axis=1)
    assert (errors < 0.01).mean() > 0.99  # Rounding decides a pixel on the kernel's very edge.


def test_noisy_patches_are_recovered_and_a_speck_joins_the_nearest_colour():
    truth = np.zeros((40, 60), int)
    truth[:, 20:40], truth[:, 40:] = 1, 2
    rgb = np.array([(200, 60, 60), (60, 60, 200), (200, 60, 60)])[truth]
    rgb[10:13, 18:21], truth[10:13, 18:21] = (60, 120, 200), 1
    noisy = np.uint8(rgb + np.random.default_rng(0).normal(0, 3, rgb.shape))
    assert np.array_equal(mean_shift_regions(noisy, 6, 8, 20), truth)
    assert mean_shift_regions(noisy, 6, 8, 9).max() == 3


def test_regions_are_connected_large_enough_and_fewer_for_a_wider_bandwidth():
    counts = []
    for colour in (8, 14):
        ids = mean_shift_regions(photo("coffee", (120, 90)), 6, colour, 12)
        assert ids.dtype == np.int32
        assert np.array_equal(label(ids + 1, connectivity=1) - 1, ids)
        assert np.bincount(ids.ravel()).min() >= 12
        counts.append(ids.max())
    assert counts[0] > counts[1] > 10


def test_a_gradient_does_not_chain_into_one_region():
    ramp = np.tile(np.arange(256, dtype=np.uint8)[:, None], (20, 1, 3))
    assert mean_shift_regions(ramp, 6, 8, 20).max() >= 8


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (40, 1), (30, 20)])
def test_a_flat_frame_of_any_size_is_one_region(size):
    assert np.array_equal(mean_shift_regions(flat((0, 0, 0), size), 6, 8, 20), np.zeros(size[::-1]))
