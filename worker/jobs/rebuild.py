"""Restoring records from the copies beside videos, results, objects and unfinished work."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from segcore.client.models.base import JobError
from worker.backend import Backend
from worker.errors import NotFound
from worker.jobs import machine, objects
from worker.jobs.records import (
    COPY_NAME,
    JobRecord,
    ObjectCopy,
    ObjectRecord,
    RecordCopy,
    Tombstone,
    VideoRecord,
    has_ended,
)
from worker.jobs.tombstones import bury
from worker.stores.database import Transaction, now

logger = logging.getLogger(__name__)

_C = TypeVar("_C", bound=BaseModel)
_LOST = JobError(
    code="lost", message="The job store was lost before this job had ended.", retryable=True
)


def rebuild(backend: Backend) -> Counter[str]:
    """Restore what the job store lacks, and count it by table. Safe to repeat.

    A job that was running comes back as failed, which also has its work deleted.
    """
    db, restored = backend.db, Counter[str]()
    videos = [key for key in backend.objects.keys("videos/") if key.endswith(f"/{COPY_NAME}")]
    by_folder: dict[str, list[str]] = {"results": [], "objects": [], "work": []}
    with_work = set()
    for key in backend.objects.keys("jobs/"):
        if key.split("/")[2:3] == ["work"]:
            with_work.add(key.split("/")[1])
        if key.endswith(f"/{COPY_NAME}"):
            by_folder.get(key.split("/")[2], by_folder["results"]).append(key)
    parents = []
    for _, copy in _read(backend, RecordCopy, [*by_folder["results"], *videos, *by_folder["work"]]):
        restored.update(db.transact(partial(_restore, copy)))
        parents += [copy.job.id] if copy.job and copy.job.included else []
    for id in parents:
        db.transact(partial(_settle_included, id))
    for id in with_work:
        db.transact(partial(_bury_spent_work, id))
    newest_first = sorted(
        _read(backend, ObjectCopy, by_folder["objects"]),
        key=lambda found: found[1].tracked_at,
        reverse=True,
    )
    for key, masks in newest_first:
        restored.update(db.transact(partial(_restore_object, key.split("/")[1], masks)))
    return restored


def _read(backend: Backend, kind: type[_C], keys: list[str]) -> Iterator[tuple[str, _C]]:
    for key in keys:
        try:
            yield key, kind.model_validate_json(backend.objects.read(key))
        except (NotFound, ValidationError):
            logger.warning("Skipped %s, which is damaged or has just been deleted.", key)


def _restore(copy: RecordCopy, txn: Transaction) -> list[str]:
    job, video = copy.job, copy.video
    prefixes = [job.prefix, job.results_prefix()] if job else [video.prefix]
    if any(txn.get(Tombstone, prefix) for prefix in prefixes):
        return []
    tables = []
    known_video = txn.get(VideoRecord, video.id)
    if known_video is None or (known_video.status, video.status) == ("uploading", "ready"):
        # A video that is not to be kept gets a day from now, in which a job can claim it.
        txn.put(video.model_copy(update={"used_at": now()}) if video.unused else video)
        tables.append(video.table)
    known = job and txn.get(JobRecord, job.id)
    if job and job.ended and not (known and known.ended):  # An old backup has it still running.
        if known:
            machine.drop_work(txn, known)
        txn.put(job.model_copy(update={"tracking": {}}))
        tables.append(job.table)
    elif job and not job.ended and known is None:
        machine.fail(txn, job.model_copy(update={"tracking": {}}), _LOST)
    return tables


def _bury_spent_work(id: str, txn: Transaction) -> None:
    """A job that had just ended lost its work's tombstone with the job store."""
    job = txn.get(JobRecord, id)
    if job and job.ended:
        bury(txn, job.work_prefix)


def _settle_included(id: str, txn: Transaction) -> None:
    parent = txn.get(JobRecord, id)
    for included in parent.included if parent else ():
        if parent and not has_ended(included):
            job = txn.get(JobRecord, included.id)
            included.status, included.error = (job.status, job.error) if job else ("failed", _LOST)
            included.artefacts = job.artefacts if job else []
            txn.put(parent)


def _restore_object(parent_id: str, copy: ObjectCopy, txn: Transaction) -> list[str]:
    parent = txn.get(JobRecord, parent_id)
    known = txn.get(ObjectRecord, f"{parent_id}/{copy.name}")
    attempt = copy.masks.prefix.removesuffix(f"{copy.name}/")
    buried = any(txn.get(Tombstone, prefix) for prefix in (copy.masks.prefix, attempt))
    if parent is None or buried or (known and known.masks):
        return []
    objects.attach(txn, parent, copy, None)
    if included := parent.objects.get(copy.name):
        included.status, included.error = "succeeded", None
    return [ObjectRecord.table]
