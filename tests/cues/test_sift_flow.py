from itertools import product

import numpy as np
import pytest

from segcore.cues.sift_flow import (
    LENGTH_COST,
    SMOOTHNESS,
    SMOOTHNESS_LIMIT,
    dense_sift,
    minimise,
    sift_flow,
)
from segcore.evaluation.sample import Motion, Scene, Sprite, flat, photo

SIZE = (160, 120)


def panning(velocity, **options):
    return Scene(
        SIZE, Sprite(photo("gravel", (320, 240)), Motion((79.5, 59.5), velocity)), **options
    )


@pytest.mark.parametrize("velocity", [(0, 0), (1, 0), (-3, 2), (21, -14)])
def test_a_pan_is_found_through_noise_and_a_change_of_light(velocity):
    flow = sift_flow(*panning(velocity, light=-0.3, noise=2).frames(2))
    assert flow.dtype == np.float32
    assert (flow[25:-25, 25:-25] == velocity).all()


def test_an_object_keeps_its_own_motion_up_to_its_edge():
    cat = Sprite(photo("chelsea", (60, 60)), Motion((70.5, 60.5), (6, -4)))
    scene = panning((-2, 0), sprites=(cat,))
    right = np.abs(sift_flow(*scene.frames(2)) - scene.flow(0)).max(axis=2) < 0.5
    assert right[36:86, 46:96].mean() > 0.98
    assert right.mean() > 0.9


def test_a_small_object_is_followed_over_a_flat_ground():
    cat = Sprite(photo("chelsea", (24, 24)), Motion((70.5, 60.5), (5, 3)))
    scene = Scene(SIZE, Sprite(flat((0, 90, 0), SIZE), Motion((0, 0))), (cat,))
    assert (sift_flow(*scene.frames(2))[52:70, 62:80] == (5, 3)).all()


@pytest.mark.parametrize("size", [(1, 1), (2, 2), (50, 1), (3, 70), (49, 31)])
def test_flat_frames_of_any_size_stand_still(size):
    flow = sift_flow(flat((9, 9, 9), size), flat((200, 9, 9), size))
    assert np.array_equal(flow, np.zeros((size[1], size[0], 2)))


@pytest.mark.parametrize(("dx", "dy", "direction"), [(6, 0, 0), (4, 4, 1), (0, 6, 2), (0, -6, 6)])
def test_a_ramp_fills_one_direction_of_every_cell(dx, dy, direction):
    y, x = np.indices((20, 20)) - 10
    ramp = np.dstack([128 + dx * x + dy * y] * 3).astype(np.uint8)
    cells = dense_sift(ramp)[10, 10].reshape(16, 8)
    assert len(set(cells[:, direction])) == 1
    assert cells.sum() == cells[:, direction].sum() > 16 * 40


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shape", [(1, 5), (5, 1)])
def test_messages_find_the_exhaustive_minimum_on_a_chain(shape, seed):
    """With separable data each layer is a chain, on which message passing is exact."""
    rng = np.random.default_rng(seed)
    by_layer = rng.integers(0, 1500, (2, 5, 3))
    costs = by_layer[0, :, None, :] + by_layer[1, :, :, None]
    centres = rng.integers(-1, 2, (5, 2)) + 12 * (np.arange(5)[:, None] > 2)

    def energy(layer, moves):
        data = by_layer[layer, np.arange(5), moves - centres[:, layer] + 1].sum()
        smoothness = np.minimum(SMOOTHNESS * np.abs(np.diff(moves)), SMOOTHNESS_LIMIT).sum()
        return data + smoothness + LENGTH_COST * np.abs(moves).sum()

    flow = minimise(np.int16(costs).reshape(*shape, 3, 3), np.int32(centres).reshape(*shape, 2), 20)
    for layer in (0, 1):
        best = min(energy(layer, centres[:, layer] + s) for s in product((-1, 0, 1), repeat=5))
        assert energy(layer, flow[..., layer].ravel()) == best


def test_frames_of_different_sizes_are_refused():
    with pytest.raises(ValueError, match=r"\(4, 5, 3\)"):
        sift_flow(flat((0, 0, 0), (4, 4)), flat((0, 0, 0), (5, 4)))
