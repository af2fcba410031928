"""Hard cuts, from the few frames on either side.

A frame starts a shot when the moving part of its thumbnail is new: its blocks are found nowhere
near their place in the frame before. That must also be sudden, which fast motion and fades are
not, and lasting, which a flash or something that sweeps past the lens is not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from segcore._util.arrays import Bytes
from segcore.video.edits.novelty import FLAT, change, cropped, moving_part, novelty

LOOK_AHEAD = 4
"""Frames by which an answer is delayed, and so the longest flash."""
LOOK_BEHIND = 7

# In grey levels of the thumbnail, averaged over it:
_REPEAT = 0.03  # Beside a cut, a step that changes less than this share of it is a repeated frame.
_MIN_CHANGE = 4.0  # Within the moving part.
_MIN_NOVELTY = 0.35
_SAME_SCENE = 0.42  # Below this novelty, frames on either side of a flash show one scene.
_MARGIN = 0.2  # By which a cut's novelty passes that of the steps around it.


@dataclass(frozen=True)
class Thumbnail:
    thumb: Bytes
    change: float
    """Mean absolute difference from the frame before."""


def is_cut(looks: Sequence[Thumbnail], at: int) -> bool:
    """`looks` reach LOOK_BEHIND before this one and LOOK_AHEAD after it, or to the video's ends."""
    if at == 0 or looks[at].change < _MIN_CHANGE / 4:
        return False
    # The two nearest steps on each side at which anything happened. Of each two the calmer counts,
    # so that a cut is found beside a flash or another cut.
    sides = [
        [step for step in steps if looks[step].change > _REPEAT * max(20, looks[at].change)][:2]
        for steps in (range(at - 1, 0, -1), range(at + 1, len(looks)))
    ]
    if looks[at - 1].thumb.std() < FLAT:  # The step into a blank says nothing of the motion.
        sides[0] = []
    if at in (1, len(looks) - 1):  # At either end of the video, one side speaks for both.
        sides = [sides[0] + sides[1]] * 2

    def usual(measure: Callable[[int], float]) -> list[float]:
        return [min(map(measure, side), default=0.0) for side in sides]

    if looks[at].change < 1.2 * max(usual(lambda step: looks[step].change)):
        return False
    beside = [step for step in range(max(1, at - 3), min(at + 4, len(looks))) if step != at]
    pairs = [(looks[step - 1].thumb, looks[step].thumb) for step in [at, *beside]]
    box = moving_part(*pairs[0], pairs[1:])
    part = cache(lambda place: cropped(looks[place].thumb, box))

    def between(before: int, after: int) -> float:
        return novelty(part(before), part(after))

    if change(part(at - 1), part(at)) < _MIN_CHANGE or (new := between(at - 1, at)) < _MIN_NOVELTY:
        return False
    if new < np.mean(usual(lambda step: between(step - 1, step))) + _MARGIN:
        return False
    across = product(range(max(0, at - LOOK_AHEAD - 1), at), range(at, len(looks)))
    return not any(
        between(before, after) < min(0.7 * new, _SAME_SCENE)
        for before, after in across
        if 1 < after - before <= LOOK_AHEAD + 1
    )
