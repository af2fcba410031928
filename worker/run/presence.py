"""Which workers are alive, and how they share a machine's cores."""

import os
import socket
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from worker.backend import Backend
from worker.jobs.records import Presence
from worker.stores.database import Database, now, stamp

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def live_workers(db: Database) -> list[Presence]:
    return db.load(Presence, db.store.scan("due:worker", stamp(now())))


class Roll:
    """One worker's entry among the live ones."""

    def __init__(self, backend: Backend, slots: int) -> None:
        self._backend = backend
        # Containers on one machine have different host names, and the same boot id.
        machine = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
        self._entry = Presence(id=uuid4().hex, machine=machine, slots=slots, warm=False, due=now())

    def renew(self, warm: bool) -> None:
        term = timedelta(seconds=self._backend.settings.lease_seconds)
        if warm != self._entry.warm or self._entry.due - now() < term / 2:
            entry = self._entry.model_copy(update={"warm": warm, "due": now() + term})
            self._backend.db.transact(lambda txn: txn.put(entry))
            self._entry = entry

    def leave(self) -> None:
        self._backend.db.transact(lambda txn: txn.delete(Presence, self._entry.id))

    def threads(self) -> int:
        """A job's share of this machine's cores, were every slot of every worker on it busy."""
        if self._backend.settings.threads:
            return self._backend.settings.threads
        own = self._entry
        others = [w for w in live_workers(self._backend.db) if w.id != own.id]
        slots = own.slots + sum(w.slots for w in others if w.machine == own.machine)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return max(1, (cores or 1) // slots)
