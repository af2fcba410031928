"""The paper's potentials and ICM steps against plain Python on tiny grids."""

from itertools import combinations

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from segcore.grouping.layers.fields import edge_distances
from segcore.grouping.layers.paper import icm
from segcore.grouping.layers.paper.blocks import assign, cluster_blocks
from segcore.grouping.layers.paper.estimate import Fields, equalised_weights, term_totals
from segcore.grouping.layers.paper.start import first_motion, first_segments, intensity_costs
from segcore.params.layers import Joint

SHAPE = 7, 9
PIXELS = list(np.ndindex(SHAPE))
NONE = np.empty((0, 0), np.float32)
ALPHA = 4.0


def neighbours(p):
    """The 24 points round a pixel that lie in the grid, each with 1 / r²."""
    return [(q, closeness(p, q)) for q in PIXELS if q != p and closeness(p, q)]


def closeness(p, q):
    dy, dx = p[0] - q[0], p[1] - q[1]
    return 1 / (dy * dy + dx * dx) if max(abs(dy), abs(dx)) <= 2 else 0


def plain_u1(frames, p, d):
    def difference(picture, sign):
        at = p[0] + sign * float(d[1]), p[1] + sign * float(d[0])
        if picture.size and 0 <= at[0] <= SHAPE[0] - 1 and 0 <= at[1] <= SHAPE[1] - 1:
            return frames.now[p] - map_coordinates(picture, np.array(at)[:, None], order=1)[0]
        return None

    back, forth = difference(frames.before, -1), difference(frames.after, 1)
    if back is None or forth is None:
        return 0.75 * (back or forth or 0) ** 2
    return back**2 - back * forth + forth**2


def plain_distances(segments):
    boundary = [p for p in PIXELS if any(segments[q] != segments[p] for q, _ in neighbours(p))]
    return np.reshape([min(np.hypot(*np.subtract(p, q)) for q in boundary) for p in PIXELS], SHAPE)


def plain_totals(frames, fields):
    d, s, z = fields.motion, fields.segments, fields.layers
    distances, totals = plain_distances(s), np.zeros(5)
    for p in PIXELS:
        totals[0] += plain_u1(frames, p, d[p])
        totals[1] += (frames.now[p] - frames.now[s == s[p]].mean()) ** 2
    for p, q in combinations(PIXELS, 2):
        near = closeness(p, q)
        # Eq. 14b, charged at both ends and halved as in eq. 20.
        theta = (int(distances[p] < distances[q]) + int(distances[q] < distances[p])) / 2
        totals[2] += near * (s[p] != s[q])
        totals[3] += near * (z[p] == z[q]) * np.square(d[p] - d[q]).sum()
        totals[4] += near * (z[p] != z[q]) * (1 + ALPHA * theta)
    return totals


@pytest.fixture(params=range(3))
def case(request):
    random = np.random.default_rng(request.param)
    before, now, after = random.uniform(0, 30, (3, *SHAPE)).astype(np.float32)
    frames = icm.Frames(
        *[(before, now, after), (NONE, now, after), (before, now, NONE)][request.param], 0.5
    )
    segments = np.zeros(SHAPE, np.int32)
    segments[:, 6:] = random.integers(1, 3, (7, 3))
    layers = (np.arange(9) + random.integers(0, 3, SHAPE)).astype(np.int32) // 4
    motion = (random.normal(0, 0.4, (*SHAPE, 2)) + layers[..., None] * 0.4).astype(np.float32)
    return frames, Fields(motion, segments, layers)


def test_distance_image(case):
    segments = case[1].segments
    np.testing.assert_allclose(edge_distances(segments, 2), plain_distances(segments), atol=1e-5)


def test_each_potential(case):
    np.testing.assert_allclose(term_totals(*case, Joint()), plain_totals(*case), rtol=1e-4)


def test_weights_equalise_the_terms_unless_given(case):
    totals = plain_totals(*case)
    np.testing.assert_allclose(equalised_weights(*case, Joint()) * totals[1:], totals[0], rtol=1e-4)
    assert equalised_weights(*case, Joint(motion_smoothness=7))[2] == 7


