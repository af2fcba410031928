"""An attempt's hold on its job: a heartbeat that carries progress and notices being revoked."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self, TypeVar

from segcore.client.models import JobProgress
from worker.backend import Backend
from worker.errors import Unavailable
from worker.jobs import machine
from worker.jobs.records import JobRecord, Note
from worker.periodic import repeat
from worker.run.child import Stopped
from worker.stores.database import Transaction

logger = logging.getLogger(__name__)

_T = TypeVar("_T")
_BEAT_SECONDS = 0.2
_RETRY_SECONDS = 0.5


class Lease:
    """Each beat stores `job.run_seconds` and what was last reported."""

    def __init__(self, backend: Backend, job: JobRecord, stopping: threading.Event) -> None:
        self.job = job
        self.stopping = stopping
        """Set when the worker is shutting down."""
        self._backend = backend
        self._preview: str | None = None
        self._news = threading.Event()
        self._revoked = threading.Event()
        self._over = threading.Event()
        self._renewed = time.monotonic()

    def __enter__(self) -> Self:
        repeat(self._beat, _BEAT_SECONDS, self._over, sooner=self._news)
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def report(self, progress: JobProgress, preview: str | None = None) -> None:
        """The first progress does not wait for the next beat."""
        first = self.job.progress.phase == "waiting"
        self._preview = preview or self._preview
        self.job.progress = progress
        if first:
            self._news.set()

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
        logged = False
        while True:
            self.check()
            try:
                return action()
            except Unavailable as error:
                if not logged:
                    logger.warning(str(error), extra={"job_id": self.job.id, "cause": error.cause})
                logged = True
                if self.stopping.wait(_RETRY_SECONDS):
                    raise Stopped from None

    def _beat(self) -> None:
        progress, preview = self.job.progress, self._preview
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
                if self._preview is preview:
                    self._preview = None
        except machine.Revoked:
            self._revoked.set()
            self._over.set()
