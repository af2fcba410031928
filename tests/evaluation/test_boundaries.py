from itertools import permutations

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat
from skimage.morphology import thin

from segcore.evaluation.boundaries import BoundaryCounts, compare_labels, compare_outlines, outline


def stripes(*columns):
    """300 × 400, so that the tolerance is 3.75 pixels."""
    return np.tile(np.searchsorted(columns, np.arange(400), "right"), (300, 1)).astype(np.int32)


@pytest.mark.parametrize(
    ("ours", "annotators", "precision", "recall"),
    [
        ((103,), [(100,)], 1, 1),
        ((104,), [(100,)], 0, 0),
        ((98, 102), [(100,)], 0.5, 1),
        ((100,), [(100, 200)], 1, 0.5),
        ((100, 200, 300), [(100,), (200, 250)], 2 / 3, 2 / 3),
        ((97, 101), [(100,), (100,)], 0.5, 1),
        ((), [(100,)], 1, 0),
        ((100,), [()], 0, 1),
        ((), [(), ()], 1, 1),
    ],
)
def test_lines_match_one_to_one_within_the_tolerance(ours, annotators, precision, recall):
    counts = compare_labels(stripes(*ours), [stripes(*lines) for lines in annotators])
    assert (counts.precision, counts.recall) == pytest.approx((precision, recall))
    assert counts.f == pytest.approx(2 * precision * recall / (precision + recall or 1))


def test_boundaries_deep_in_the_void_are_not_wrong():
    assert compare_labels(stripes(200, 300), [stripes(200)], void=1).precision == 1
    assert compare_labels(stripes(200, 300), [stripes(200)], void=0).precision == 0.5


@pytest.mark.parametrize("seed", range(10))
def test_the_matching_is_as_large_as_exhaustive_search_finds(seed):
    rng = np.random.default_rng(seed)
    maps = np.zeros((2, 300, 400), bool)
    for points in maps:
        points[np.divmod(rng.choice(144, 6, replace=False), 12)] = True
    near = np.linalg.norm(np.argwhere(maps[0])[:, None] - np.argwhere(maps[1]), axis=2) <= 3.75
    best = max(near[range(6), order].sum() for order in permutations(range(6)))
    assert compare_outlines(maps[0], [maps[1]]).true_matched == best
    assert compare_outlines(maps[0], [maps[1]] * 2).true_matched == 2 * best


def strength_outlines(bench, name):
    strength = np.asarray(Image.open(bench / "png" / f"{name}.png")) / 255
    # The benchmark's own thresholds: the second is a hair above 85 / 255, a value that occurs.
    return [thin(strength >= threshold) for threshold in np.linspace(1 / 6, 1 - 1 / 6, 5)]


def label_outlines(bench, name):
    return [outline(labels) for labels in loadmat(bench / "segs" / f"{name}.mat")["segs"].ravel()]


@pytest.mark.parametrize(
    ("official", "outlines"), [("test_2", strength_outlines), ("test_3", label_outlines)]
)
def test_the_official_berkeley_results_are_reproduced(footage, official, outlines):
    bench = footage / "bsds" / "bench"
    by_image = []
    for path in sorted((bench / "groundTruth").glob("*.mat")):
        truths = [cell["Boundaries"][0, 0] > 0 for cell in loadmat(path)["groundTruth"][0]]
        by_image.append([compare_outlines(found, truths) for found in outlines(bench, path.stem)])
    by_threshold = [sum(counts, BoundaryCounts()) for counts in zip(*by_image, strict=True)]
    best = [max(counts, key=lambda c: c.f) for counts in by_image]
    for counts, table in ((by_threshold, "eval_bdry_thr.txt"), (best, "eval_bdry_img.txt")):
        ours = [(c.recall, c.precision, c.f) for c in counts]
        np.testing.assert_allclose(ours, np.loadtxt(bench / official / table)[:, -3:], atol=0.005)
