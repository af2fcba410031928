"""Run a tracker over frames, sparing it repeated frames, flashes and changes of light."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from segcore._util.arrays import Mask
from segcore.objects.cues.window import centre_of, shifted
from segcore.objects.interface import AnyTracker, TrackerPicture
from segcore.objects.light import Light

Skipped = Literal["repeat", "flash"]
"""A frame that a tracker is not shown."""


class Followed(NamedTuple):
    mask: Mask
    picture: TrackerPicture | None
    """As the tracker saw it, if it did."""


class Follower:
    """A tracker at one frame. A later one can carry on from its `mask`, `state` and `light`."""

    def __init__(
        self, tracker: AnyTracker, picture: TrackerPicture, mask: Mask, state: Any, light: Light
    ) -> None:
        self.tracker, self.mask = tracker, mask
        self.picture = replace(picture, rgb=light.shown(picture.rgb))
        self.state, self.light = state, light

    @classmethod
    def start(
        cls, tracker: AnyTracker, picture: TrackerPicture, mask: Mask, earlier: Any = None
    ) -> "Follower":
        """At a prompted frame."""
        follower = cls(tracker, picture, mask, earlier, Light.of(picture.rgb))
        follower.state = tracker.start(follower.picture, mask, earlier)
        return follower

    def follow(self, frames: Iterable[TrackerPicture | Skipped]) -> Iterator[Followed]:
        """The object in each of the next frames."""
        waiting: deque[TrackerPicture | Skipped] = deque()

        def shown() -> Iterator[TrackerPicture]:
            for frame in frames:
                if isinstance(frame, TrackerPicture):
                    self.light = self.light.following(frame.rgb)
                    waiting.append(picture := replace(frame, rgb=self.light.shown(frame.rgb)))
                    yield picture
                else:
                    waiting.append(frame)

        for mask, state in self.tracker.follow(self.state, self.picture, shown()):
            skipped = list(takewhile(lambda frame: isinstance(frame, str), waiting))
            before = self.mask
            for place, kind in enumerate(skipped, 1):
                if waiting.popleft() == kind == "flash":
                    self.mask = _between(before, mask, place / (len(skipped) + 1))
                yield Followed(self.mask, None)
            picture = waiting.popleft()
            assert isinstance(picture, TrackerPicture)
            self.picture, self.mask, self.state = picture, mask, state
            yield Followed(mask, picture)
        for _ in waiting:
            yield Followed(self.mask, None)


def _between(first: Mask, second: Mask, share: float) -> Mask:
    """The object on its way from one mask to another."""
    if not (first.any() and second.any()):
        return first if share <= 0.5 else second
    way = centre_of(second) - centre_of(first)
    sigma = 0.03 * np.sqrt(np.count_nonzero(first)) + 0.5
    blend = (1 - share) * shifted(first, share * way) + share * shifted(second, (share - 1) * way)
    return np.asarray(cv2.GaussianBlur(blend, (0, 0), sigma) > 0.45)
