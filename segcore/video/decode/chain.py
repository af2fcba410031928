"""Ogg files joined end to end. The format allows it, but libav follows a chain only for sound."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate

from segcore.errors import VideoError
from segcore.video.decode.container import Data
from segcore.video.decode.stream import SMALL_BYTES, StreamReader
from segcore.video.decode.timeline import Stamp
from segcore.video.metadata import Limits

_MAX_LINKS = 200  # Each is opened before the first frame is given.


class Chain:
    """Tracks shown one after another."""

    origin = Fraction(0)
    broadcast = False

    def __init__(self, links: Sequence[Data], limits: Limits, threads: int) -> None:
        self._tracks = [StreamReader(links[0], limits, threads)]
        if len(links) > _MAX_LINKS:
            raise VideoError("too_long", f"The Ogg file joins more than {_MAX_LINKS} recordings.")
        self._broken = False
        for link in links[1:]:
            try:
                self._tracks.append(StreamReader(link, limits, threads))
            except VideoError:
                self._broken = True
                break
        self.small = sum(link.size for link in links) <= SMALL_BYTES
        has_audio = any(track.info.has_audio for track in self._tracks)
        self.info = self._tracks[0].info.model_copy(
            update={"duration": None, "frames": None, "has_audio": has_audio}
        )

    def links(self) -> Iterator[tuple[Fraction, StreamReader]]:
        """Each track with the time at which it starts."""
        starts = accumulate((seconds for _, seconds in self._counts), initial=Fraction(0))
        return zip(starts, self._tracks, strict=False)

    def stamps(self, entry: int | None = None) -> Generator[Stamp]:
        for start, track in self.links():
            for stamp in track.stamps():
                time = None if stamp.time is None else start + stamp.time - track.origin
                yield replace(stamp, time=time)

    def outline(self) -> Generator[Stamp]:
        yield from ()

    def near(self, time: Fraction) -> Generator[Stamp]:
        yield from ()

    def count(self) -> tuple[int, Fraction]:
        frames, seconds = zip(*self._counts, strict=True)
        return sum(frames), Fraction(sum(seconds))

    def fault(self) -> tuple[Fraction, str] | None:
        for start, track in self.links():
            if fault := track.fault():
                return start + fault[0], fault[1]
        return (self.count()[1], "the next recording cannot be read") if self._broken else None

    @cached_property
    def _counts(self) -> list[tuple[int, Fraction]]:
        return [track.count() for track in self._tracks]
