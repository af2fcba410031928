"""The chores that time brings on. Every API process and worker does them; any one is enough."""

import logging
import threading
import time
from datetime import datetime, timedelta
from functools import cache, partial

from worker import webhooks
from worker.backend import Backend
from worker.errors import Conflict, Unavailable
from worker.jobs import deletion, leases, machine, steps, tombstones, workers
from worker.jobs.previews import Preview, PreviewAnswer
from worker.jobs.records import Deletion, Idempotency, JobRecord, Presence, Timed, VideoRecord
from worker.periodic import repeat
from worker.stores.database import Transaction, id_of, now, stamp

logger = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._leases_seen: dict[str, float] = {}
        self._stranded_seen: dict[str, float] = {}
        self._senders = webhooks.Senders(backend)
        self._webhooks_due = threading.Event()
        self._create_storage_once = cache(backend.objects.ping)
        self._upgrade_once = cache(machine.upgrade_unfinished)

    def start(self, until: threading.Event) -> None:
        """Each chore has a thread, so that a slow store or receiver holds up no other."""
        pause = min(1.0, self._backend.settings.lease_seconds / 4)
        for chore in (
            self.expire_leases,
            self.expire_records,
            self.fail_stranded_jobs,
            self.revisit_tombstones,
            self._wake_senders,
        ):
            repeat(chore, pause, until)
        for _ in range(webhooks.SENDERS):
            repeat(self.send_webhooks, 60, until, sooner=self._webhooks_due)

    def expire_leases(self) -> None:
        """A lease runs out when we have watched it stand still for its whole term.

        So machines need not agree on the time, and an outage, in which nobody could renew, starts
        every term afresh.
        """
        try:
            held, clock = self._backend.db.store.scan(steps.LEASES), time.monotonic()
            self._leases_seen = {lease: self._leases_seen.get(lease, clock) for lease in held}
            for lease, since in self._leases_seen.items():
                if clock - since > self._backend.settings.lease_seconds:
                    leases.expire(self._backend.db, lease)
        except Unavailable:  # Also from a store that is full, and refuses only writes.
            self._leases_seen = {}
            raise

    def fail_stranded_jobs(self) -> None:
        """Only after as long as a step may be silent, so that a deploy fails none."""
        db, clock = self._backend.db, time.monotonic()
        seen, self._stranded_seen = self._stranded_seen, {}  # An outage starts the wait afresh.
        self._stranded_seen = {id: seen.get(id, clock) for id in workers.stranded_jobs(db)}
        for id, since in self._stranded_seen.items():
            if clock - since > self._backend.settings.stall_seconds:
                workers.fail_stranded(db, id)

    def expire_records(self) -> None:
        """Delete what a caller's `expires_at` or the operator's retention time says to."""
        db, retention = self._backend.db, self._backend.settings.retention_seconds
        self._upgrade_once(db)
        if self._backend.settings.redis_url is None:
            self._backend.disk.keep_ballast()
        for id in self._before(f"due:{steps.SpentRun.table}", now()):
            steps.delete_spent(db, id)
        cutoffs = {"due": now()}
        if retention:
            cutoffs["retained"] = now() - timedelta(seconds=retention)
        for reason, cutoff in cutoffs.items():
            for kind in (JobRecord, VideoRecord):
                index = f"{reason}:{kind.table}"
                for id in self._before(index, cutoff):
                    if db.transact(partial(_expire, kind, id, index, cutoff)):
                        logger.info("expired", extra={f"{kind.table}_id": id})
        for timed in (Idempotency, Presence, Deletion, Preview, PreviewAnswer):
            for id in self._before(f"due:{timed.table}", now()):
                db.transact(partial(_forget, timed, id))

    def revisit_tombstones(self) -> None:
        self._create_storage_once()
        for prefix in self._before("due:tombstone", now()):
            tombstones.revisit(self._backend, prefix)

    def send_webhooks(self) -> None:
        for id in self._before("due:webhook", now()):
            self._senders.offer(id)

    def _wake_senders(self) -> None:
        if self._backend.db.store.count("due:webhook", "", stamp(now())):
            self._webhooks_due.set()

    def _before(self, index: str, cutoff: datetime) -> list[str]:
        return [id_of(member) for member in self._backend.db.store.scan(index, "", stamp(cutoff))]


def _expire(
    kind: type[JobRecord | VideoRecord], id: str, index: str, cutoff: datetime, txn: Transaction
) -> list[str]:
    record = txn.get(kind, id)
    if record is None or dict(record.entries()).get(index, "~") > stamp(cutoff):
        return []
    if isinstance(record, JobRecord):
        return deletion.delete_job(txn, record)
    assert isinstance(record, VideoRecord)
    try:
        return deletion.delete_video(txn, record)
    except Conflict:
        txn.put(record.model_copy(update={"held": True}))
        return []


def _forget(kind: type[Timed], id: str, txn: Transaction) -> None:
    record = txn.get(kind, id)
    if record and record.due < now():
        txn.delete(kind, id)
