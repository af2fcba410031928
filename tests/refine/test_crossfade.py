import numpy as np
import pytest

from segcore._util.pieces import Runs
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.refine.crossfade import Crossfade


def halves(border):
    return np.tile(np.where(np.arange(40) < border, 1, 2).astype(np.int32), (4, 1))


def one_supervoxel(speed):
    motion = np.float32([[speed, 0]])
    return SupervoxelFrame(Runs.of(np.zeros((4, 40), np.int32)), np.int32([5]), motion, motion)


@pytest.mark.parametrize("speed", [0, 0.4])
def test_an_outline_slides_to_its_new_place_as_it_moves(speed):
    fade, lags = Crossfade(halves(10), halves(16)), []
    for t in range(30):
        now = halves(16 + round(speed * (t + 1)))
        shown = fade.apply(t / 30, one_supervoxel(speed), now)
        assert (np.diff(shown) >= 0).all()
        lags.append(int((shown != now)[0].sum()))
    assert (lags[0], lags[-1]) == (6, 0) and set(np.diff(lags)) == {0, -1}


def test_a_new_island_grows_and_unknown_pixels_are_left_alone():
    old, new = halves(40), halves(40)
    new[:, 5:15], new[:, 30:] = 3, -1
    fade, now = Crossfade(old, new), np.where(new < 0, 4, new)
    shown = [fade.apply(t / 10, one_supervoxel(0), now) for t in range(10)]
    areas = [int((one == 3).sum()) for one in shown]
    assert areas == sorted(areas) and (areas[0], areas[-1]) == (0, 40) and len(set(areas)) > 5
    assert all((one[:, 30:] == 4).all() for one in shown)
