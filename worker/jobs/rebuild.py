"""Restoring records from the copies that lie beside results and videos."""

import logging
from collections import Counter
from functools import partial

from pydantic import ValidationError

from worker.backend import Backend
from worker.errors import NotFound
from worker.jobs.records import COPY_NAME, JobRecord, RecordCopy, Tombstone, VideoRecord
from worker.stores.database import Transaction

logger = logging.getLogger(__name__)


def rebuild(backend: Backend) -> Counter[str]:
    """Restore what the job store lacks, and count it by table. Deletes nothing; safe to repeat."""
    restored: Counter[str] = Counter()
    for prefix in ("videos/", "jobs/"):
        for key in backend.objects.keys(prefix):
            if key.endswith(f"/{COPY_NAME}") and (copy := _read(backend, key)):
                restored.update(backend.db.transact(partial(_restore, copy)))
    return restored


def _read(backend: Backend, key: str) -> RecordCopy | None:
    try:
        with backend.objects.open(key) as file:
            return RecordCopy.model_validate_json(file.read())
    except (NotFound, ValidationError):
        logger.warning("Skipped %s, which is damaged or has just been deleted.", key)
        return None


def _restore(copy: RecordCopy, txn: Transaction) -> list[str]:
    job, video = copy.job, copy.video
    prefixes = [job.prefix, job.results_prefix()] if job else [video.prefix]
    if any(txn.get(Tombstone, prefix) for prefix in prefixes):
        return []
    missing: list[JobRecord | VideoRecord] = []
    known_video = txn.get(VideoRecord, video.id)
    if known_video is None or known_video.status == "uploading":
        missing.append(video)
    if job:
        known = txn.get(JobRecord, job.id)
        if known is None or not known.ended:  # A store from an old backup has it still running.
            missing.append(job)
    for record in missing:
        txn.put(record)
    return [record.table for record in missing]
