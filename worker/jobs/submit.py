"""Adding jobs to the queue."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic_core import to_json

from segcore.client.models.jobs import MAX_OBJECTS, IncludedJob, JobProgress
from segcore.client.models.objects import DraftPrompts
from segcore.errors import SegcoreError
from segcore.params import Params
from segcore.results.exports.spec import ExportSpec
from segcore.video.metadata import VideoInfo
from worker.backend import Backend
from worker.errors import Conflict, QueueFull
from worker.jobs import machine, objects
from worker.jobs.queue import first_lane
from worker.jobs.records import (
    Idempotency,
    JobRecord,
    Note,
    ObjectRecord,
    Queue,
    VideoRecord,
    job_index,
    owned,
)
from worker.jobs.results import finished_segmentation
from worker.stores.database import Database, Transaction, now
from worker.transfers import sources

_IDEMPOTENCY_TIME = timedelta(days=1)
_SHOWN_FIELD_BYTES = 1024
_PROMPT_BYTES = 40 * 2**20  # They are kept in the job store, and listed all at once.


@dataclass(frozen=True)
class Order:
    """What a caller says about a job of any kind."""

    tenant: str
    priority: int = 0
    metadata: dict[str, Any] | None = None
    webhook_url: str | None = None
    expires_at: datetime | None = None
    destination: str | None = None
    idempotency_key: str | None = None
    fingerprint: str = ""
    """Of the whole request, to tell a retry from another request with the same key."""

    @property
    def idempotency_id(self) -> str:
        return hashlib.sha256(f"{self.tenant} {self.idempotency_key}".encode()).hexdigest()


class Export(NamedTuple):
    spec: ExportSpec
    queue: Queue = "engine"


class Marking(NamedTuple):
    prompts: DraftPrompts
    queue: Queue | None = "engine"
    """None saves the prompts without tracking."""


@dataclass(frozen=True)
class Segmentation:
    """What to segment, and what to do once that is done."""

    video: VideoRecord
    params: Params
    given_params: dict[str, Any] = field(default_factory=dict)
    source_url: str | None = None
    """The video is still to be fetched from there."""
    from_job: str | None = None
    regrouping: dict[str, Any] | None = None
    """With `from_job`: the fields of that workflow."""
    objects: Mapping[str, Marking] = field(default_factory=dict)
    exports: Sequence[Export] = ()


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
    """Refuse before the upload if there is no room, unless this may repeat an accepted request."""
    order = Order(tenant, idempotency_key=idempotency_key)
    if not (idempotency_key and backend.db.get(Idempotency, order.idempotency_id)):
        _check_room(backend, tenant)


def check_span(info: VideoInfo, params: Params) -> None:
    if params.start and info.duration and params.start >= info.duration:
        raise SegcoreError(
            "invalid_parameters",
            f"start ({params.start:g}) is past the video's end at {info.duration:g} seconds.",
        )


def submit_segmentation(backend: Backend, order: Order, wanted: Segmentation) -> JobRecord:
    """Queue a job, with those that it includes. A video posted with it becomes ready with it."""
    video = wanted.video

    def change(txn: Transaction) -> JobRecord:
        if earlier := replay(txn, order):
            return earlier
        if not wanted.source_url:
            owned(txn, VideoRecord, order.tenant, video.id)
        txn.put(video.model_copy(update={"used_at": now(), "unused": False}))
        base = _build_on(txn, order, wanted.from_job, False) if wanted.from_job else None
        job = _new_job(
            backend,
            txn,
            order,
            kind="segment",
            video_id=video.id,
            video_name=video.name,
            source_url=wanted.source_url and sources.shown(wanted.source_url),
            from_job=wanted.from_job,
            uses_objects=base is not None,
            params=wanted.params.model_dump(mode="json"),
            given_params=wanted.given_params,
            lane=first_lane(video.info, wanted.params, backend.settings.short_job_frames),
        )
        if wanted.source_url:
            txn.put(Note(id=f"source:{job.id}", text=wanted.source_url))
        _enqueue(txn, job, base, json.dumps(wanted.regrouping) if base else None)
        inherited = Order(order.tenant, order.priority)
        for record in _mark(backend, txn, inherited, job, wanted.objects):
            job.objects[record.name] = IncludedJob(id=record.job_id or "", status="queued")
        for export in wanted.exports:
            child = _add_export(backend, txn, inherited, job, export)
            if order.destination:
                child.destination = f"{order.destination.rstrip('/')}/exports/{child.id}/"
            job.exports.append(IncludedJob(id=child.id, status="queued"))
        return job

    return backend.db.transact(change)


def submit_export(backend: Backend, order: Order, parent_id: str, export: Export) -> JobRecord:
    def change(txn: Transaction) -> JobRecord:
        earlier = replay(txn, order)
        return earlier or _add_export(backend, txn, order, _build_on(txn, order, parent_id), export)

    return backend.db.transact(change)


def save_objects(
    backend: Backend, txn: Transaction, tenant: str, parent_id: str, markings: Mapping[str, Marking]
) -> list[ObjectRecord]:
    """Replace objects' prompts, and track those whose masks were made from other ones."""
    parent = _build_on(txn, Order(tenant), parent_id)
    return _mark(backend, txn, Order(tenant, parent.priority), parent, markings)


