"""The records of a segmentation's objects, and how callers see them."""

import hashlib
from datetime import timedelta

from segcore.client.models.jobs import Job
from segcore.client.models.objects import DraftPrompts, TrackedObject
from worker.errors import NotFound
from worker.jobs.records import JobRecord, Note, ObjectCopy, ObjectRecord, has_ended, read_note
from worker.jobs.tombstones import bury
from worker.stores.database import Database, Transaction

_READING_TIME = timedelta(minutes=1)
"""How long replaced masks stay, for a request that had just looked up where they are."""


def find(source: Database | Transaction, parent: JobRecord, name: str) -> ObjectRecord:
    if record := source.get(ObjectRecord, f"{parent.id}/{name}"):
        return record
    raise NotFound("object_not_found", f"The job has no object {name!r}.")


def of_job(db: Database, parent_id: str) -> list[ObjectRecord]:
    """Oldest first."""
    return db.load(ObjectRecord, db.store.scan(f"objects:{parent_id}"))


def prompts_of(db: Database, parent_id: str, name: str) -> DraftPrompts:
    return DraftPrompts.model_validate_json(read_note(db, f"prompts:{parent_id}/{name}") or "{}")


def digest(prompts: str) -> str:
    return hashlib.sha256(prompts.encode()).hexdigest()


def attach(txn: Transaction, parent: JobRecord, copy: ObjectCopy, job_id: str | None) -> None:
    """Give an object new masks. If it has no record, it gets the prompts that made them."""
    id = f"{parent.id}/{copy.name}"
    record = txn.get(ObjectRecord, id)
    if record is None:
        record = ObjectRecord(
            id=id,
            tenant=parent.tenant,
            parent_id=parent.id,
            name=copy.name,
            prompts_digest=digest(copy.prompts),
            prompts_bytes=len(copy.prompts),
            created_at=copy.created_at,
            updated_at=copy.tracked_at,
        )
        txn.put(Note(id=f"prompts:{id}", text=copy.prompts))
    if record.masks:
        bury(txn, record.masks.prefix, _READING_TIME)
    record.prefixes = [*record.prefixes[-8:], copy.masks.prefix]
    own = job_id and job_id == record.job_id
    record.masks_digest = record.job_digest if own else digest(copy.prompts)
    parent.object_revision += 1
    parent.object_files[copy.name] = copy.masks.key
    record.masks, record.revision = copy.masks, parent.object_revision
    txn.put(record)
    txn.put(parent)


def forget(txn: Transaction, id: str) -> None:
    txn.delete(ObjectRecord, id)
    txn.delete(Note, f"prompts:{id}")


def view(db: Database, record: ObjectRecord, job: Job | None) -> TrackedObject:
    masks = record.masks
    tracked = TrackedObject(
        name=record.name,
        prompts=prompts_of(db, record.parent_id, record.name),
        state="untracked",
        job=job,
        revision=record.revision,
        tracker=masks and masks.tracker,
        frames=masks.frames if masks else [],
        file=masks and masks.file,
        created_at=record.created_at,
        updated_at=record.updated_at,
    )
    if job and not has_ended(job):
        tracked.state = "tracking"
    elif record.masks_digest == record.prompts_digest:
        tracked.state = "tracked"
    elif job and job.status == "failed" and record.job_digest == record.prompts_digest:
        tracked.state = "failed"
    return tracked
