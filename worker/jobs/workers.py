"""Which workers are alive, and what they can do."""

from segcore.objects.prompts import Tracker, TrackerChoice
from segcore.objects.trackers import choose_tracker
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
