"""Which workers are alive, and what they can do."""

from datetime import timedelta
from uuid import uuid4

from segcore.objects.prompts import Tracker, TrackerChoice
from segcore.objects.trackers import available_trackers, choose_tracker
from segcore.version import __version__
from worker.backend import Backend
from worker.jobs.records import Presence, Queue
from worker.stores.database import Database, now, stamp


def live_workers(db: Database) -> list[Presence]:
    return db.load(Presence, db.store.scan("due:worker", stamp(now())))


def best_tracker(
    workers: list[Presence], choice: TrackerChoice, earlier: Tracker | None = None
) -> Tracker:
    """Raises SegcoreError, which says how to install it, if none of the workers has the choice."""
    has_sam2 = any("sam2" in worker.trackers for worker in workers)
    return choose_tracker(choice, ("graph", "sam2") if has_sam2 else ("graph",), earlier)


def queue_for(db: Database, choice: TrackerChoice, earlier: Tracker | None = None) -> Queue:
    """Where work with this tracker goes. While no worker is alive, the first to come decides."""
    workers = live_workers(db)
    return "sam2" if workers and best_tracker(workers, choice, earlier) == "sam2" else "engine"


class Roll:
    """One worker's entry among the live ones."""

    def __init__(self, backend: Backend, slots: int) -> None:
        self.id = uuid4().hex
        self.has_sam2 = "sam2" in available_trackers()
        self.other_versions: set[str | None] = set()
        self._backend = backend
        self._entry = Presence(
            id=self.id,
            slots=slots,
            warm=False,
            trackers=available_trackers(),
            engine_version=__version__,
            due=now(),
        )

    def renew(self, warm: bool, previews: bool) -> None:
        db, term = self._backend.db, timedelta(seconds=self._backend.settings.lease_seconds)
        versions = {worker.engine_version for worker in live_workers(db)}
        self.other_versions = versions - {__version__, None}
        entry = self._entry.model_copy(update={"warm": warm, "previews": previews})
        if entry != self._entry or entry.due - now() < term / 2:
            entry.due = now() + term
            db.transact(lambda txn: txn.put(entry))
            self._entry = entry

    def leave(self) -> None:
        self._backend.db.transact(lambda txn: txn.delete(Presence, self.id))
