"""The line from a running step to the worker that watches it: a named pipe in its folder.

The pipe's name also settles who may run the step. A task begins by renaming it, which a repeated
message cannot do again, and the worker withdraws or stops the step by removing it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from segcore.client.models.base import JobError
from worker.jobs.leases import Outcome
from worker.run.child import Stopped

_OFFERED, _TAKEN = "offered", "taken"
_THREADS = "threads"  # A file whose length is the number of cores that the step may use.


@dataclass(frozen=True)
class Report:
    pid: int
    cpu_seconds: float
    frames_done: int = 0
    preview: bytes | None = None
    """A JPEG."""


class FilesLost(Exception):
    """What an earlier step stored is gone."""


Ending = Outcome | JobError | FilesLost | Stopped


class Receiver:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        os.mkfifo(folder / _OFFERED)
        descriptor = os.open(folder / _OFFERED, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(descriptor, True)
        self._connection = Connection(descriptor, writable=False)
        # Until the step has spoken, so that the pipe does not read as closed before it is opened.
        self._writer = (folder / _OFFERED).open("wb")
        self._threads = 0
        (folder / _THREADS).touch()

    def allow_threads(self, count: int) -> None:
        if count != self._threads:
            self._threads = count
            os.truncate(self._folder / _THREADS, count)

    def receive(self, seconds: float) -> Report | Ending | None:
        """Raises EOFError or OSError once the step's process is gone."""
        if not self._connection.poll(seconds):
            return None
        self._writer.close()
        message: Report | Ending = self._connection.recv()
        return message

    def withdraw(self) -> bool:
        """Keep the step from beginning. Returns False if it already has."""
        try:
            (self._folder / _OFFERED).unlink()
        except FileNotFoundError:
            self._writer.close()
            return False
        return True

    def stop(self) -> None:
        (self._folder / _TAKEN).unlink(missing_ok=True)

    def close(self) -> None:
        self._writer.close()
        self._connection.close()


class Sender:
    def __init__(self, folder: Path, connection: Connection) -> None:
        self._folder, self._connection = folder, connection
        self._lock = threading.Lock()

    @property
    def threads(self) -> int:
        return (self._folder / _THREADS).stat().st_size or 1

    def check(self) -> None:
        if not (self._folder / _TAKEN).exists():
            raise Stopped

    def send(self, message: Report | Ending) -> None:
        with self._lock:
            self._connection.send(message)


@contextmanager
def take(folder: Path) -> Iterator[Sender]:
    """Raises OSError if the step was withdrawn, or another task has it."""
    descriptor = os.open(folder / _OFFERED, os.O_WRONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    with closing(Connection(descriptor, readable=False)) as connection:
        (folder / _OFFERED).rename(folder / _TAKEN)
        yield Sender(folder, connection)
