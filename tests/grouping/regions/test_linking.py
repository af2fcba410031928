import numpy as np
import pytest

from segcore.grouping.regions.linking import link_regions
from segcore.params.regions import Merging
from tests.grouping.regions.graphs import BLUE, RED, Patch, graph_of

EARLY, LATE, FAST = range(1), range(2, 4), (0.8, 0)


def link(graph, births, earlier=None, **params):
    nodes = np.arange(len(births), dtype=np.int32)
    earlier = 0 * nodes - 1 if earlier is None else np.int32(earlier)
    return link_regions(graph, nodes, births, earlier, 0.0005, Merging(**params))


def linked(first, second, touching=False, **params):
    births = np.int32([8 * first.periods[0], 8 * second.periods[0], 0])
    graph = graph_of([first, second], [(0, 1)] * touching)
    groups, count = link(graph, births, **params)
    assert count == len(set(groups)) and groups[2] not in groups[:2]
    return groups[0] == groups[1]


def test_a_thing_that_returns_is_linked_if_it_looks_the_same():
    gone = Patch(BLUE, moved=FAST, periods=EARLY)
    back = Patch(BLUE, place=(0.8, 0.5), moved=FAST, periods=LATE)
    assert linked(gone, back)
    assert not linked(gone, back, linking=0, succession=0)
    assert not linked(gone, Patch(RED, place=(0.8, 0.5), moved=FAST, periods=LATE))


def test_a_still_thing_does_not_return_far_off():
    assert not linked(Patch(BLUE, periods=EARLY), Patch(BLUE, place=(1.3, 0.5), periods=LATE))


def test_a_patch_is_linked_to_the_wall_that_a_post_cuts_it_from():
    wall, patch = Patch(BLUE, 0.2), Patch(BLUE, 0.005, (0.8, 0.5))
    assert linked(wall, patch)
    assert not linked(wall, patch, earlier=[4, 5, 6])


@pytest.mark.parametrize("moved", [(0, 0), FAST])
def test_two_like_things_in_view_together_stay_two(moved):
    assert not linked(Patch(BLUE, moved=moved), Patch(BLUE, place=(0.65, 0.5), moved=moved))


def test_a_jacket_is_not_linked_to_a_flowerpot_of_its_colour():
    assert not linked(Patch(BLUE, 0.05, moved=(0.5, 0)), Patch(BLUE, 0.003, (0.65, 0.5)))


def test_the_side_that_a_moving_thing_turns_to_show_takes_its_id():
    def sides(moved):
        return Patch(BLUE, moved=moved), Patch((62, 85, 200), moved=moved, periods=LATE)

    assert linked(*sides(FAST), touching=True)
    assert not linked(*sides(FAST), touching=True, succession=0)
    assert not linked(*sides((0, 0)), touching=True)


def test_however_fast_two_parts_move_a_red_one_does_not_succeed_a_blue_one():
    sides = Patch(BLUE, moved=(1, 0)), Patch(RED, moved=(1, 0), periods=LATE)
    assert not linked(*sides, touching=True)


def test_a_crumb_joins_the_neighbour_that_it_is_most_like():
    graph = graph_of([Patch(RED), Patch(BLUE), Patch((60, 80, 130), 0.0002)], [(0, 2), (1, 2)])
    groups, count = link(graph, np.zeros(4, np.int32))
    assert count == 3 and groups[1] == groups[2]
