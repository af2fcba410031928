"""How a correction spreads from its frame to others.

The object is tracked again from the corrected frame, but the new masks replace the old ones only
where they continue the change, as the flow carries it. All else stays as the user has seen it.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from segcore._util.arrays import Floats, Mask
from segcore.objects.cues.histograms import COLOURS, blended, colour_bins, histogram, smoothed
from segcore.objects.cues.motion import Motion
from segcore.objects.cues.pixels import describe, distance_to, pieces_at
from segcore.objects.cues.window import Window, bounding_box
from segcore.objects.interface import Picture
from segcore.objects.prompts import FramePrompts

_PIXELS = 25_000
_ALIKE, _RATE = 0.6, 0.05
_GROWTH = 0.15  # A change can reach this share of its size further in each frame.


@dataclass(frozen=True)
class Change:
    """The pixels of one frame that a correction adds to the object and removes from it."""

    added: Mask
    removed: Mask
    revives: bool = False
    """The object was thought to be gone, and has been so in every frame since."""
    colours: Floats | None = None
    """A running histogram of the added and the removed pixels, once the change has been carried."""

    @classmethod
    def between(cls, before: Mask, after: Mask) -> "Change":
        return cls(after & ~before, before & ~after, bool(after.any() and not before.any()))

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.added) + np.count_nonzero(self.removed))

    @property
    def alive(self) -> bool:
        return self.revives or self.area > 0

    def applied(self, mask: Mask) -> Mask:
        return (mask | self.added) & ~self.removed

    def under(self, later: "Change") -> "Change":
        """Together with a change that overrules it."""
        added = (self.added & ~later.removed) | later.added
        removed = (self.removed & ~later.added) | later.removed
        return Change(added, removed, self.revives or later.revives)

    def obeying(self, prompts: FramePrompts) -> "Change":
        """Without the pieces that the prompts on its frame contradict."""
        nothing = np.zeros_like(self.added)
        if prompts.exact:
            return Change(nothing, nothing)
        inside, outside = nothing.copy(), nothing
        for click in prompts.clicks:
            (inside if click.add else outside)[click.y, click.x] = True
        added = self.added & ~pieces_at(self.added, outside)
        return replace(self, added=added, removed=self.removed & ~pieces_at(self.removed, inside))

    def carried(self, last: Picture, picture: Picture, old: Mask, new: Mask) -> "Change":
        """In the next picture, where tracking gave the `old` mask before and gives `new` now."""
        added, removed = new & ~old, old & ~new
        if self.revives and not old.any():
            return Change(added, removed, revives=True)
        if not self.area:
            return Change(self.added, self.removed)
        frame, box = picture.size, bounding_box(self.added | self.removed)
        margin = max(0.4 * np.sqrt(np.count_nonzero(old | new)), 0.05 * max(frame))
        window = Window.around(box, margin, frame, _PIXELS)
        now, before = (describe(window.crop(one.rgb)) for one in (picture, last))
        motion = Motion(now, before)
        known = self._colours(window, before) if self.colours is None else self.colours
        change = Change(
            _continued(self.added, added, window, motion),
            _continued(self.removed, removed, window, motion),
        )
        # A change that has slid onto something of other colours is no longer what the user meant.
        colours = change._colours(window, now)
        adds, removes = np.sqrt(known * colours).reshape(-1, 2).sum(0) > _ALIKE
        known = blended(known, colours, _RATE, _RATE)
        return Change(change.added & adds, change.removed & removes, colours=known)

    def within(self, old: Mask, new: Mask) -> "Change":
        """In a frame that the tracker was not shown."""
        added, removed = new & ~old, old & ~new
        if not (self.revives and not old.any()):
            added, removed = pieces_at(added, self.added), pieces_at(removed, self.removed)
        return replace(self, added=added, removed=removed)

    def _colours(self, window: Window, features: Floats) -> Floats:
        sides = window.cover(self.added), window.cover(self.removed)
        counts = smoothed(smoothed(histogram(colour_bins(features), *sides, COLOURS)))
        return np.asarray(counts / (counts.reshape(-1, 2).sum(0) + 1e-9), np.float32)


def _continued(changed: Mask, differing: Mask, window: Window, motion: Motion) -> Mask:
    """The differing pixels at or beside the place to which the changed ones have moved."""
    carried = motion.carry(window.cover(changed)) > 0.5
    # Two runs of a tracker differ in slivers all along the outline. Those carry nothing.
    cells = (window.cover(differing) > 0.5).view(np.uint8)
    solid = cv2.morphologyEx(cells, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    reach = 1.5 + _GROWTH * np.sqrt(np.count_nonzero(carried))
    kept = pieces_at(solid & (distance_to(carried) <= reach), carried)
    return differing & window.paste(2.5 - distance_to(kept), differing.shape[::-1])