def test_motion_step_beats_every_plain_candidate_and_lowers_the_energy(case):
    frames, fields = case
    z, weight = fields.layers, 20.0
    swept = icm.motion_sweep(frames, fields.motion, z, weight, 2)
    d = fields.motion.copy()
    for p in PIXELS:
        same = [(d[q], near) for q, near in neighbours(p) if z[q] == z[p]]
        mean = np.average([v for v, _ in same], 0, [near for _, near in same])
        candidates = [swept[p], d[p], mean, *(d[q] for q, near in neighbours(p) if near == 1)]
        costs = [
            plain_u1(frames, p, c) + weight * sum(n * np.square(c - v).sum() for v, n in same)
            for c in candidates
        ]
        assert costs[0] <= min(costs) + 1e-2
        d[p] = swept[p]
    before, after = (
        plain_totals(frames, Fields(m, fields.segments, z)) for m in (fields.motion, d)
    )
    assert after[0] + weight * after[3] < 0.9 * (before[0] + weight * before[3])


@pytest.mark.parametrize("pull", [0.0, 150.0])
def test_segment_step(case, pull):
    frames, fields = case
    s, z, weight = fields.segments.copy(), fields.layers, 4.0
    means = [8, 15, 22]
    costs = np.square(frames.now[..., None] - means).astype(np.float32)
    distances = edge_distances(s, 2)
    swept = icm.segment_sweep(costs, s, z, distances, weight, pull, 2)
    for p in PIXELS:
        local = []
        for k, mean in enumerate(means):
            own = max(distances[p], 1) if all(s[q] == k for q, _ in neighbours(p)) else 0
            cost = (frames.now[p] - mean) ** 2
            for q, near in neighbours(p):
                theirs = distances[q] if s[q] == k else 0
                cost += near * (weight * (s[q] != k) + pull / 2 * (z[p] != z[q]) * (own != theirs))
            local.append(cost)
        s[p] = np.argmin(local)
    np.testing.assert_array_equal(swept, s)
    assert (s != fields.segments).any()


def test_layer_step(case):
    _, fields = case
    d, z, distances = fields.motion, fields.layers.copy(), edge_distances(fields.segments, 2)
    swept = icm.layer_sweep(d, z, distances, 1.5, 0.7, ALPHA, 2)
    for p in PIXELS:
        local = {
            k: sum(
                near * 1.5 * np.square(d[p] - d[q]).sum()
                if z[q] == k
                else near * 0.7 * (1 + ALPHA * (distances[p] < distances[q]))
                for q, near in neighbours(p)
            )
            for k in {z[p], *(z[q] for q, _ in neighbours(p))}
        }
        z[p] = min(local, key=local.get)
    np.testing.assert_array_equal(swept, z)
    assert (z != fields.layers).any()


def test_fields_of_different_sizes_are_refused(case):
    frames, fields = case
    with pytest.raises(ValueError, match="differ in size"):
        icm.motion_sweep(frames, fields.motion[1:], fields.layers, 1.0, 2)


def test_spatial_constraint_cleans_the_k_means_start():
    truth = np.arange(40) // 20 + np.zeros((30, 1), int)
    grey = (100 + 40 * truth + np.random.default_rng(0).normal(0, 13, truth.shape)).astype("f4")
    segments = first_segments(grey, Joint(levels=2))
    plain = intensity_costs(grey, segments, 2).argmin(2)
    assert (segments != truth).mean() < 0.5 * (plain != truth).mean()


def test_first_motion_finds_a_shift():
    texture = gaussian_filter(np.random.default_rng(0).normal(0, 200, (90, 110)), 2).astype("f4")
    before, now, after = (texture[8 + 2 * t :, 8 - 3 * t :][:64, :80].copy() for t in (-1, 0, 1))
    motion = first_motion(icm.Frames(before, now, after, 0.5), Joint())
    assert np.abs(motion[4:-4, 4:-4] - (3, -2)).mean() < 0.05


def test_blocks_give_the_affine_motions_and_their_support():
    y, x = np.indices((64, 96))
    truth = (np.hypot(x - 60, y - 32) < 26).astype(int)
    models = np.array([[[0.01, 0], [0, 0.01], [-1, 0]], [[0, 0.02], [-0.02, 0], [3, -1]]])
    motion = np.einsum("yxi,yxij->yxj", np.dstack([x, y, 0 * x + 1]), models[truth]).astype("f4")
    found = cluster_blocks(motion, None, 0, None, 8, Joint())
    np.testing.assert_allclose(found, models, atol=0.03)
    assert (assign(motion, found, None, Joint()) == truth).mean() > 0.995
