"""Reading a result's source video again, frame for frame as the engine saw it."""

import threading
import weakref
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from segcore.errors import ResultError
from segcore.formats.manifest import Manifest
from segcore.video.decode.container import Location
from segcore.video.decode.timeline import Tick
from segcore.video.encode.sound import Sound
from segcore.video.index import FrameIndex
from segcore.video.metadata import NO_LIMITS
from segcore.video.reader import Frame, VideoReader
from segcore.video.timing import Timing

__all__ = ["Location", "SourceVideo"]

_SELECTION = ("start", "end", "max_size", "max_fps", "fps")
_ADVICE = "Say where it is now: `--source PATH`, or `source=` in Result.open."


class SourceVideo:
    """The video behind a result: at `location`, or else where the manifest says."""

    def __init__(self, manifest: Manifest, location: Location | None) -> None:
        self._manifest, self._location = manifest, location
        recorded = None if manifest.source.path is None else Path(manifest.source.path)
        self.path = None if callable(location) else location or recorded
        self._index: FrameIndex | None = None
        self._tick: Tick | None = None
        self._lock = threading.Lock()
        self._seeker: VideoReader | None = None
        self._seeker_files = ExitStack()
        weakref.finalize(self, self._seeker_files.close)

    def locate(self) -> Location:
        """Where the video is. Raises ResultError if it has moved or changed."""
        facts, path = self._manifest.source, self.path
        if callable(self._location):
            return self._location
        if path is None:
            message = f"This needs the source video, {facts.name!r}, which was uploaded. {_ADVICE}"
            raise ResultError("source_missing", message)
        if not path.exists():
            message = f"This needs the source video, which is not at {path}. {_ADVICE}"
            raise ResultError("source_missing", message)
        if self._location is None and facts.bytes not in (None, path.stat().st_size):
            message = f"{path} is no longer the video that was segmented. {_ADVICE}"
            raise ResultError("source_mismatch", message)
        return path

    def plan(self, tick: Tick | None = None) -> FrameIndex:
        """Where the result's frames are in the source. The first call reads the packets."""
        if self._index is None:
            with self._open() as reader:
                index = reader.plan(tick)
            if not np.array_equal(index.source_index, self._manifest.frames.source_index):
                raise _mismatch(
                    f"it gives {len(index):,} frames, not {self._manifest.frame_count:,}"
                )
            self._index = index
        return self._index

    def use(self, index: FrameIndex, tick: Tick | None = None) -> None:
        """Take what `plan` gave, perhaps in another process. `tick` is called while seeking."""
        self._index, self._tick = index, tick

    def lead_in(self, frame: int) -> int:
        """How many frames are decoded and thrown away to reach this frame of the result."""
        return self.plan().lead_in(frame)

    def frames(self, span: range) -> Generator[Frame, None, None]:
        """The source's frames for consecutive frames of the result, by seeking."""
        self.plan()
        with self._open() as reader, closing(reader.frames(span.start, span.stop)) as frames:
            yield from frames

    def frame(self, index: int) -> Frame:
        """The source's frame for one frame of the result, by seeking.

        The video then stays open for as long as this object lives, so that stepping through
        frames does not decode from a key frame each time.
        """
        frames = self._manifest.frames
        time = self._manifest.source.start_time + float(frames.time[index])
        with self._lock, ExitStack() as on_failure:
            on_failure.callback(self._drop_seeker)
            if self._seeker is None:
                self._seeker = self._seeker_files.enter_context(self._open())
            frame = self._seeker.frame_at(int(frames.source_index[index]), time)
            on_failure.pop_all()
        return frame

    def timing(self, span: range) -> Timing:
        """For a video of consecutive frames of the result. The source itself is not needed."""
        manifest, source = self._manifest, self._manifest.source
        times = np.append(manifest.frames.time, manifest.end_time)[span.start : span.stop + 1]
        rate = source.frame_rate or manifest.frame_count / manifest.end_time
        return Timing(times - times[0], rate, source.timecode, source.start_time + float(times[0]))

    def sound(self, first_frame: int) -> Sound | None:
        """The source's sound, from a frame of the result on."""
        if not self._manifest.source.has_audio:
            return None
        start = self._manifest.source.start_time + self._manifest.frames.time[first_frame]
        return Sound(self.locate(), Fraction(start).limit_denominator(1_000_000))

    def _drop_seeker(self) -> None:
        self._seeker = None
        self._seeker_files.close()

    def _open(self) -> AbstractContextManager[VideoReader]:
        return _reader(self._manifest, self.locate(), self._index, self._tick)


@contextmanager
def _reader(
    manifest: Manifest, location: Location, index: FrameIndex | None, tick: Tick | None
) -> Iterator[VideoReader]:
    settings: dict[str, Any] = {name: manifest.params.get(name) for name in _SELECTION}
    with VideoReader(location, limits=NO_LIMITS, index=index, tick=tick, **settings) as reader:
        if reader.size != (manifest.width, manifest.height):
            found, wanted = reader.info, manifest.source
            sizes = f"{found.width}×{found.height}, not {wanted.width}×{wanted.height}"
            raise _mismatch(f"it is {sizes}")
        yield reader


def _mismatch(reason: str) -> ResultError:
    return ResultError("source_mismatch", f"That is not the video that was segmented: {reason}.")
