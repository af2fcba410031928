import numpy as np

from segcore._util.graph import adjacency
from segcore.supervoxels.salience import salience

SIDE = 15
LABELS = np.arange(SIDE * SIDE, dtype=np.int32).reshape(SIDE, SIDE)
PAIRS = adjacency(LABELS, np.zeros(LABELS.shape, np.float32))[0]
THING = np.s_[3:6, 6:9]


def salience_of(*speeds, lightness=0):
    colours = np.zeros((SIDE, SIDE, 3), np.float32)
    colours[THING][..., 0] = lightness
    motions = [np.float32(np.dstack([one, 0 * one])).reshape(-1, 2) for one in speeds]
    return salience(LABELS, PAIRS, colours.reshape(-1, 3), motions).reshape(SIDE, SIDE)


def thing_at(speed):
    speeds = np.zeros((SIDE, SIDE))
    speeds[THING] = speed
    return speeds


def test_a_moving_thing_stands_out_more_than_near_ground_that_is_faster():
    speeds = thing_at(3)
    speeds[9:] = np.arange(1, 7)[:, None]
    found = salience_of(speeds)
    assert found[THING].min() > 0.6 and found[9:].max() < 0.35
    assert found[0].max() == 0


def test_colour_adds_only_to_what_moves():
    assert salience_of(thing_at(0), lightness=60).max() == 0
    plain, striking = (salience_of(thing_at(1), lightness=one)[THING] for one in (0, 60))
    assert (striking > 1.5 * plain).all() and striking.max() <= 1


def test_a_motion_that_shows_on_one_side_of_the_frame_only_does_not_count():
    assert salience_of(thing_at(5), thing_at(0)).max() == 0
