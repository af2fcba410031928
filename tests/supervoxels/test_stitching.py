import numpy as np
import pytest

from segcore._util.pieces import Runs
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.supervoxels.stitching import stitch


def frame(row, ids):
    still = np.zeros((len(ids), 2), np.float32)
    return SupervoxelFrame(Runs.of(np.int32([row, row])), np.int32(ids), still, still)


def test_a_supervoxel_takes_the_name_that_it_overlaps_most():
    earlier = frame([0, 0, 0, 0, 1, 1, 1, 1], [70, 50])
    names, seam = stitch(earlier, frame([1, 1, 1, 0, 0, 0, 0, 0], [0, 2]), 4, 100)
    assert names.tolist() == [50, 100, 70, 101]
    overlaps = dict(zip(map(tuple, seam.pairs.tolist()), seam.areas * 8, strict=True))
    assert overlaps == {(0, 1): 3, (0, 0): 1, (1, 0): 4}
    assert (seam.earlier_ids.tolist(), seam.later_ids.tolist()) == ([70, 50], [50, 70])


def test_of_two_halves_only_the_larger_keeps_the_name():
    names, seam = stitch(frame([0] * 5, [7]), frame([0, 0, 1, 1, 1], [0, 1]), 2, 8)
    assert names.tolist() == [8, 7] and len(seam.pairs) == 2


def test_maps_of_different_sizes_are_refused():
    with pytest.raises(ValueError, match="the maps are"):
        stitch(frame([0, 0], [0]), frame([0], [0]), 1, 1)
