import numpy as np
import pytest

from segcore.grouping.regions.components import FrameComponents
from segcore.grouping.regions.cutting import MergeWindow, cut
from segcore.params.regions import Merging
from tests.grouping.regions.graphs import GREY, Patch, graph_of


@pytest.mark.parametrize(("wanted", "same", "expected"), [(30, 0, 30), (10, 0, 10), (30, 25, 15)])
def test_a_row_of_patches_is_cut_to_the_count_unless_they_are_the_same(wanted, same, expected):
    pairs = np.int32([(n, n + 1) for n in range(39)])
    frame = FrameComponents(np.arange(40, dtype=np.int32), np.full(40, 0.01, np.float32), pairs)
    graph = graph_of([Patch(GREY)] * 40, pairs)
    window = MergeWindow(graph, np.int32([(0, 31)] * 41), np.full(41, -1, np.int32), [frame])
    merges = np.int32([(0, node) for node in range(1, 40)])
    groups, _ = cut(window, merges, same, wanted, Merging(linking=0))
    assert len(set(groups[:40])) == pytest.approx(expected, abs=1)
