"""An attempt's hold on its step: a heartbeat that carries progress and notices being revoked."""

import base64
import logging
import threading
import time
from typing import Self

from worker.backend import Backend
from worker.errors import Unavailable
from worker.jobs import leases, queue, steps
from worker.jobs.records import JobRecord, Note
from worker.jobs.steps import StepRecord
from worker.periodic import repeat
from worker.run.channel import Report
from worker.stores.database import Transaction

logger = logging.getLogger(__name__)

_BEAT_SECONDS = 0.5
_RETRY_SECONDS = 0.5


class Lease:
    def __init__(self, backend: Backend, claim: leases.Claim) -> None:
        self.revoked = False
        self._backend, self._claim = backend, claim
        self.report = self._written = Report(pid=0, cpu_seconds=0)
        self._preview: bytes | None = None
        self._run_seconds, self._renewed = claim.job.run_seconds, time.monotonic()
        self._over, self._sooner = threading.Event(), threading.Event()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        pause = min(_BEAT_SECONDS, self._backend.settings.lease_seconds / 5)
        repeat(self._beat, pause, self._over, self._sooner, at_once=False)
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    @property
    def run_seconds(self) -> float:
        """Of the whole job."""
        return self._run_seconds + time.monotonic() - self._renewed

    def note(self, report: Report) -> None:
        first = report.frames_done and not (self.report.frames_done or self._claim.job.run.fraction)
        self.report, self._preview = report, report.preview or self._preview
        if first:  # The job's first progress, which a caller is waiting to see.
            self._sooner.set()

    def end(self, change: leases.Write[None], stopping: threading.Event) -> None:
        """Make the attempt's last write, after any outage, unless the worker has to stop first."""
        self._over.set()
        while True:
            try:
                return self._write(change, always=True)
            except Unavailable:
                if stopping.wait(_RETRY_SECONDS):
                    raise

    def _beat(self) -> None:
        try:
            self._write(leases.renew, always=False)
        except leases.Revoked:
            self.revoked = True
            self._over.set()

    def _write(self, change: leases.Write[None], always: bool) -> None:
        settings = self._backend.settings

        def write(txn: Transaction, job: JobRecord, step: StepRecord) -> JobRecord | None:
            # However many of its steps run, a job is written about twice a second.
            pause = _BEAT_SECONDS * (job.run.running - 1) if job.run.fraction else 0
            news = report.frames_done != self._written.frames_done and elapsed > pause
            if not (always or news or elapsed > settings.lease_seconds / 5):
                return None
            job.run_seconds += elapsed
            job.usage.cpu_seconds += report.cpu_seconds - self._written.cpu_seconds
            job.usage.cpu_seconds = round(job.usage.cpu_seconds, 3)
            steps.advance(job, step, report.frames_done)
            if preview:
                txn.put(Note(id=f"preview:{job.id}", text=base64.b64encode(preview).decode()))
            change(txn, job, step)
            queue.review_lane(job, settings.short_job_frames)
            return job

        with self._lock:
            if self._over.is_set() and not always:
                return
            report, preview, clock = self.report, self._preview, time.monotonic()
            elapsed = clock - self._renewed
            if job := leases.as_holder(self._backend.db, self._claim, write):
                self._written, self._run_seconds, self._renewed = report, job.run_seconds, clock
                if self._preview is preview:
                    self._preview = None
