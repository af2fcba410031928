from dataclasses import replace

import cv2
import numpy as np
import pytest

from segcore.refine.backward import sweep_back
from segcore.refine.edges import enlarge, pyramid
from segcore.refine.slices import Slice, likeness, palette
from segcore.refine.smoothing import smooth

NO_AFFINITY = likeness(np.inf)


def slice_of(regions, rgb=None, motion=(0, 0)):
    rgb = np.full((*regions.shape, 3), 90, np.uint8) if rgb is None else rgb
    motions = np.float32([motion])
    return Slice(rgb, regions.astype(np.int32), np.zeros(regions.shape, np.int32), motions, motions)


def square(left, size=6):
    regions = np.zeros((20, 40), np.int32)
    regions[7 : 7 + size, left : left + size] = 1
    return regions


def smoothed(before, now, after, least=0):
    return smooth(before, now, after, 25.0, NO_AFFINITY, least)


def test_the_palette_has_each_regions_mean_and_area():
    rng = np.random.default_rng(0)
    now = slice_of(2 * rng.integers(0, 3, (9, 9)), rng.integers(0, 256, (9, 9, 3), np.uint8))
    for region, row in enumerate(palette(now, 5)):
        pixels = now.rgb[now.regions == region]
        assert row.tolist() == [*(pixels.sum(0) // max(len(pixels), 1)), len(pixels)]


def test_smoothing_equals_a_plain_weighted_vote():
    rng = np.random.default_rng(1)
    three = [
        slice_of(rng.integers(0, 2, (12, 12)), rng.integers(80, 120, (12, 12, 3), np.uint8))
        for _ in range(3)
    ]
    found, now = smoothed(*three), three[1]
    for y, x in np.ndindex(10, 10):
        votes = np.zeros(2)
        for one in three:
            gaps = np.abs(one.rgb[y : y + 3, x : x + 3].astype(int) - now.rgb[y + 1, x + 1]).sum(2)
            weights = (1 - gaps / 600) ** 8 * np.outer([1, 2, 1], [1, 2, 1])
            votes += np.bincount(one.regions[y : y + 3, x : x + 3].ravel(), weights.ravel(), 2)
        if abs(votes[0] - votes[1]) > 3:
            assert found[y + 1, x + 1] == votes.argmax()


def test_smoothing_follows_the_motion_and_removes_a_blink():
    before, now, after = (slice_of(square(left), motion=(10, 0)) for left in (5, 15, 25))
    now.regions[1:4, 18:21] = 2
    found = smoothed(before, now, after)
    assert (found[8:12, 15:21] == 1).all() and (found != 2).all()
    assert (smoothed(before, now, after, least=10) == 2).sum() == 9


@pytest.mark.parametrize("scale", [2, 3.3, 8])
def test_enlarged_edges_lie_on_the_pictures_own(scale):
    side = round(40 * scale)
    y, x = np.indices((side, side))
    truth = (np.hypot(x - 0.47 * side, y - 0.52 * side) < 0.3 * side).astype(np.int32)
    levels = pyramid(np.uint8([(40, 60, 200), (220, 160, 30)])[truth], (40, 40))
    small = cv2.resize(truth, (40, 40), interpolation=cv2.INTER_NEAREST_EXACT)
    colours = palette(slice_of(small, levels[0]), 2)
    found = enlarge(small, levels, colours, 25.0, likeness(14))
    blocky = cv2.resize(small, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
    assert (found != truth).sum() <= 0.05 * (blocky != truth).sum()


def test_the_backward_pass_finds_a_thing_before_the_tracker_did():
    truths = [square(5 + 3 * t) for t in range(5)]
    colours = np.uint8([(90, 90, 90), (200, 60, 60)])
    slices = [slice_of(truth, colours[truth], (3, 0)) for truth in truths]
    late = [replace(one, regions=0 * one.regions) for one in slices[:3]] + slices[3:]
    for revised, truth in zip(sweep_back(late), truths, strict=True):
        assert np.array_equal(revised.regions, truth)
