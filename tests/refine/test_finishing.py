from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

from segcore._util.pieces import Runs
from segcore.params.regions import Finishing
from segcore.refine.backward import sweep_back
from segcore.refine.edges import enlarge, pyramid
from segcore.refine.slices import Numbered, Slice, palette
from segcore.refine.smoothing import smooth
from segcore.refine.specks import Past, without_specks
from segcore.refine.vote import Voters, elect

GREYS = np.full((6, 3), 90, np.uint8)


def slice_of(regions, rgb=None, motion=(0, 0)):
    rgb = np.full((*regions.shape, 3), 90, np.uint8) if rgb is None else rgb
    motions = np.float32([motion])
    return Slice(rgb, Runs.of(regions), np.zeros(regions.shape, np.int32), motions, motions)


def picture(runs):
    return runs.painted(runs.values)


def square(left, width=6, height=6):
    regions = np.zeros((20, 40), np.int32)
    regions[7 : 7 + height, left : left + width] = 1
    return regions


def smoothed(before, now, after, **params):
    given = Numbered.of(now)
    return given.ids[smooth(given, (before, now, after), Finishing(**params), np.inf)]


def test_the_palette_has_each_regions_mean_and_area():
    rng = np.random.default_rng(0)
    labels, rgb = (
        2 * rng.integers(0, 3, (9, 9), np.int32),
        rng.integers(0, 256, (9, 9, 3), np.uint8),
    )
    for region, (colour, area) in enumerate(zip(*palette(labels, rgb, 5), strict=True)):
        pixels = rgb[labels == region]
        assert [*colour, area] == [*(pixels.sum(0) // max(len(pixels), 1)), len(pixels)]


def test_ids_of_any_size_are_numbered_from_zero():
    own, other = np.int32([[2_000_000_000, 5, 70]]), np.int32([[70, 6, 1]])
    given = Numbered.of(slice_of(own))
    assert given.ids.tolist() == [5, 70, 2_000_000_000] and given.labels.tolist() == [[2, 0, 1]]
    assert given.of_other(Runs.of(other)).tolist() == [[1, 3, 3]]


def test_an_election_equals_a_plain_weighted_vote():
    rng = np.random.default_rng(1)
    rgb, other = rng.integers(80, 120, (2, 9, 11, 3), np.uint8)
    labels, colours = rng.integers(0, 3, (9, 11), np.int32), rng.integers(80, 120, (4, 3), np.uint8)
    y, x = np.indices((9, 11)).reshape(2, -1)
    places = np.float32([x + rng.uniform(-0.4, 0.4, 99), y + rng.uniform(-0.4, 0.4, 99), 0 * x + 1])
    found, voters = labels.copy(), Voters(labels, other, places, 2.2)
    elect(rgb, np.arange(99, dtype=np.int32), (voters,), colours, 25.0, 20.0, found)
    clear = 0
    for pixel, (u, v, _) in enumerate(places.T):
        colour, votes = rgb[y[pixel], x[pixel]].astype(int), np.full(3, 1e-9)
        for row, column in np.add(list(np.ndindex(3, 3)), (y[pixel] - 1, x[pixel] - 1)):
            at = np.clip(row, 0, 8), np.clip(column, 0, 10)
            near = max(1 - ((row - v) ** 2 + (column - u) ** 2) / 2.2**2, 0)
            votes[labels[at]] += near**2 * (1 - np.abs(other[at] - colour).sum() / 600) ** 8
        scores = np.log(votes) - np.abs(colours[:3] - colour).sum(1) / 60
        if np.diff(np.sort(scores))[-1] > 0.07:
            clear += 1
            assert found.flat[pixel] == scores.argmax()
    assert clear > 80


def test_smoothing_follows_the_motion_and_removes_a_blink():
    blinking = square(15)
    blinking[1:4, 18:21] = 2
    before, now, after = (
        slice_of(one, motion=(10, 0)) for one in (square(5), blinking, square(25))
    )
    found = smoothed(before, now, after)
    assert (found[8:12, 15:21] == 1).all() and (found != 2).all()
    assert (smoothed(before, now, after, least_smoothed=10 / 800) == 2).sum() == 9


def test_an_outline_that_trembles_on_a_still_picture_is_held():
    frames = [slice_of(square(10, 12 + t % 2)) for t in range(7)]
    before, shown = None, []
    for now, after in pairwise(frames):
        shown.append(smoothed(before, now, after))
        before = slice_of(shown[-1])
    assert all(np.array_equal(one, shown[1]) for one in shown[2:])
    assert shown[-1][10, 10:22].all()


def test_a_moving_thing_leaves_no_trail_on_ground_of_its_colour():
    before, motions = None, np.float32([(0, 0), (3, 0)])
    for t in range(6):
        truth = square(5 + 3 * t, 10, 10)
        now = replace(slice_of(truth), supervoxels=truth, motions=motions, arrivals=motions)
        found = smoothed(before, now, None)
        before = replace(now, regions=Runs.of(found))
    assert (found != truth).sum() <= 12


@pytest.mark.parametrize("scale", [2, 3.3, 8])
def test_enlarged_edges_lie_on_the_pictures_own(scale):
    side = round(40 * scale)
    y, x = np.indices((side, side))
    truth = (np.hypot(x - 0.47 * side, y - 0.52 * side) < 0.3 * side).astype(np.int32)
    levels = pyramid(np.uint8([(40, 60, 200), (220, 160, 30)])[truth], (40, 40))
    found = small = cv2.resize(truth, (40, 40), interpolation=cv2.INTER_NEAREST_EXACT)
    colours, _ = palette(small, levels[0], 2)
    for pair in pairwise(levels):
        found = enlarge(found, *pair, colours, 25.0, 14.0)
    blocky = cv2.resize(small, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
    assert (found != truth).sum() <= 0.05 * (blocky != truth).sum()


def test_specks_join_their_surroundings_and_the_rest_stays():
    clean, ids = np.zeros((30, 30), np.int32), np.arange(5, dtype=np.int32) + 10
    clean[:, 15:] = 1
    specked = clean.copy()
    specked[4:7, 4:7], specked[5, 5], specked[20, 14:18], specked[29, 29] = 2, 3, 4, 0
    clean[20, 14] = 1
    assert np.array_equal(without_specks(specked, ids, GREYS, None, 20, 20), ids[clean])
    assert np.array_equal(without_specks(specked, ids, GREYS, None, 1, 20), ids[specked])


def test_a_striking_speck_is_kept_at_a_size_at_which_a_faint_one_goes():
    labels, ids = square(10, 3, 3), np.arange(2, dtype=np.int32)
    faint, striking = (np.uint8([(30, 30, 30), (level,) * 3]) for level in (70, 230))
    assert not without_specks(labels, ids, faint, None, 30, 20).any()
    assert np.array_equal(without_specks(labels, ids, striking, None, 30, 20), labels)
    assert not without_specks(square(10, 1, 3), ids, striking, None, 30, 20).any()


def test_a_piece_near_the_least_size_does_not_blink():
    ids, shown, seen = np.arange(2, dtype=np.int32), square(0, 0), []
    for width in (4, 6, 4, 6, 9, 6, 4, 6, 4, 2, 4):  # The least is 5.
        labels = square(10, width)
        shown = without_specks(labels, ids, GREYS, Past(shown, slice_of(labels)), 30, 20)
        seen.append(int(shown.any()))
    assert seen == [0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0]


def test_the_backward_pass_finds_a_thing_before_the_tracker_did():
    truths = [square(5 + 3 * t) for t in range(5)]
    colours = np.uint8([(90, 90, 90), (200, 60, 60)])
    late = [slice_of(truth * (t > 2), colours[truth], (3, 0)) for t, truth in enumerate(truths)]
    for revised, truth in zip(sweep_back(late), truths, strict=True):
        assert np.array_equal(picture(revised.regions), truth)
