"""Which workers are alive, and what they can do."""

from segcore.client.models.base import JobError
from segcore.objects.prompts import Tracker, TrackerChoice
from segcore.objects.trackers import choose_tracker
from worker.jobs import machine
from worker.jobs.records import JobRecord, Presence, Queue
from worker.stores.database import Database, Transaction, id_of, now, stamp

_STRANDED = JobError(
    code="tracker_unavailable",
    message="The job needs the `sam2` tracker, and no worker that has it is left. "
    "Submit it again when one is back, or with the tracker `auto` or `graph`.",
    retryable=True,
)


def live_workers(db: Database) -> list[Presence]:
    return db.load(Presence, db.store.scan("due:worker", stamp(now())))


def best_tracker(
    workers: list[Presence], choice: TrackerChoice, earlier: Tracker | None = None
) -> Tracker:
    """Raises SegcoreError, which says how to install it, if none of the workers has the choice."""
    return choose_tracker(choice, ("graph", "sam2") if _have_sam2(workers) else ("graph",), earlier)


def queue_for(db: Database, choice: TrackerChoice, earlier: Tracker | None = None) -> Queue:
    """Where work with this tracker goes. While no worker is alive, no choice is refused."""
    if choice == "graph" or (choice == "auto" and earlier == "graph"):
        return "engine"
    workers = live_workers(db)
    tracker = best_tracker(workers, choice, earlier) if workers else choice
    return "sam2" if tracker == "sam2" else "auto"


def stranded_jobs(db: Database) -> list[str]:
    """Those that wait for `sam2`, while there are workers and none of them has it."""
    members = db.store.scan("ready:sam2")
    workers = live_workers(db) if members else []
    return [id_of(member) for member in members] if workers and not _have_sam2(workers) else []


def fail_stranded(db: Database, id: str) -> None:
    def change(txn: Transaction) -> None:
        job = txn.get(JobRecord, id)
        if job and not job.ended and job.run.ready.get("sam2"):
            machine.fail(txn, job, _STRANDED)

    db.transact(change)


def _have_sam2(workers: list[Presence]) -> bool:
    return any("sam2" in worker.trackers for worker in workers)
