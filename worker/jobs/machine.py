"""Every change of a job's status.

    queued ──claim──▶ running ──▶ succeeded | failed
      ▲──requeue─────────┘        cancelled, from queued or running

A claim gives the attempt a token, and every later write of that attempt checks it.
"""

import logging
import secrets
from collections.abc import Callable
from typing import TypeVar

from segcore.client.models import Artefact, JobError, Status
from worker.jobs import queue, totals
from worker.jobs.deletion import bury, drop_work, release_video
from worker.jobs.records import Checkpoint, JobRecord, Tombstone, owned
from worker.stores.database import Database, Transaction, id_of, now

logger = logging.getLogger(__name__)

MAX_CRASHES = 3

_T = TypeVar("_T")


class Revoked(Exception):
    """The attempt no longer holds its job: that was cancelled, deleted or given to another."""


def claim(db: Database, source: queue.Queue) -> JobRecord | None:
    """Start an attempt at the next job of a queue."""

    def change(txn: Transaction) -> JobRecord | None:
        job = queue.take_next(txn, source)
        if job:
            job.status = "running"
            job.attempt += 1
            job.token = f"{job.attempt}-{secrets.token_hex(8)}"
            job.started_at = job.started_at or now()
            save(txn, job)
        return job

    return db.transact(change)


def as_holder(db: Database, held: JobRecord, write: Callable[[Transaction, JobRecord], _T]) -> _T:
    """Run a transaction on the current record, if the attempt that claimed `held` still has it."""

    def change(txn: Transaction) -> _T:
        job = txn.get(JobRecord, held.id)
        if job is None or job.status != "running" or job.token != held.token:
            raise Revoked
        return write(txn, job)

    return db.transact(change)


def save(txn: Transaction, job: JobRecord) -> None:
    """Write a job. If it is running, that renews its lease."""
    job.revision += 1
    txn.put(job)


def record_checkpoint(txn: Transaction, job: JobRecord, checkpoint: Checkpoint) -> None:
    if txn.get(Checkpoint, job.id) != checkpoint:
        job.crashes = 0
        txn.put(checkpoint)
        save(txn, job)


def as_succeeded(job: JobRecord, artefacts: list[Artefact]) -> JobRecord:
    """The record as it will be once these files are stored."""
    progress = job.progress.model_copy(update={"phase": "done", "fraction": 1, "eta_seconds": 0})
    done = {"status": "succeeded", "artefacts": artefacts, "progress": progress}
    return job.model_copy(update=done | {"finished_at": now()})


def succeed(txn: Transaction, job: JobRecord, artefacts: list[Artefact]) -> None:
    if txn.get(Tombstone, job.results_prefix()):
        raise Revoked
    # Only now: an attempt that a stale job store thinks dead may have stored a good result.
    for token in job.spent_tokens:
        bury(txn, job.results_prefix(token))
    _end(txn, as_succeeded(job, artefacts), "succeeded")


def fail(txn: Transaction, job: JobRecord, error: JobError) -> None:
    job.error = error
    _end(txn, job, "failed")


def hand_back(txn: Transaction, job: JobRecord) -> None:
    """Queue a running job again, in its old place."""
    assert job.token
    job.spent_tokens += (job.token,)
    job.status, job.token = "queued", None
    job.progress.eta_seconds = None
    save(txn, job)


def crash(txn: Transaction, job: JobRecord, cause: str) -> None:
    """Try again, unless attempts keep dying without getting any further."""
    job.crashes += 1
    totals.count_crash(txn)
    if job.crashes < MAX_CRASHES:
        hand_back(txn, job)
    else:
        message = f"The job crashed {job.crashes} times in a row. The last time, {cause}."
        fail(txn, job, JobError(code="crashed", message=message, retryable=False))


def expire_lease(db: Database, member: str) -> None:
    """Take a job from its silent worker, unless it has been written since `member` was seen."""

    def change(txn: Transaction) -> bool:
        job = txn.get(JobRecord, id_of(member))
        if job is None or job.status != "running" or member != f"{job.revision} {job.id}":
            return False
        crash(txn, job, "its worker stopped answering")
        return True

    if db.transact(change):
        logger.warning("lease ran out", extra={"job_id": id_of(member)})


def abandon(db: Database, held: JobRecord) -> list[str]:
    """Mark for deletion whatever an attempt that did not succeed has stored. Returns prefixes."""

    def change(txn: Transaction) -> list[str]:
        job = txn.get(JobRecord, held.id)
        if job and job.status == "succeeded" and job.token == held.token:
            return []  # It did succeed, and only the store's answer was lost.
        prefixes = [held.results_prefix()]
        if job is None or job.ended:
            prefixes.append(held.work_prefix)
        return [bury(txn, prefix) for prefix in prefixes]

    return db.transact(change)


def cancel(db: Database, tenant: str, id: str) -> JobRecord:
    """End a job now. One that has already ended stays as it is."""

    def change(txn: Transaction) -> JobRecord:
        job = owned(txn, JobRecord, tenant, id)
        if not job.ended:
            _end(txn, job, "cancelled")
        return job

    return db.transact(change)


def _end(txn: Transaction, job: JobRecord, status: Status) -> None:
    job.status, job.finished_at = status, now()
    if status != "succeeded":
        job.progress.eta_seconds = None
        release_video(txn, job)
    if job.webhook_url:
        job.webhook_status, job.webhook_due = "pending", job.finished_at
    if job.attempt:
        # A cancelled job's worker may have stored results, and died before it could remove them.
        bury(txn, job.prefix if status == "cancelled" else job.work_prefix)
    drop_work(txn, job)
    totals.count_job(txn, job)
    save(txn, job)
