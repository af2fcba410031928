"""Ogg files joined end to end. The format allows it, but libav follows a chain only for sound."""

import math
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from segcore.errors import VideoError
from segcore.video.decode.container import Data
from segcore.video.decode.header import SMALL_BYTES
from segcore.video.decode.picture import Picture
from segcore.video.decode.stream import StreamReader
from segcore.video.decode.timeline import ENTRY, Tick, Timeline
from segcore.video.metadata import Limits

_MAX_LINKS = 200  # Each is opened before the first frame is given.


class Chain:
    """Recordings shown one after another. Each is an entry of the timeline."""

    def __init__(self, links: Sequence[Data], limits: Limits, threads: int) -> None:
        if len(links) > _MAX_LINKS:
            raise VideoError("too_long", f"The Ogg file joins more than {_MAX_LINKS} recordings.")
        self._tracks = [StreamReader(link, limits, threads) for link in links]
        infos, self._cut_short = [self._tracks[0].info], None
        try:
            infos.extend(track.info for track in self._tracks[1:])
        except VideoError:
            self._cut_short = "the next recording cannot be read"
        del self._tracks[len(infos) :]
        self.small = sum(link.size for link in links) <= SMALL_BYTES
        has_audio = any(info.has_audio for info in infos)
        self.info = infos[0].model_copy(
            update={"duration": None, "frames": None, "has_audio": has_audio}
        )

    def links(self) -> Iterator[tuple[float, StreamReader]]:
        """Each recording with the time at which it starts."""
        starts = accumulate((seconds for _, seconds in self._counts), initial=0.0)
        return zip(starts, self._tracks, strict=False)

    def count(self) -> tuple[int, float]:
        frames, seconds = zip(*self._counts, strict=True)
        return sum(frames), sum(seconds)

    def timeline(self, until: float, tick: Tick) -> Timeline:
        parts = [track.timeline(math.inf, tick) for track in self._tracks]
        starts = np.cumsum([0, *(part.times[-1] for part in parts)])
        times = [start + part.times[:-1] for start, part in zip(starts, parts, strict=False)]
        entries = np.zeros(len(parts) - 1, ENTRY)
        entries["frame"] = np.cumsum([len(part) for part in parts[:-1]])
        return Timeline(
            np.concatenate([*times, starts[-1:]]),
            entries=entries,
            warnings=[warning for part in parts for warning in part.warnings],
            cut_short=self._cut_short,
        )

    def pictures(self, timeline: Timeline, first: int, tick: Tick) -> Generator[Picture]:
        within = timeline.lead_in(first)
        for track in self._tracks[timeline.entry_for(first) + 1 :]:
            yield from track.pictures(track.timeline(math.inf, tick), within, tick)
            within = 0

    def near(self, time: float) -> Generator[tuple[float, Picture]]:
        yield from ()

    @cached_property
    def _counts(self) -> list[tuple[int, float]]:
        return [track.count() for track in self._tracks]
