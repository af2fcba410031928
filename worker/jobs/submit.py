"""Adding jobs to the queue."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from segcore.client.models import JobProgress
from segcore.errors import SegcoreError
from segcore.params import Params
from worker.backend import Backend
from worker.errors import Conflict, QueueFull
from worker.jobs.queue import estimated_frames
from worker.jobs.records import Idempotency, JobRecord, Note, VideoRecord, job_index, owned
from worker.stores.database import Database, Transaction, now

_IDEMPOTENCY_TIME = timedelta(days=1)


@dataclass(frozen=True)
class Order:
    """What a caller says about a job of either kind."""

    tenant: str
    priority: int = 0
    metadata: dict[str, Any] | None = None
    webhook_url: str | None = None
    expires_at: datetime | None = None
    idempotency_key: str | None = None
    fingerprint: str = ""
    """Of the whole request, to tell a retry from another request with the same key."""

    @property
    def idempotency_id(self) -> str:
        return hashlib.sha256(f"{self.tenant} {self.idempotency_key}".encode()).hexdigest()


def replay(source: Database | Transaction, order: Order) -> JobRecord | None:
    """The job that an earlier request with this order's idempotency key made."""
    earlier = source.get(Idempotency, order.idempotency_id) if order.idempotency_key else None
    if earlier is None or earlier.due < now():
        return None
    if earlier.fingerprint != order.fingerprint:
        raise SegcoreError(
            "idempotency_key_reused", "This Idempotency-Key was used for a different request."
        )
    if job := source.get(JobRecord, earlier.job_id):
        return job
    raise Conflict("job_deleted", "The job that this Idempotency-Key created has been deleted.")


def check_admission(backend: Backend, tenant: str, idempotency_key: str | None) -> None:
    """Refuse before the upload if the queue is full, unless this may repeat an accepted request."""
    order = Order(tenant, idempotency_key=idempotency_key)
    if not (idempotency_key and backend.db.get(Idempotency, order.idempotency_id)):
        _check_room(backend, tenant)


def submit_segmentation(
    backend: Backend, order: Order, video: VideoRecord, params: Params
) -> JobRecord:
    """Queue a job on a ready video. A video that was posted with it becomes ready with it."""
    assert video.info
    short = estimated_frames(video.info, params) <= backend.settings.short_job_frames

    def change(txn: Transaction) -> JobRecord:
        if earlier := replay(txn, order):
            return earlier
        owned(txn, VideoRecord, order.tenant, video.id)
        txn.put(video.model_copy(update={"used_at": now()}))
        return _enqueue(
            backend,
            txn,
            order,
            kind="segment",
            video_id=video.id,
            video_name=video.name,
            params=params.model_dump(mode="json"),
            lane="short" if short else "long",
        )

    return backend.db.transact(change)


def submit_export(
    backend: Backend, order: Order, parent_id: str, kind: str, spec: str
) -> JobRecord:
    """Queue an export, given as JSON, of a finished segmentation."""

    def change(txn: Transaction) -> JobRecord:
        if earlier := replay(txn, order):
            return earlier
        parent = finished_segmentation(txn, order.tenant, parent_id)
        parent.exports_added += 1
        txn.put(parent)
        job = _enqueue(
            backend,
            txn,
            order,
            kind="export",
            export_kind=kind,
            parent_id=parent.id,
            video_id=parent.video_id,
            video_name=parent.video_name,
            params=parent.params,
            lane="short",
        )
        txn.put(Note(id=f"spec:{job.id}", text=spec))
        return job

    return backend.db.transact(change)


def finished_segmentation(
    source: Database | Transaction, tenant: str, id: str, needs_labels: bool = True
) -> JobRecord:
    """A job that has a result, and by default one from which frames and exports can be derived."""
    job = owned(source, JobRecord, tenant, id)
    if job.kind != "segment":
        raise Conflict("not_a_segmentation", f"This job is an export. Use {job.parent_id}.")
    if job.status != "succeeded":
        raise Conflict("no_result", f"The job has no result: its status is {job.status}.")
    if needs_labels and "labels" not in job.params["outputs"]:
        raise Conflict(
            "no_labels", "The job's `outputs` left out `labels`, which frames and exports need."
        )
    return job


def _check_room(backend: Backend, tenant: str) -> None:
    limit = backend.settings.max_queued_jobs
    if backend.db.store.count(job_index(tenant, None, "queued")) >= limit:
        raise QueueFull("queue_full", f"You already have {limit} queued jobs, which is the limit.")


def _enqueue(backend: Backend, txn: Transaction, order: Order, **facts: Any) -> JobRecord:
    # A tenant's submissions all write this note, so two at once cannot both take the last place.
    latest = f"latest:{order.tenant}"
    txn.get(Note, latest)
    _check_room(backend, order.tenant)
    job = JobRecord(
        id=uuid4().hex,
        tenant=order.tenant,
        status="queued",
        progress=JobProgress(
            phase="waiting", frames_done=0, frames_total=None, fraction=0, eta_seconds=None
        ),
        artefacts=[],
        priority=order.priority,
        metadata=order.metadata or {},
        webhook_url=order.webhook_url,
        created_at=now(),
        expires_at=order.expires_at,
        **facts,
    )
    txn.put(job)
    txn.put(Note(id=latest, text=job.id))
    if order.idempotency_key:
        txn.put(
            Idempotency(
                id=order.idempotency_id,
                fingerprint=order.fingerprint,
                job_id=job.id,
                due=now() + _IDEMPOTENCY_TIME,
            )
        )
    return job
