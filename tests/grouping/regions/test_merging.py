import numpy as np
import pytest

from segcore.grouping.regions.features import SALIENCE, VOLUME, with_smooth_salience
from segcore.grouping.regions.merging import groups_after, merge_order
from segcore.params.regions import Merging
from segcore.supervoxels import observation as seen
from tests.grouping.regions.graphs import BLUE, GREY, RED, SKIN, Patch, graph_of

BESIDE_THE_FIRST = [(0, 1), (0, 2)]


def first_merge(patches, touching=BESIDE_THE_FIRST, handovers=(), **known):
    merges, _ = merge_order(graph_of(patches, touching, handovers), Merging(), **known)
    return set(merges[0].tolist())


def test_every_linked_node_is_merged_once_into_one_that_is_left():
    rng = np.random.default_rng(0)
    patches = [Patch(tuple(rng.integers(0, 256, 3)), rng.uniform(0.001, 0.01)) for _ in range(60)]
    touching = [(node, rng.integers(node)) for node in range(1, 60)]
    merges, _ = merge_order(graph_of(patches, touching), Merging())
    assert len(set(merges[:, 1])) == len(merges) == 59
    assert all(kept not in merges[:step, 1] for step, kept in enumerate(merges[:, 0]))
    assert groups_after(merges, 61)[1] == 2


def test_shades_of_one_colour_merge_before_two_hues():
    shadowed, tinted = (185, 135, 115), (215, 160, 178)  # Equally far from the skin in RGB.
    assert first_merge([Patch(SKIN), Patch(tinted), Patch(shadowed)]) == {0, 2}


def test_large_bands_of_a_wall_merge_before_a_face_and_its_small_red_tie():
    patches = [Patch(SKIN), Patch(RED, 0.001), Patch(GREY, 0.1), Patch((126, 126, 126), 0.1)]
    assert first_merge(patches, [(0, 1), (2, 3)]) == {2, 3}


def test_what_moves_alike_merges_before_what_only_looks_alike():
    hand, sleeve = Patch(SKIN, moved=(0.8, 0)), Patch((200, 148, 125), moved=(0.8, 0))
    assert first_merge([hand, Patch((210, 157, 133)), sleeve]) == {0, 2}


def test_a_supervoxel_merges_with_the_one_that_took_its_pixels_over():
    patches = [Patch(BLUE), Patch((60, 80, 190)), Patch((61, 81, 191))]
    assert first_merge(patches) == {0, 1}
    assert first_merge(patches, handovers=[(0, 2)]) == {0, 2}


@pytest.mark.parametrize("partner", [1, 2])
def test_an_earlier_window_and_a_short_life_settle_a_tie(partner):
    patches = [Patch(GREY), Patch((135, 135, 135)), Patch((105, 105, 105))]
    earlier, lives = np.int32([5, 6, 7, 8]), np.int32([(0, 31)] * 4)
    earlier[partner], lives[partner] = 5, (10, 12)
    assert first_merge(patches, earlier=earlier) == {0, partner}
    assert first_merge(patches, lives=lives) == {0, partner}


def test_nodes_that_nothing_tells_apart_are_counted_as_the_same():
    graph = graph_of([Patch(GREY), Patch(RED), Patch(GREY)], BESIDE_THE_FIRST)
    graph.links[:, 1] = 0
    merges, same = merge_order(graph, Merging())
    assert same == 1 and set(merges[0]) == {0, 2}


def test_a_sliver_on_a_strong_edge_merges_before_a_patch_in_a_smooth_area():
    graph = graph_of(
        [Patch(GREY), Patch((140, 140, 140)), Patch((141, 141, 141))], BESIDE_THE_FIRST
    )
    graph.links[graph.pairs[:, 1] == 2, seen.GRADIENT] *= 5
    for fringe, partner in ((0, 1), (0.3, 2)):
        params = Merging(fringe=fringe, coarse_regions=1)
        assert set(merge_order(graph, params)[0][0]) == {0, partner}


def test_the_plain_part_of_a_moving_thing_shares_its_salience_and_the_ground_does_not():
    patches = [Patch(RED, moved=(0.8, 0)), Patch((192, 42, 40), 0.002), Patch(GREY, 0.002)]
    nodes = with_smooth_salience(graph_of(patches, BESIDE_THE_FIRST)).nodes
    textured, plain, ground, _ = nodes[:, SALIENCE] / nodes[:, VOLUME]
    assert textured > plain > 0.5 and ground < 0.01
