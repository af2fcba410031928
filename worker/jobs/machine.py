"""Every change of a job's status.

    queued ──▶ running ──▶ succeeded | failed        cancelled, from queued or running

A job that builds on a segmentation stays queued, and blocked, until that is ready for it.
"""

from functools import partial
from typing import ClassVar

from pydantic import BaseModel, Field

from segcore.client.models.base import JobError
from segcore.client.models.jobs import Artefact, Status
from worker.jobs import objects, steps, totals
from worker.jobs.records import JobRecord, Note, ObjectCopy, VideoRecord, has_ended, owned
from worker.jobs.tombstones import bury
from worker.stores.database import Database, Record, Transaction, id_of, now

_NOTES = ("preview", "spec", "source")


class Stored(BaseModel):
    """What a job's last step has put in place."""

    token: str
    artefacts: list[Artefact] = Field([])
    objects: list[ObjectCopy] = Field([])
    warnings: list[str] = Field([])
    frames: int = 0
    bytes: int = 0


class _Checkpoint(Record):
    """Version 1 kept one for each unfinished job."""

    table: ClassVar[str] = "checkpoint"


def save(txn: Transaction, job: JobRecord) -> None:
    job.format_version = 2
    job.revision += 1
    if not job.ended:
        job.progress = steps.progress(job)
    txn.put(job)


def start(txn: Transaction, job: JobRecord) -> None:
    """Release a job's first step. Any steps that it had are forgotten."""
    video = txn.get(VideoRecord, job.video_id) if job.source_url else None
    job.blocked = False
    steps.start_afresh(txn, job, "fetch" if video and not video.bytes else "begin")
    save(txn, job)


def must_wait(job: JobRecord, base: JobRecord) -> bool:
    return base.status != "succeeded" or (job.uses_objects and bool(base.tracking))


def upgrade_unfinished(db: Database) -> None:
    """Jobs that version 1 left queued or running start afresh, in their old place."""

    def change(id: str, txn: Transaction) -> None:
        job = txn.get(JobRecord, id)
        if job and job.format_version == 1 and not job.ended:
            job.spent_tokens += (job.token,) if job.token else ()
            job.status, job.token = "queued", None
            txn.delete(_Checkpoint, job.id)
            start(txn, job)

    for member in (*db.store.scan("leases"), *db.store.scan("queue:any")):
        db.transact(partial(change, id_of(member)))


def as_succeeded(job: JobRecord, stored: Stored) -> JobRecord:
    """The record as it will be once these files are stored."""
    frames = {"frames_done": stored.frames, "frames_total": stored.frames}
    progress = {"phase": "done", "fraction": 1, "eta_seconds": 0, **frames}
    usage = {"frames": stored.frames, "stored_bytes": stored.bytes}
    return job.model_copy(
        update={
            "status": "succeeded",
            "token": stored.token,
            "artefacts": stored.artefacts,
            "warnings": job.warnings + stored.warnings,
            "usage": job.usage.model_copy(update=usage),
            "progress": job.progress.model_copy(update=progress),
            "finished_at": now(),
        }
    )


def succeed(txn: Transaction, job: JobRecord, stored: Stored) -> None:
    job = as_succeeded(job, stored)
    txn.put(job)
    # Only now: an attempt that a stale job store thinks dead may have stored a good result.
    for token in set(job.spent_tokens) - {stored.token}:
        bury(txn, job.results_prefix(token))
        bury(txn, job.objects_prefix(token))
    owner = owned(txn, JobRecord, job.tenant, job.parent_id or job.id)
    for copy in stored.objects:
        objects.attach(txn, owner, copy, job.id)
    end(txn, job, "succeeded")


def fail(txn: Transaction, job: JobRecord, error: JobError) -> None:
    job.error = error
    end(txn, job, "failed")


def cancel(db: Database, tenant: str, id: str) -> JobRecord:
    """End a job now, with those that were submitted with it. What has ended stays as it is."""

    def change(txn: Transaction) -> JobRecord:
        job = owned(txn, JobRecord, tenant, id)
        cancel_if_unfinished(txn, job.id)
        for included in job.included:
            cancel_if_unfinished(txn, included.id)
        return owned(txn, JobRecord, tenant, id)

    return db.transact(change)


def cancel_if_unfinished(txn: Transaction, id: str | None) -> None:
    job = txn.get(JobRecord, id) if id else None
    if job and not job.ended:
        end(txn, job, "cancelled")


def end(txn: Transaction, job: JobRecord, status: Status) -> None:
    job.status, job.finished_at = status, now()
    save(txn, job)
    if status != "succeeded":
        job.progress.eta_seconds = None
        release_video(txn, job)
    if job.attempt:
        # A cancelled job's worker may have stored results, and died before it could remove them.
        bury(txn, job.prefix if status == "cancelled" else job.work_prefix)
        for token in job.spent_tokens if (status, job.kind) == ("cancelled", "object") else ():
            bury(txn, job.objects_prefix(token))
    drop_work(txn, job)
    totals.count_job(txn, job)
    _schedule_webhook(job)
    release_blocked(txn, job)
    tell_parent(txn, job)


def tell_parent(txn: Transaction, job: JobRecord) -> None:
    """Bring a segmentation up to date with the status of one of its exports or objects."""
    parent = txn.get(JobRecord, job.parent_id) if job.parent_id else None
    if parent is None:
        return
    for included in parent.included:
        if included.id == job.id:
            included.status, included.error = job.status, job.error
            included.artefacts = job.artefacts
            _schedule_webhook(parent)
            txn.put(parent)
    if job.ended and parent.tracking.get(job.object_name or "") == job.id:
        del parent.tracking[job.object_name or ""]
        txn.put(parent)
        if parent.status == "succeeded":
            release_blocked(txn, parent)


def release_blocked(txn: Transaction, base: JobRecord) -> None:
    """Start the jobs that no longer have to wait for an ended one, or cancel them if it failed."""
    for member in txn.store.scan(f"blocked:{base.id}"):
        job = txn.get(JobRecord, id_of(member))
        if job is None or job.ended or not job.blocked:
            continue
        if base.status != "succeeded":
            end(txn, job, "cancelled")
        elif not must_wait(job, base):
            start(txn, job)


def drop_work(txn: Transaction, job: JobRecord) -> None:
    """Delete the records that only an unfinished job needs."""
    steps.discard(txn, job)
    for note in _NOTES:
        txn.delete(Note, f"{note}:{job.id}")


def release_video(txn: Transaction, job: JobRecord) -> VideoRecord | None:
    """Note that a segmentation no longer needs its video. One that was never accepted goes."""
    video = txn.get(VideoRecord, job.video_id) if job.kind == "segment" else None
    if video:
        video.used_at, video.held = now(), False
        if video.status != "ready":
            video.expires_at = now()
        txn.put(video)
    return video


def _schedule_webhook(job: JobRecord) -> None:
    over = job.ended and all(map(has_ended, job.included))
    if over and job.webhook_url and not job.webhook_status:
        job.webhook_status, job.webhook_due = "pending", now()
