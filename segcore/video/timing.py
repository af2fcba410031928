"""When the frames of an output are shown: their times, any constant rate, and timecode."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from segcore._util.arrays import Doubles

_NTSC = Fraction(1000, 1001)
_EXACT = 1.1e-6  # Seconds; manifests hold times to the microsecond.
_TIMECODE = re.compile(r"(\d\d):(\d\d):(\d\d)([:;.])(\d{2,3})")


@dataclass(frozen=True, eq=False)
class Timing:
    """The frames of one output video."""

    times: Doubles
    """Seconds at which each frame starts, from 0, and then the time at which the last ends."""
    source_rate: float
    """The source's nominal frames a second."""
    timecode: str | None = None
    """Of the source's first frame."""
    start_time: float = 0.0
    """Seconds from the source's first frame to the output's."""

    def __len__(self) -> int:
        return len(self.times) - 1

    @cached_property
    def constant_rate(self) -> Fraction | None:
        """The rate that the frames keep to, exactly or as rounded to milliseconds."""
        starts = self.times[:-1]
        step = float(starts[-1] / (len(self) - 1) if len(self) > 1 else self.times[-1])
        stated = exact_rate(self.source_rate) / max(1, round(self.source_rate * step))
        rates = [stated, Fraction(round(1 / step)), round(1 / step / _NTSC) * _NTSC]
        rates.append(Fraction(1 / step).limit_denominator(1001))
        rounded = np.abs(starts - starts.round(3)).max() < _EXACT
        for tolerance in (2 * _EXACT, 0.001 - _EXACT)[: 1 + rounded]:
            for rate in filter(None, rates):
                spread = np.ptp(starts - np.arange(len(self)) / float(rate))
                # A last frame that lingers, as in a slide show, is not part of a constant rate.
                if spread < tolerance and (self.times[-1] - starts[-1]) * rate < 1.5:
                    return rate
        return None

    @property
    def rate(self) -> Fraction:
        """The constant rate, or else the mean."""
        mean = Fraction(len(self) / float(self.times[-1]))
        return self.constant_rate or mean.limit_denominator(10_000) or mean

    @property
    def first_timecode(self) -> str | None:
        """The timecode of the output's first frame, counted at the output's rate."""
        match = _TIMECODE.fullmatch(self.timecode or "")
        old, new = round(self.source_rate), round(self.rate)
        if not (match and old and new):
            return None
        hours, minutes, seconds, frames = (int(match[group]) for group in (1, 2, 3, 5))
        minutes += 60 * hours
        drops = match[4] != ":"
        count = (60 * minutes + seconds) * old + frames + round(self.start_time * self.source_rate)
        count -= _dropped(old, drops) * (minutes - minutes // 10)
        return _timecode(count * new // old, new, _dropped(new, drops))


def exact_rate(rate: float) -> Fraction:
    """A frame rate as a fraction. 23.976, 23.98, 29.97 and the like stand for their NTSC rates."""
    ntsc = round(rate / _NTSC) * _NTSC
    if ntsc > 10 and math.isclose(rate, ntsc, rel_tol=2e-4):
        return ntsc
    return Fraction(rate).limit_denominator(10_000)


def _dropped(rate: int, drops: bool) -> int:
    """Numbers that drop-frame timecode skips in nine minutes out of ten."""
    return rate // 15 if drops and rate % 30 == 0 else 0


def _timecode(count: int, rate: int, dropped: int) -> str:
    tens, rest = divmod(count, 600 * rate - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * rate - dropped))
    seconds, frames = divmod(count, rate)
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{';' if dropped else ':'}{frames:02}"
