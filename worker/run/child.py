"""A warm helper process that runs one call at a time.

Frames and previews for a waiting caller are made in such a process, so a native crash, a hang or
a memory blow-up costs the call that caused it and nothing else.
"""

import errno
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar, cast

import psutil

from segcore.errors import SegcoreError
from worker.errors import Unavailable, is_disk_full
from worker.logs import configure_logging

logger = logging.getLogger(__name__)

_T = TypeVar("_T")
_WATCH_SECONDS = 0.05
_STOP_SECONDS = 1.0


class Crashed(Exception):
    """The process died or hung. The text completes the sentence "The last time, ..."."""


class Stopped(Exception):
    """The call ended early because it was asked to."""


class Fault(Exception):
    """The call raised something unforeseen. The text is its traceback."""


class Child:
    """The parent's handle on a helper. One thread uses it at a time."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # -P: a folder named `worker` or `app` in the current directory must not be imported.
            code = f"from {__name__} import serve; serve({theirs.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self._connection = Connection(ours.detach())
        self.pid = self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def killed(self) -> bool:
        """It has ended by SIGKILL, which is never its own doing."""
        return self._process.poll() == -signal.SIGKILL

    def memory(self) -> int:
        """Resident bytes."""
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).memory_info().rss
        return 0

    def call(
        self,
        function: Callable[..., _T],
        *args: object,
        watch: Callable[[], None] = lambda: None,
    ) -> _T:
        """Run `function(*args)` in the helper.

        `watch` is called twenty times a second. If it raises, the call gets one more second, and
        then its process is ended.
        """
        with suppress(OSError):  # If it has died, the next read says so.
            self._connection.send((function, args))
        try:
            kind, value = self._outcome(watch)
        except BaseException:
            self._stop()
            raise
        if kind == "raised":
            raise value
        return cast(_T, value)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _outcome(self, watch: Callable[[], None]) -> tuple[str, Any]:
        while True:
            if self._connection.poll(_WATCH_SECONDS):
                try:
                    kind, value = self._connection.recv()
                except (EOFError, OSError):
                    self.kill()
                    code = self._process.returncode
                    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
                    raise Crashed(f"its process died ({how})") from None
                return kind, value
            watch()

    def _stop(self) -> None:
        deadline = time.monotonic() + _STOP_SECONDS

        def watch() -> None:
            if time.monotonic() > deadline:
                self.kill()

        with suppress(Crashed):
            self._outcome(watch)


def serve(descriptor: int) -> None:
    """The helper's main loop."""
    # Ctrl-C and init systems signal the whole group. The parent decides when we end.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure_logging()
    connection = Connection(descriptor)
    calls: SimpleQueue[tuple[Callable[..., object], tuple[object, ...]]] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(connection.recv())
        except (EOFError, OSError):
            pass  # The parent is gone.
        except Exception:
            logger.exception("could not load a call")
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, args = calls.get()
        outcome: tuple[str, object]
        try:
            outcome = "returned", function(*args)
        except Exception as error:
            outcome = "raised", _portable(error)
        with suppress(OSError):
            connection.send(outcome)


def _portable(error: Exception) -> Exception:
    """An exception that the parent can unpickle without importing the engine's libraries."""
    if is_disk_full(error):
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if isinstance(error, MemoryError):
        return MemoryError()
    if isinstance(error, SegcoreError | Unavailable):
        return error
    return Fault("".join(traceback.format_exception(error)))
