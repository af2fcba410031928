"""Single frames for a viewer who steps or plays through a video."""

import threading
from collections import deque
from collections.abc import Callable, Generator

from segcore.errors import VideoError
from segcore.video.decode.timeline import Damage, Stamp

_KEPT = 4  # Requests that are in flight together arrive a little out of order.
_REACH = 16  # Frames to decode onward rather than seek.


class FrameCache:
    """Keeps a decoder's place and its last few frames between requests, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._onward: Generator[Stamp] | None = None
        self._recent: deque[Stamp] = deque(maxlen=_KEPT)
        self._next = 0

    def stamp(self, index: int, seek: Callable[[], Generator[Stamp]]) -> Stamp:
        """Frame `index`. If it is not at hand, `seek` must give the frames from it on."""
        with self._lock:
            if self._onward is None or not -len(self._recent) <= index - self._next < _REACH:
                self.close()
                self._onward, self._next = seek(), index
            try:
                while self._next <= index:
                    self._recent.append(next(self._onward))
                    self._next += 1
            except BaseException as error:
                self.close()
                if isinstance(error, StopIteration):
                    raise VideoError("empty_range", f"The video has no frame {index}.") from None
                if isinstance(error, Damage):
                    message = f"The video is damaged at or before frame {index}: {error}."
                    raise VideoError("damaged", message) from error
                raise
            return self._recent[index - self._next]

    def close(self) -> None:
        if self._onward is not None:
            self._onward.close()
        self._onward = None
        self._recent.clear()
