import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from segcore.cues.planes import as_planes
from segcore.params.regions import Energy
from segcore.supervoxels.diffusion import Prior
from segcore.supervoxels.unaries import unaries

HEIGHT, WIDTH, LABELS = 5, 21, 4
RNG = np.random.default_rng(1)
BEFORE, NOW = 4 * RNG.random((2, HEIGHT, WIDTH, 3), np.float32)
TEXTONS = RNG.integers(0, 6, (HEIGHT, WIDTH), np.uint8)
GAUSSIANS = RNG.random((LABELS, 2, 7), np.float32) * np.float32([1, 4, 4, 4, 0.1, 0.1, 0.1])
SURPRISE = RNG.random((LABELS, 6), np.float32)
MOTIONS = RNG.uniform(-3, 3, (LABELS, 2)).astype(np.float32)
DENSITIES = RNG.uniform(0.05, 0.25, (LABELS, HEIGHT, 32)).astype(np.float32)
UNBOUND = np.empty((0, 3), np.int32)


def weigh(weights, densities=DENSITIES, now=NOW, bound=UNBOUND):
    strips = np.int32(list(np.ndindex(LABELS, HEIGHT, 2))) * np.int32([1, 1, 16])
    prior = Prior(strips, densities.reshape(-1, 16), bound)
    planes = as_planes(BEFORE), as_planes(now)
    return unaries(prior, GAUSSIANS, SURPRISE, MOTIONS, planes, TEXTONS, weights, 9.0)


def test_each_pixel_gets_its_cheapest_labels_and_their_costs_above_the_best():
    y, x = np.indices((HEIGHT, WIDTH))
    expected = np.empty((LABELS, HEIGHT, WIDTH))
    for label, (parts, (dx, dy)) in enumerate(zip(GAUSSIANS, MOTIONS, strict=True)):
        colour = parts[:, 0] + ((NOW[:, :, None] - parts[:, 1:4]) ** 2 * parts[:, 4:]).sum(3)
        came = [
            map_coordinates(BEFORE[..., c], (y - dy, x - dx), order=1, mode="nearest")
            for c in range(3)
        ]
        moved = np.abs(np.dstack(came) - NOW).sum(2) / 12
        prior = -np.log(DENSITIES[label, :, :WIDTH])
        texture = SURPRISE[label, TEXTONS]
        expected[label] = 0.31 * colour.min(2) + 0.56 * texture + 0.13 * prior + 2 * moved
    weights = Energy(colour=0.31, texture=0.56, prior=0.13, motion=2, candidates=3)
    candidates, costs = weigh(weights)
    expected -= expected.min(0)
    assert costs == pytest.approx(np.sort(expected, 0)[:3], abs=0.01)
    assert costs == pytest.approx(np.take_along_axis(expected, candidates, 0), abs=0.02)


def test_a_pixel_that_nothing_fits_or_reaches_is_offered_as_unexplained():
    densities, now = DENSITIES.copy(), NOW.copy()
    densities[:, 1, 1], now[2, 2] = 0, 90
    candidates, _ = weigh(Energy(), densities, now)
    assert candidates[:, 1, 1].tolist() == [LABELS, -1]
    assert np.argwhere(candidates == LABELS).tolist() == [[0, 1, 1], [0, 2, 2]]


def test_hard_propagation_leaves_no_choice_where_a_core_lands():
    candidates, _ = weigh(Energy(), bound=np.int32([(3, 1, 4)]))
    assert (candidates[0, 1:3, 4:6] == 3).all() and (candidates[1] < 0).sum() == 4
