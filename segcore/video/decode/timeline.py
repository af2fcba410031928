"""From the timestamps in a file to frame times that can be trusted, and the choice of frames."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Doubles, Ints, Longs
from segcore.errors import VideoError

DEFAULT_RATE = Fraction(25)
"""For images and for files that state no rate, as in FFmpeg."""

MIN_STEP = 0.001
"""Many containers count in milliseconds, so closer frames would share a timestamp."""

SLACK = 0.00051
"""Covers timestamps that were rounded to milliseconds."""

LOST = -1
"""In place of a packet's number: the file has lost the frame."""

ENTRY = np.dtype([(name, np.int64) for name in ("frame", "packet", "pos", "size", "stamp")])
"""A key frame: its place on the timeline, and its packet's number, offset, bytes and timestamp."""

_RESET = 0.5  # A longer step back is a new recording, not jitter.
_JUMP = 10  # Seconds; in a broadcast format a longer step ahead is a splice, not a pause.

Tick = Callable[[], object]
"""Called often during long work, which it may cancel by raising."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """A source's frames in display order, and what it takes to find each in the file again."""

    times: Doubles
    """Seconds at which each starts, from 0 and strictly rising, and then when the last ends."""
    packets: Longs = field(default_factory=lambda: np.empty(0, np.int64))
    """The number of the packet that holds each frame, or LOST. Empty for images."""
    entries: NDArray[Any] = field(default_factory=lambda: np.zeros(0, ENTRY))
    """Where decoding can begin, besides the start."""
    independent: bool = False
    """It can begin at any frame."""
    orientation: list[bool] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """Of an image sequence."""
    warnings: list[str] = field(default_factory=list)
    cut_short: str | None = None
    """Why the frames end before the video does, if they do."""

    def __len__(self) -> int:
        return len(self.times) - 1

    def entry_for(self, frame: int) -> int:
        """The place in `entries` of the last that is not after this frame; -1 for the start."""
        return int(np.searchsorted(self.entries["frame"], frame, "right")) - 1

    def lead_in(self, frame: int) -> int:
        """How many frames must be decoded before this one."""
        if self.independent:
            return 0
        entry = self.entry_for(frame)
        return frame if entry < 0 else frame - int(self.entries["frame"][entry])


class Splices:
    """Closes the jumps in the timestamps of recordings that were joined end to end.

    Sound takes the video's offsets as its `guide`: the two seldom end together, and would drift
    apart by the difference at each splice.
    """

    def __init__(self, offset: float, broadcast: bool, guide: Iterable[float] = ()) -> None:
        self.offset = offset
        self._broadcast = broadcast
        self._guide = iter(guide)
        self._last: float | None = None

    def place(self, stamp: float, expected: float) -> float:
        """The time of `stamp`, which is about `expected` if a splice comes before it."""
        if self._last is not None:
            step = stamp - self._last
            if step < -_RESET or (self._broadcast and step > _JUMP):
                own = expected - stamp
                guided = next(self._guide, own)
                self.offset = guided if abs(guided - own) < _JUMP else own
        self._last = stamp
        return stamp + self.offset


def repaired(stamps: Doubles, lengths: Doubles, broadcast: bool) -> Doubles:
    """Count from the first stamp, fill in missing ones (NaN), part repeated ones, close splices.

    The last of the times is the end of the last frame.
    """
    splices = None
    times = []
    earliest = expected = 0.0
    for stamp, length in zip(stamps.tolist(), lengths.tolist(), strict=True):
        time = expected
        if not math.isnan(stamp):
            splices = splices or Splices(expected - stamp, broadcast)
            time = splices.place(stamp, expected)
        times.append(time := max(time, earliest))
        earliest, expected = time + MIN_STEP, time + max(length, MIN_STEP)
    return np.array([*times, expected])


def damaged(time: float | Fraction, cause: str) -> VideoError:
    return VideoError(
        "damaged", f"The video is truncated or damaged at {float(time):.2f} s: {cause}."
    )


@dataclass(frozen=True)
class Selection:
    """Frames from `start` to before `end`, at most one in each 1 / `max_fps` seconds."""

    start: float = 0.0
    end: float = math.inf
    max_fps: float | None = None

    def apply(self, times: Doubles) -> tuple[Ints, float]:
        """The places of the chosen frames on a timeline, and the time at which their span ends."""
        first, stop = np.searchsorted(times[:-1] + SLACK, [self.start, self.end])
        chosen = np.arange(first, stop, dtype=np.int32)
        if self.max_fps is not None:
            slots = np.floor((times[chosen] - times[first] + SLACK) * self.max_fps)
            chosen = chosen[np.diff(slots, prepend=-1) > 0]
        return chosen, float(times[stop])
