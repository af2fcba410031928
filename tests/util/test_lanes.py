import numba
import numpy as np
import pytest

from segcore._util import lanes


def test_lanes_compute_what_numpy_does():
    @numba.njit
    def compute(floats, octets, out):
        a, b = lanes.load(floats, 3), lanes.load(octets, 1)
        lanes.store(out, 0, lanes.where((a > 2) & (b != 3), a * b - 1, lanes.absolute(2 - a) / 4))
        lanes.store(out, 16, lanes.maximum(lanes.minimum(a, b), 1) + lanes.take(floats, 2, b))
        lanes.store(out, 32, lanes.rough_log(a))
        return lanes.total(a), lanes.bits(a < b)

    rng = np.random.default_rng(0)
    floats, octets = rng.uniform(0.01, 5, 19).astype(np.float32), rng.integers(0, 6, 17, np.uint8)
    a, b, out = floats[3:], octets[1:], np.empty((3, 16), np.float32)
    total, bits = compute(floats, octets, out)
    assert out[0] == pytest.approx(np.where((a > 2) & (b != 3), a * b - 1, abs(2 - a) / 4), 1e-5)
    assert out[1] == pytest.approx(np.maximum(np.minimum(a, b), 1) + floats[2 + b])
    assert out[2] == pytest.approx(np.log(a), abs=0.031)
    assert total == pytest.approx(a.sum()) and bits == (a < b) @ 2 ** np.arange(16)


def test_bounds_checks_cover_the_last_lane():
    read = numba.njit(boundscheck=True)(lambda array, at: lanes.total(lanes.load(array, at)))
    assert read(np.ones(17, np.int32), 1) == 16
    for at in (-1, 2):
        with pytest.raises(IndexError):
            read(np.ones(17, np.int32), at)


def test_colours_are_taken_up_to_a_pictures_last_pixel():
    @numba.njit(boundscheck=True)
    def taken(picture, out):
        colours = lanes.take_colours(picture, 2, lanes.whole(lanes.load(lanes.RAMP, 0) / 2))
        for c in range(3):
            lanes.store(out, 16 * c, colours[c])

    picture = np.random.default_rng(0).integers(0, 256, (10, 3), np.uint8)
    out = np.empty((3, 16), np.int32)
    taken(picture, out)
    assert np.array_equal(out.T, picture[2:].repeat(2, 0))
