import cv2
import numpy as np
import pytest

from segcore.results.styles.curves import Curves
from segcore.results.styles.filters import structure_tensor
from segcore.results.styles.ink import Lines, coverage
from segcore.results.styles.paint import painted_over
from segcore.results.styles.rasters import gradients, stays_inside, warped


@pytest.mark.parametrize("width", [5, 37])
def test_a_line_covers_pixels_by_their_distance_and_does_not_wrap_round(width):
    points = np.array([[width - 1, 1], [width - 1, 9]], np.float32)
    line = Curves(points, np.array([0, 2]), np.zeros(1, np.uint8))
    cover = coverage([Lines(line, np.full(2, 5, np.float32), np.ones(2, np.float32))], (9, width))
    y, x = np.indices(cover.shape) + 0.5
    distances = np.hypot(x - width + 1, y - y.clip(1, 9))
    assert cover == pytest.approx(255 * (3 - distances).clip(0, 1), abs=0.6)


def test_the_structure_tensor_is_that_of_sobels_gradients():
    plane = np.random.default_rng(0).uniform(0, 255, (20, 34)).astype(np.float32)
    x, y = gradients(plane)
    wanted = cv2.resize(np.dstack([x * x - y * y, 2 * x * y, x * x + y * y]), (17, 10))
    assert structure_tensor(plane) == pytest.approx(wanted, abs=0.01)
    assert structure_tensor(plane[1:, 1:]).shape == (10, 17, 3)


def test_curves_are_averaged_and_smoothed_each_on_its_own():
    points = np.array([(x, 0) for x in range(3)] + [(50, y) for y in range(9)], np.float32)
    curves = Curves(points, np.array([0, 3, 12]), np.zeros(2, np.uint8))
    values = np.repeat(np.array([[1, 2, 3], [7, 8, 9]], np.float32), [3, 9], axis=0)
    assert curves.averages(values, 4) == pytest.approx(values)
    assert curves.smoothed(0.8, 2).points == pytest.approx(points, abs=1e-4)
    assert curves.normals() == pytest.approx(np.repeat([[0, -1], [1, 0]], [3, 9], axis=0), abs=1e-4)


def test_offsets_lead_from_each_pixel_to_a_place_inside_the_frame_or_not():
    random = np.random.default_rng(0)
    offsets = random.integers(-4, 5, (9, 21, 2)).astype(np.float32)
    rgb = random.integers(0, 256, (9, 21, 3), np.uint8)
    y, x = np.indices((9, 21)) + np.moveaxis(offsets, 2, 0)[::-1].astype(int)
    assert np.array_equal(stays_inside(offsets), (x == x.clip(0, 20)) & (y == y.clip(0, 8)))
    assert np.array_equal(warped(rgb, offsets), rgb[y.clip(0, 8), x.clip(0, 20)])


@pytest.mark.parametrize("size", [(0, 0), (1, 1), (1, 3), (4, 1), (2, 2), (5, 7)])
def test_paint_of_any_size_changes_only_the_pixels_that_it_covers(size):
    source, rgba = np.full((12, 16, 3), 100, np.uint8), np.zeros((12, 16, 4), np.uint8)
    rgba[3 : 3 + size[0], 4 : 4 + size[1]] = 200, 0, 0, 255
    planes = np.full(source.shape, (2, 0, 255), np.float32)
    wanted = source.copy()
    wanted[3 : 3 + size[0], 2 : 2 + size[1]] = 200, 0, 0
    assert np.array_equal(painted_over(source, [(rgba, planes, 1)]), wanted)
