"""A pool of helper processes, so that no video can crash, hang or slow the API itself."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty, LifoQueue
from typing import TypeVar

from app.api import reading
from app.settings import Settings
from segcore.errors import VideoError
from segcore.video.metadata import VideoInfo
from worker.errors import Unavailable
from worker.run.child import Child, Crashed

logger = logging.getLogger(__name__)

_T = TypeVar("_T")
_WAIT_SECONDS = 60
_CALL_SECONDS = 60


class Readers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # The last one used goes first: it has the result that is being looked at in its cache.
        self._idle: LifoQueue[Child] = LifoQueue()

    def start(self) -> None:
        for _ in range(self._settings.readers):
            self._replace()

    def probe(self, video: Path | str) -> VideoInfo:
        return self.call(reading.probe, video)

    def call(self, function: Callable[..., _T], *args: object) -> _T:
        child = self._take()
        deadline = time.monotonic() + _CALL_SECONDS

        def watch() -> None:
            if time.monotonic() > deadline:
                # Not the video's fault for all we know: the machine may be overloaded.
                raise Unavailable("video decoder")
            if child.memory() > self._settings.max_job_memory_bytes:
                child.kill()
                raise MemoryError

        try:
            return child.call(function, *args, watch=watch)
        except (Crashed, MemoryError) as error:
            cause = str(error) or "it needed too much memory"
            raise VideoError("undecodable", f"The video cannot be decoded: {cause}.") from None
        finally:
            if child.alive:
                self._idle.put(child)
            else:
                self._replace()

    def _take(self) -> Child:
        try:
            while not (child := self._idle.get(timeout=_WAIT_SECONDS)).alive:
                self._replace()
        except Empty:
            raise Unavailable("video decoder") from None
        return child

    def _replace(self) -> None:
        def start() -> None:
            while True:
                child = Child()
                try:
                    child.call(reading.warm, self._settings)
                    return self._idle.put(child)
                except Exception:
                    logger.exception("a helper process could not start")
                    child.kill()
                    time.sleep(1)

        threading.Thread(target=start, daemon=True).start()
