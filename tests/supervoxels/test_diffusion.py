import numpy as np
import pytest

from segcore.params.regions import Diffusion
from segcore.supervoxels.diffusion import Samples, diffuse

SIDE = 32
LAB = np.zeros((SIDE, SIDE, 3), np.float32)
HALVES = np.tile((np.arange(SIDE) >= 16).astype(np.int32), (SIDE, 1))
EVERYWHERE = np.ones((SIDE, SIDE), bool)


def spread(samples, motions, steadiness=1.0, **settings):
    motions = np.array(motions, np.float32)
    steady = np.full((SIDE // 2, SIDE // 2), steadiness, np.float32)
    return diffuse(samples, motions, motions, steady, LAB, Diffusion(**settings))


def density_of(label, prior):
    found = np.zeros((SIDE, 2 * SIDE))
    for (owner, y, x), values in zip(prior.strips, prior.densities, strict=True):
        found[y, x : x + len(values)] += values * (owner == label)
    return found[:, :SIDE]


def sampled(labels, earlier=None, frames=2, lab=LAB):
    earlier = earlier or Samples.none()
    return earlier.renewed(np.arange(2, dtype=np.int32), labels, EVERYWHERE, lab, frames)


@pytest.mark.parametrize(("coherence", "sigma"), [(1, 3 * np.exp(-1)), (0, 3)])
def test_the_prior_is_a_sum_of_gaussians_whose_width_follows_coherence(coherence, sigma):
    samples = sampled(HALVES)
    _, prior = spread(samples, [(2, 1)] * 2, coherence, spread=3, coherence=1)
    points = samples.rows[samples.labels == 0, :2] + (2, 1)
    y, x = np.indices((SIDE, SIDE))
    squares = (x[..., None] - points[:, 0]) ** 2 + (y[..., None] - points[:, 1]) ** 2
    expected = np.exp(-squares / (2 * sigma**2)).sum(2) / (2 * np.pi * sigma**2)
    assert density_of(0, prior)[10:22] == pytest.approx(expected[10:22], abs=0.012)


def test_the_prior_follows_the_motion():
    _, prior = spread(sampled(HALVES), [(4, 0)] * 2)
    second = density_of(1, prior) > density_of(0, prior)
    assert not second[4:-4, 6:19].any() and second[4:-4, 21:].all()


def test_new_labels_are_offered_on_their_own_pixels():
    _, prior = spread(sampled(HALVES), [(0, 0)] * 2)
    mask = np.random.default_rng(0).random(HALVES.shape) < 0.2
    offered = prior.with_labels(HALVES + 2, mask)
    assert np.array_equal(density_of(3, offered) > 0, mask & (HALVES == 1))
    assert np.array_equal(density_of(0, offered), density_of(0, prior))


def test_a_past_frame_that_aligns_badly_counts_for_less():
    def share_of_old_frame(old_lab):
        old = sampled(np.zeros_like(HALVES), lab=old_lab)
        _, prior = spread(sampled(HALVES, old), [(0, 0)] * 2)
        return density_of(0, prior)[16, 26] / density_of(0, prior)[16, 6]

    assert share_of_old_frame(LAB) == pytest.approx(0.5, abs=0.02)
    assert share_of_old_frame(LAB + 5) == pytest.approx(2 / (4 + 5 * np.sqrt(3)), abs=0.02)


def test_samples_of_spent_frames_and_dead_labels_are_dropped():
    first = sampled(HALVES)
    assert len(sampled(HALVES, sampled(HALVES, first)).labels) == 2 * len(first.labels)
    heirs = np.array([-1, 0], np.int32)
    renewed = first.renewed(heirs, 0 * HALVES, EVERYWHERE, LAB, 2)
    assert len(renewed.labels) == len(first.labels) + (first.labels == 1).sum()


def test_stretching_widens_the_prior_along_the_motion_only():
    def reach(motion, stretch):
        _, prior = spread(sampled(HALVES), [motion] * 2, stretch=stretch)
        return (density_of(0, prior)[16] > 0.01).nonzero()[0].max() - motion[0]

    assert reach((5, 0), 0.4) > reach((5, 0), 0) + 2
    assert reach((0, 5), 0.4) <= reach((0, 5), 0) + 1
