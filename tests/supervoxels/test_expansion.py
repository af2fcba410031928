from itertools import product

import numpy as np
import pytest

from segcore.supervoxels.energy import NEIGHBOURS, pairwise_weights
from segcore.supervoxels.expansion import expand


def cut(candidates, costs, weights, cycles=1):
    return expand(*(np.moveaxis(a, 2, 0).copy() for a in (candidates, costs)), weights, cycles)


def problem(seed, shape, labels, slots, diagonals):
    rng = np.random.default_rng(seed)
    candidates = rng.permuted(np.tile(np.arange(labels), (*shape, 1)), axis=2)[..., :slots]
    candidates = candidates.astype(np.int32)
    candidates[np.arange(slots) >= rng.integers(1, slots + 2, (*shape, 1))] = -1
    costs = 2 * rng.random(candidates.shape, np.float32)
    weights = pairwise_weights(30 * rng.random((*shape, 3), np.float32), 1.5, diagonals)
    return candidates, costs, weights


def energy(labels, candidates, costs, weights):
    chosen = candidates == labels[..., None]
    assert chosen.any(2).all()
    total = costs[chosen].sum()
    height, width = labels.shape
    for weight, (dy, dx) in zip(weights, NEIGHBOURS, strict=False):
        for y, x in np.ndindex(height, width):
            if y + dy < height and 0 <= x + dx < width and labels[y, x] != labels[y + dy, x + dx]:
                total += weight[y, x]
    return total


def best_of(options, shape, *terms):
    return min(energy(np.reshape(choice, shape), *terms) for choice in product(*options))


@pytest.mark.parametrize("diagonals", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_two_labels_reach_the_minimum_of_an_exhaustive_search(seed, diagonals):
    terms = problem(seed, (3, 4), 2, 2, diagonals)
    options = [row[row >= 0] for row in terms[0].reshape(-1, 2)]
    found = energy(cut(*terms, cycles=20), *terms)
    assert found == pytest.approx(best_of(options, (3, 4), *terms), abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_no_expansion_move_improves_a_converged_result(seed):
    terms = problem(seed, (3, 3), 4, 3, seed % 2 == 0)
    labels = cut(*terms, cycles=20)
    for alpha in range(4):
        offered = (terms[0] == alpha).any(2).ravel()
        options = [
            {own, alpha if may else own} for own, may in zip(labels.ravel(), offered, strict=True)
        ]
        assert best_of(options, (3, 3), *terms) >= energy(labels, *terms) - 1e-4


@pytest.mark.parametrize("labels", [5, 300])
def test_energy_never_rises(labels):
    terms = problem(0, (30, 30), labels, 4, True)
    energies = [energy(cut(*terms, cycles=cycles), *terms) for cycles in range(5)]
    assert np.all(np.diff(energies) <= 1e-3)
    assert energies[-1] < energies[0]


def test_a_pixel_without_a_candidate_is_refused():
    candidates, costs, weights = problem(0, (2, 2), 2, 2, False)
    candidates[0, 0] = -1
    with pytest.raises(ValueError, match="needs a candidate"):
        cut(candidates, costs, weights)
