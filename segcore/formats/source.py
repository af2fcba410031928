"""Reading a result's source video again, frame for frame as the engine saw it."""

import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

from segcore.errors import ResultError
from segcore.formats.manifest import Manifest
from segcore.video.encode.sound import Sound
from segcore.video.metadata import NO_LIMITS
from segcore.video.reader import Frame, VideoReader

Location = Path | Callable[[], BinaryIO]
"""A file or folder, or a call that opens a seekable file."""

_ADVICE = "Say where it is now: `--source PATH`, or `source=` in Result.open."


class SourceVideo:
    """The video behind a result: at `location`, or else where the manifest says."""

    def __init__(self, manifest: Manifest, location: Location | None) -> None:
        self._manifest, self._location = manifest, location
        recorded = None if manifest.source.path is None else Path(manifest.source.path)
        self.path = None if callable(location) else location or recorded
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

    def frames(self, span: range) -> Generator[Frame, None, None]:
        """The source's frames for consecutive frames of the result."""
        with _open(self._manifest, self.locate()) as reader:
            frames = reader.frames(span.start)
            for index in span:
                frame = next(frames, None)
                if frame is None or frame.source_index != self._manifest.frames.source_index[index]:
                    raise _mismatch(f"it has no frame to match frame {index} of the result")
                yield frame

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
                opening = _open(self._manifest, self.locate())
                self._seeker = self._seeker_files.enter_context(opening)
            frame = self._seeker.frame_at(int(frames.source_index[index]), time)
            on_failure.pop_all()
        return frame

    def sound(self, first_frame: int) -> Sound | None:
        """The source's sound, from a frame of the result on."""
        if not self._manifest.source.has_audio:
            return None
        location = self.locate()
        if callable(location):
            raise ValueError("sound is read from a source on disk; got an open file")
        start = self._manifest.source.start_time + self._manifest.frames.time[first_frame]
        return Sound(location, Fraction(start).limit_denominator(1_000_000))

    def _drop_seeker(self) -> None:
        self._seeker = None
        self._seeker_files.close()


@contextmanager
def _open(manifest: Manifest, location: Location) -> Iterator[VideoReader]:
    selection = {name: manifest.params[name] for name in ("start", "end", "max_size", "max_fps")}
    with ExitStack() as stack:
        file = stack.enter_context(location()) if callable(location) else location
        reader = stack.enter_context(VideoReader(file, limits=NO_LIMITS, **selection))
        if reader.size != (manifest.width, manifest.height):
            found, wanted = reader.info, manifest.source
            sizes = f"{found.width}×{found.height}, not {wanted.width}×{wanted.height}"
            raise _mismatch(f"it is {sizes}")
        yield reader


def _mismatch(reason: str) -> ResultError:
    return ResultError("source_mismatch", f"That is not the video that was segmented: {reason}.")
