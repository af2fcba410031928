"""An attempt's hold on its job: a heartbeat that carries progress and notices being revoked."""

import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self, TypeVar

from worker.backend import Backend
from worker.errors import Unavailable
from worker.jobs import machine
from worker.jobs.records import JobRecord, Note
from worker.periodic import repeat
from worker.run.child import Stopped
from worker.stores.database import Transaction

_T = TypeVar("_T")
_BEAT_SECONDS = 0.2
_RETRY_SECONDS = 0.5


class Lease:
    """Set `job.progress`, `job.run_seconds` and `preview`; the next beat stores them."""

    def __init__(self, backend: Backend, job: JobRecord, stopping: threading.Event) -> None:
        self.job = job
        self.preview: str | None = None
        self.stopping = stopping
        """Set when the worker is shutting down."""
        self._backend = backend
        self._revoked = threading.Event()
        self._over = threading.Event()
        self._renewed = time.monotonic()

    def __enter__(self) -> Self:
        repeat(self._beat, _BEAT_SECONDS, self._over)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        self._over.set()

    def check(self) -> None:
        if self._revoked.is_set():
            raise machine.Revoked

    def write(self, change: Callable[[Transaction, JobRecord], None]) -> None:
        """Change the job, along with its progress, if this attempt still holds it."""

        def write(txn: Transaction, job: JobRecord) -> None:
            job.progress = self.job.progress.model_copy()
            job.run_seconds = self.job.run_seconds
            change(txn, job)

        machine.as_holder(self._backend.db, self.job, write)

    def patiently(self, action: Callable[[], _T]) -> _T:
        """Outlast an outage of either store, unless the job or the worker ends first."""
        while True:
            self.check()
            try:
                return action()
            except Unavailable:
                if self.stopping.wait(_RETRY_SECONDS):
                    raise Stopped from None

    def _beat(self) -> None:
        progress, preview = self.job.progress, self.preview
        due = time.monotonic() - self._renewed > self._backend.settings.lease_seconds / 5

        def beat(txn: Transaction, job: JobRecord) -> bool:
            if not due and job.progress == progress:
                return False
            job.progress, job.run_seconds = progress, self.job.run_seconds
            machine.save(txn, job)
            if preview:
                txn.put(Note(id=f"preview:{job.id}", text=preview))
            return True

        try:
            if machine.as_holder(self._backend.db, self.job, beat):
                self._renewed = time.monotonic()
                if self.preview is preview:
                    self.preview = None
        except machine.Revoked:
            self._revoked.set()
            self._over.set()
