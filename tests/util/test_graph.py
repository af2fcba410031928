from collections import Counter

import numpy as np
import pytest
from skimage.measure import label

from segcore._util.graph import Graph, adjacency, inherit, sum_pairs
from segcore._util.pieces import Runs
from segcore.grouping.regions.components import FrameComponents, region_counts
from segcore.grouping.regions.merging import groups_after

SHAPES = [(1, 1), (1, 40), (40, 1), (17, 23)]


def noise(shape, values=3):
    return np.random.default_rng(0).integers(0, values, shape, np.int32)


def pieces_of(labels):
    runs = Runs.of(labels)
    return runs.painted(runs.pieces()[0])


@pytest.mark.parametrize("shape", SHAPES)
def test_runs_give_the_map_back_and_its_connected_pieces(shape):
    labels = noise(shape).repeat(7, 1)
    runs = Runs.of(labels)
    assert np.array_equal(runs.painted(runs.values), labels)
    assert np.array_equal(pieces_of(labels) + 1, label(labels + 1, connectivity=1))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_contacts_of_chosen_runs_add_up_to_their_boundaries(shape):
    labels = noise(shape, 5).repeat(3, 1)
    runs = Runs.of(labels)
    contacts = runs.contacts(runs.values < 2)
    found = sum_pairs(runs.values[contacts[:, :2]], contacts[:, 2:])
    wanted = adjacency(labels, np.zeros(labels.shape, np.float32))
    wanted = np.hstack(wanted)[wanted[0][:, 0] < 2, :3]
    assert sorted(np.hstack(found).tolist()) == sorted(wanted.tolist())


def test_adjacency_counts_each_boundary_step():
    labels = noise((9, 11), 6)
    steps = [(labels[:, :-1], labels[:, 1:]), (labels[:-1], labels[1:])]
    expected = Counter(
        (min(a, b), max(a, b))
        for p, q in steps
        for a, b in zip(p.flat, q.flat, strict=True)
        if a != b
    )
    pairs, sums = adjacency(labels, np.full(labels.shape, 2, np.float32))
    assert dict(zip(map(tuple, pairs), sums[:, 0], strict=True)) == expected
    assert np.array_equal(sums[:, 1], 2 * sums[:, 0])


def test_contracting_a_graph_equals_measuring_the_merged_map():
    labels, groups = noise((9, 11), 6), np.int32([0, 1, 0, 2, 1, 2])

    def measured(ids):
        areas = np.bincount(ids.ravel())[:, None].astype(np.float32)
        return Graph(areas, *adjacency(ids, np.ones(ids.shape, np.float32)))

    merged, expected = measured(labels).contracted(groups, 3), measured(groups[labels])
    assert np.array_equal(merged.nodes, expected.nodes)
    found, wanted = (sorted(np.hstack([g.pairs, g.links]).tolist()) for g in (merged, expected))
    assert found == wanted


def test_a_name_goes_to_the_heaviest_group_that_is_mostly_its_own():
    groups, names = np.int32([0, 0, 1, 2, 2, 3]), np.int32([7, 8, 7, -1, 9, 8])
    weights = np.float32([5, 4, 6, 3, 2, 1])
    assert inherit(groups, 4, names, weights).tolist() == [-1, 7, -1, 8]


def test_region_counts_equal_counting_the_merged_pictures():
    labels = noise((14, 14), 8)
    pieces = pieces_of(labels)
    owners = np.zeros(pieces.max() + 1, np.int32)
    owners[pieces] = labels
    areas = np.bincount(pieces.ravel()).astype(np.float32)
    frame = FrameComponents(owners, areas, adjacency(pieces, np.zeros((14, 14), np.float32))[0])
    merges = np.int32([(0, 3), (5, 2), (5, 0), (7, 1), (7, 5)])
    pictures = (groups_after(merges[:steps], 8)[0][labels] for steps in range(6))
    expected = [
        (np.bincount(label(one + 1, connectivity=1).ravel()) >= 3).sum() for one in pictures
    ]
    assert region_counts([frame, frame], 8, merges, 3).tolist() == expected
