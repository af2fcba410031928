"""Comparing a frame with the prompted one itself, for an object that stays where it is.

Carried from frame to frame, an outline wears away wherever colours say little, even in a still
scene. One flow from the prompted frame does not.
"""

from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Floats
from segcore.objects.cues.motion import WindowMotion
from segcore.objects.cues.pixels import blurred
from segcore.objects.cues.window import Box, FrameWindow

_NEAR, _SAME = 0.75, 0.9  # Overlaps of two boxes, between which the anchor gains its full say.


@dataclass(frozen=True)
class Anchor:
    """A window of a prompted frame."""

    window: FrameWindow
    features: Floats
    inside: Floats
    box: tuple[int, ...]
    """Round the whole object, in the frame."""

    def cue(self, window: FrameWindow, features: Floats, box: Box) -> Floats:
        """From -1 to 1 where a window still shows what was prompted, given the object's box now."""
        boxes = np.array([self.box, box], float)
        sides = (boxes[:, :2] + boxes[:, 2:]).min(0) - boxes[:, :2].max(0)
        shared = np.maximum(sides, 0).prod()
        overlap = shared / (boxes[:, 2:].prod(1).sum() - shared + 1)
        if overlap <= _NEAR:
            return np.zeros(features.shape[1:], np.float32)
        inside, *planes = (window.taken_from(self.window, x) for x in (self.inside, *self.features))
        # The two were sampled on different grids, so their finest detail does not match.
        now, then = (np.stack([blurred(x, 1) for x in each]) for each in (features, planes))
        motion = WindowMotion(now, then)
        say = np.float32(min((overlap - _NEAR) / (_SAME - _NEAR), 1))
        return np.asarray(say * (2 * motion.carry(inside) - 1) * blurred(motion.trust, 2) ** 2)
