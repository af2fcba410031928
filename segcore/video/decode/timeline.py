"""From the timestamps in a file to frame times that can be trusted, and the choice of frames."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from segcore.errors import VideoError
from segcore.video.decode.picture import Picture

DEFAULT_RATE = Fraction(25)
"""For images and for files that state no rate, as in FFmpeg."""

MIN_STEP = Fraction(1, 1000)
"""Matroska counts in milliseconds, so closer frames would share a timestamp."""

_SLACK = Fraction(51, 100_000)  # Covers timestamps that were rounded to milliseconds.
_RESET = Fraction(1, 2)  # A longer step back is a new recording, not jitter.
_JUMP = 10  # Seconds; in a broadcast format a longer step ahead is a splice, not a pause.


@dataclass(frozen=True, slots=True)
class Stamp:
    """A frame as its file times it, in display order."""

    time: Fraction | None
    length: Fraction
    picture: Picture | None = None
    """None if the frame was passed over without decoding."""
    entry: int | None = None
    """Set where decoding can begin: what the source needs to find the place."""


@dataclass(frozen=True, slots=True)
class Tick:
    """A frame on the source's repaired timeline, which starts at 0 and strictly increases."""

    index: int
    time: Fraction
    length: Fraction
    picture: Picture | None


class Damage(Exception):
    """Raised by a source with the cause; `ticks` adds the time."""


class Splices:
    """Closes the jumps in the timestamps of recordings that were joined end to end.

    Sound takes the video's offsets as its `guide`: the two seldom end together, and would drift
    apart by the difference at each splice.
    """

    def __init__(self, offset: Fraction, broadcast: bool, guide: Iterable[Fraction] = ()) -> None:
        self.offset = offset
        self._broadcast = broadcast
        self._guide = iter(guide)
        self._last: Fraction | None = None

    def place(self, stamp: Fraction, expected: Fraction) -> Fraction:
        """The time of `stamp`, which is about `expected` if a splice comes before it."""
        if self._last is not None:
            step = stamp - self._last
            if step < -_RESET or (self._broadcast and step > _JUMP):
                own = expected - stamp
                guided = next(self._guide, own)
                self.offset = guided if abs(guided - own) < _JUMP else own
        self._last = stamp
        return stamp + self.offset


def ticks(stamps: Iterable[Stamp], origin: Fraction, broadcast: bool) -> Iterator[Tick]:
    """Count from `origin`, fill in missing times, part repeated ones and close splices."""
    splices = Splices(-origin, broadcast)
    earliest = expected = Fraction(0)
    try:
        for index, stamp in enumerate(stamps):
            time = expected if stamp.time is None else splices.place(stamp.time, expected)
            time = max(time, earliest)
            length = max(stamp.length, MIN_STEP)
            yield Tick(index, time, length, stamp.picture)
            earliest, expected = time + MIN_STEP, time + length
    except Damage as damage:
        raise damaged(expected, str(damage)) from damage


def damaged(time: Fraction, cause: str) -> VideoError:
    return VideoError(
        "damaged", f"The video is truncated or damaged at {float(time):.2f} s: {cause}."
    )


@dataclass(frozen=True)
class Selection:
    """Frames from `start` to before `end`, at most one in each 1 / `max_fps` seconds."""

    start: Fraction
    end: Fraction | None
    max_fps: Fraction | None

    def covers(self, time: Fraction) -> bool:
        """Whether the selection reaches as far as `time`."""
        return self.end is None or time + _SLACK < self.end

    def apply(self, source: Iterable[Tick]) -> Iterator[Tick]:
        """The chosen frames, each lasting until the next, and the last until the span's end."""
        held: Tick | None = None
        first = finish = Fraction(0)
        last_slot = -1
        for tick in source:
            if not self.covers(tick.time):
                finish = tick.time
                break
            finish = tick.time + tick.length
            if tick.time + _SLACK < self.start:
                continue
            if held is None:
                first = tick.time
            if self.max_fps is not None:
                slot = math.floor((tick.time - first + _SLACK) * self.max_fps)
                if slot == last_slot:
                    continue
                last_slot = slot
            if held is not None:
                yield replace(held, length=tick.time - held.time)
            held = tick
        if held is not None:
            yield replace(held, length=finish - held.time)