def _mark(
    backend: Backend,
    txn: Transaction,
    order: Order,
    parent: JobRecord,
    markings: Mapping[str, Marking],
) -> list[ObjectRecord]:
    records = []
    sizes = {other.name: other.prompts_bytes for other in objects.of_job(backend.db, parent.id)}
    for place, (name, (prompts, queue)) in enumerate(markings.items()):
        id, text = f"{parent.id}/{name}", prompts.model_dump_json()
        record = txn.get(ObjectRecord, id)
        sizes[name] = len(text)
        if len(sizes) > MAX_OBJECTS or sum(sizes.values()) > _PROMPT_BYTES:
            most = f"{MAX_OBJECTS} objects, with {_PROMPT_BYTES >> 20} MiB of prompts between them"
            raise Conflict("too_many_objects", f"A job can have {most}.")
        if record is None:
            made = now() + timedelta(milliseconds=place)
            names = {"id": id, "tenant": order.tenant, "parent_id": parent.id, "name": name}
            record = ObjectRecord(**names, prompts_digest="", created_at=made, updated_at=made)
        if record.prompts_digest != objects.digest(text):
            backend.disk.check()
            record.prompts_digest, record.updated_at = objects.digest(text), now()
            record.prompts_bytes = len(text)
            txn.put(Note(id=f"prompts:{id}", text=text))
        txn.put(record)
        records.append(record)
        under_way = parent.tracking.get(name)
        if queue is None or (under_way and record.job_digest == record.prompts_digest):
            continue
        if record.masks_digest != record.prompts_digest:
            job = _child(backend, txn, order, parent, kind="object", object_name=name, queue=queue)
            record.job_id = parent.tracking[name] = job.id
            record.job_digest = record.prompts_digest
            spec = {
                "name": name,
                "prompts": dict(prompts),
                "created": record.created_at.timestamp(),
            }
            _enqueue(txn, job, parent, to_json(spec).decode())
        machine.cancel_if_unfinished(txn, under_way)
    return records


def _add_export(
    backend: Backend, txn: Transaction, order: Order, parent: JobRecord, export: Export
) -> JobRecord:
    spec = export.spec
    fields = spec.model_dump(mode="json", by_alias=True).items()
    job = _child(
        backend,
        txn,
        order,
        parent,
        kind="export",
        export_kind=spec.kind,
        export={name: value for name, value in fields if len(to_json(value)) <= _SHOWN_FIELD_BYTES},
        uses_objects=spec.uses_objects,
        queue=export.queue,
    )
    _enqueue(txn, job, parent, spec.model_dump_json(by_alias=True))
    return job


def _build_on(txn: Transaction, order: Order, id: str, needs_labels: bool = True) -> JobRecord:
    base = finished_segmentation(txn, order.tenant, id, needs_labels)
    base.exports_added += 1
    txn.put(base)
    return base


def _child(
    backend: Backend, txn: Transaction, order: Order, parent: JobRecord, **facts: Any
) -> JobRecord:
    """It starts in the short lane. Its first step shows whether it belongs there."""
    shared = ("video_id", "video_name", "params", "given_params")
    facts |= {name: getattr(parent, name) for name in shared}
    return _new_job(backend, txn, order, parent_id=parent.id, lane="short", **facts)


def _check_room(backend: Backend, tenant: str) -> None:
    backend.disk.check()
    limit = backend.settings.max_queued_jobs
    if backend.db.store.count(job_index(tenant, None, "queued")) >= limit:
        raise QueueFull("queue_full", f"You already have {limit} queued jobs, which is the limit.")


def _new_job(backend: Backend, txn: Transaction, order: Order, **facts: Any) -> JobRecord:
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
        destination=order.destination,
        created_at=now(),
        expires_at=order.expires_at,
        **facts,
    )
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


def _enqueue(txn: Transaction, job: JobRecord, base: JobRecord | None, spec: str | None) -> None:
    if spec:
        txn.put(Note(id=f"spec:{job.id}", text=spec))
    if base and machine.must_wait(job, base):
        job.blocked = True
        txn.put(job)
    else:
        machine.start(txn, job)
