"""A decoder's place and its last few pictures, so that nearby frames need no seek."""

from collections import deque
from collections.abc import Callable, Generator

from segcore.video.decode.picture import Picture
from segcore.video.decode.timeline import SLACK

Timed = Generator[tuple[float, Picture]]
"""Pictures in order, each with its time in the source."""

KEPT = 4
"""Requests that are in flight together arrive a little out of order."""


class FrameCache:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._onward: Timed | None = None
        self._recent: deque[tuple[float, Picture]] = deque()

    def picture(
        self, time: float, reach: float, seek: Callable[[], Timed], kept: int = KEPT
    ) -> Picture | None:
        """The picture with this time, or None if the source gives none.

        Decoding carries on if it has got as far as `reach` seconds. Otherwise `seek` must give
        pictures from at most `time` on. Afterwards the last `kept` answers are remembered.
        """
        for known, picture in self._recent:
            if abs(known - time) < SLACK:
                return picture
        if self._onward is None or not (self._recent and reach <= self._recent[-1][0] < time):
            self.close()
            self._onward = seek()
        try:
            found = next((timed for timed in self._onward if timed[0] > time - SLACK), None)
        except BaseException:
            self.close()
            raise
        if found is None or found[0] >= time + SLACK:
            self.close()
            return None
        self._recent.append(found)
        while len(self._recent) > kept:
            self._recent.popleft()
        return found[1]

    def close(self) -> None:
        if self._onward is not None:
            self._onward.close()
        self._onward = None
        self._recent.clear()
