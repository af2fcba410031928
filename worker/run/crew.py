"""A worker's slots, each with a warm helper process, and the jobs that go into them."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from worker.backend import Backend
from worker.errors import Unavailable
from worker.jobs import machine
from worker.jobs.queue import Queue
from worker.jobs.records import JobRecord
from worker.periodic import repeat
from worker.run import compute
from worker.run.attempt import Attempt
from worker.run.child import Child
from worker.run.presence import Roll

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_SHORT_PATIENCE_SECONDS = 20
"""A short job that has run this long no longer keeps the spare slot shut."""


@dataclass
class _Slot:
    queue: Queue
    child: Child | None = None
    warm: bool = False
    job: JobRecord | None = None

    @property
    def free(self) -> bool:
        return self.warm and self.job is None and self.child is not None and self.child.alive

    @property
    def tied_up(self) -> bool:
        job = self.job
        return job is not None and (job.lane == "long" or job.run_seconds > _SHORT_PATIENCE_SECONDS)


class Crew:
    """`concurrency` slots take any job. A spare takes short ones while all those are tied up."""

    def __init__(self, backend: Backend, concurrency: int) -> None:
        self.stopping = threading.Event()
        self._backend = backend
        self._regular = [_Slot("any") for _ in range(concurrency)]
        self._spare = _Slot("short")
        self._lock = threading.Lock()
        self._roll = Roll(backend, concurrency)
        self._reach_storage_once = cache(backend.objects.ping)

    def start(self) -> None:
        repeat(self._tick, _TICK_SECONDS, self.stopping)

    def run_jobs(self) -> None:
        """Run jobs on the calling thread for as long as there is one, and a slot for it."""
        while claimed := self._claim():
            slot, job, child, threads = claimed
            try:
                with suppress(Unavailable):  # Then the lease runs out, and tombstones do the rest.
                    Attempt(self._backend, job, child, threads, self.stopping).run()
                # Allocators keep what a large job used, which would count against the next one.
                if child.memory() > self._backend.settings.max_job_memory_bytes / 2:
                    child.kill()
            finally:
                slot.job = None

    def stop(self) -> None:
        """Let running jobs save themselves and go back to the queue, then end the helpers."""
        with self._lock:
            self.stopping.set()
        slots = [*self._regular, self._spare]
        deadline = time.monotonic() + self._backend.settings.drain_seconds
        while any(slot.job for slot in slots) and time.monotonic() < deadline:
            time.sleep(0.05)
        for slot in slots:
            if slot.child and not slot.job:
                slot.child.kill()
        with suppress(Unavailable):
            self._roll.leave()

    def _open_slots(self) -> list[_Slot]:
        if all(slot.tied_up for slot in self._regular):
            return [self._spare]
        return self._regular

    def _claim(self) -> tuple[_Slot, JobRecord, Child, int] | None:
        with self._lock, suppress(Unavailable):
            slot = next((slot for slot in self._open_slots() if slot.free), None)
            if slot and slot.child and not self.stopping.is_set():
                threads = self._roll.threads()
                slot.job = machine.claim(self._backend.db, slot.queue)
                if slot.job:
                    return slot, slot.job, slot.child, threads
        return None

    def _tick(self) -> None:
        """Replace dead helpers, and look for jobs that no message told of."""
        # A worker with wrong credentials would hold its jobs for ever, as if in an outage.
        self._reach_storage_once()
        slots = self._open_slots()
        for slot in slots:
            if slot.job is None and not (slot.child and slot.child.alive):
                slot.warm, slot.child = False, Child()
                threading.Thread(target=self._warm, args=(slot, slot.child), daemon=True).start()
            if slot.child and not slot.warm and not any(s.warm for s in self._regular):
                break  # One helper compiles the kernels; the others then load them.
        self._roll.renew(warm=all(slot.warm for slot in self._regular))
        store = self._backend.db.store
        if any(slot.free and store.scan(f"queue:{slot.queue}", limit=1) for slot in slots):
            threading.Thread(target=self.run_jobs, daemon=True).start()

    def _warm(self, slot: _Slot, child: Child) -> None:
        try:
            child.call(compute.warm)
        except Exception:
            if not self.stopping.is_set():
                logger.exception("a helper process could not start")
            child.kill()
            return
        slot.warm = True
        logger.info("ready for jobs", extra={"queue": slot.queue})
        self.run_jobs()
