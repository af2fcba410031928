"""A worker's slots, and the steps that go into them."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, get_args

from worker.backend import Backend
from worker.errors import Unavailable
from worker.jobs import leases
from worker.jobs.queue import Claimant
from worker.jobs.records import JobRecord, Queue
from worker.periodic import repeat, wake_on_change
from worker.run import task
from worker.run.attempt import Attempt, Launch
from worker.run.registration import Registration

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_TURN_SECONDS = 2
"""A lane keeps its slot for this long, or each of its quick steps would wait for a slow one."""
_TRANSFERS, _TRANSFERS_A_TENANT = 8, 2


class Dispatcher:
    """Each warm process of Celery's pool is a slot.

    Transfers have threads instead. Their pace is set by a caller's server, which must not be able
    to hold up anyone's computing.
    """

    def __init__(
        self,
        backend: Backend,
        registration: Registration,
        warm_processes: Callable[[], int],
        launch: Launch,
        stopping: threading.Event,
    ) -> None:
        self._backend, self._registration = backend, registration
        self._warm_processes, self._launch, self._stopping = warm_processes, launch, stopping
        self._computing: dict[threading.Thread, str] = {}
        self._transferring: dict[threading.Thread, str] = {}
        self._lock = threading.Lock()
        self._news = threading.Event()
        self._slots = 0
        self._reach_storage_once = cache(backend.objects.ping)

    def start(self) -> None:
        indexes = [f"ready:{queue}" for queue in get_args(Queue)]
        wake_on_change(self._backend.db.store, indexes, self._stopping, self._news)
        repeat(self._fill_slots, _POLL_SECONDS, self._stopping, sooner=self._news)

    def join(self) -> None:
        """Once `stopping` is set, wait for the running steps to finish or be handed back."""
        with self._lock:
            threads = [*self._computing, *self._transferring]
        for thread in threads:
            thread.join()

    def _fill_slots(self) -> None:
        # A worker with wrong credentials would fail every job that it took.
        self._reach_storage_once()
        backend, versions = self._backend, self._registration.other_versions
        if versions is None:  # We might take a job from a live worker of another version.
            return
        if backend.settings.s3_bucket:
            backend.disk.check()  # Other workers have disks of their own.
        learned: tuple[Queue, ...] = ("sam2",) if self._registration.has_sam2 else ()
        queues: tuple[Queue, ...] = ("engine", "auto", *learned)
        with self._lock:
            self._slots = self._warm_processes()
            while len(self._computing) < self._slots:
                if not self._fill(self._computing, Claimant(queues, versions), self._launch):
                    break
            while len(self._transferring) < _TRANSFERS:
                counts = Counter(self._transferring.copy().values())
                busy = [tenant for tenant, count in counts.items() if count >= _TRANSFERS_A_TENANT]
                claimant = Claimant(("transfer",), versions, busy)
                if not self._fill(self._transferring, claimant, self._launch_thread):
                    break

    def _fill(self, slots: dict[threading.Thread, str], claimant: Claimant, launch: Launch) -> bool:
        def work(claim: leases.Claim | None) -> None:
            turn_ends = time.monotonic() + _TURN_SECONDS
            try:
                with suppress(Unavailable):  # Then the lease runs out, and tombstones do the rest.
                    while claim and self._attempt(claim, launch) and time.monotonic() < turn_ends:
                        claim = self._claim(claimant, claim.job)
                        self._news.set()
            except Exception:
                logger.exception("a step could not be run")
            finally:
                del slots[thread]
                self._news.set()

        if not (claim := self._claim(claimant)):
            return False
        thread = threading.Thread(target=work, args=(claim,), daemon=True)
        slots[thread] = claim.job.tenant
        thread.start()
        return True

    def _claim(self, claimant: Claimant, after: JobRecord | None = None) -> leases.Claim | None:
        return None if self._stopping.is_set() else leases.claim(self._backend.db, claimant, after)

    def _attempt(self, claim: leases.Claim, launch: Launch) -> bool:
        return Attempt(self._backend, claim, launch, self._threads, self._stopping).run()

    def _threads(self) -> int:
        """Running steps share the cores of the slots that have nothing to do."""
        return max(1, self._slots // max(1, len(self._computing)))

    def _launch_thread(self, order: dict[str, Any]) -> None:
        arguments = self._backend, time.thread_time
        threading.Thread(target=task.run, args=arguments, kwargs=order, daemon=True).start()
