"""Deleting jobs and videos.

Files are removed only under a prefix that a tombstone names. A token cannot stop a worker from
writing to the object store, so a tombstone stays until the prefix has long been found empty.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta

from worker.backend import Backend
from worker.errors import Conflict, Unavailable
from worker.jobs.records import Checkpoint, JobRecord, Note, Tombstone, VideoRecord
from worker.stores.database import Transaction, id_of, now

_TOMBSTONE_TIME = timedelta(hours=1)


def delete_now(backend: Backend, change: Callable[[Transaction], Iterable[str]]) -> None:
    """Commit a transaction that buries prefixes, then remove their files."""
    purge(backend, backend.db.transact(change))


def purge(backend: Backend, prefixes: Iterable[str]) -> None:
    with suppress(Unavailable):  # The sweeper will come back for them.
        for prefix in prefixes:
            backend.objects.delete_all(prefix)


def bury(txn: Transaction, prefix: str) -> str:
    txn.put(Tombstone(id=prefix, created_at=now(), due=now()))
    return prefix


def revisit(backend: Backend, prefix: str) -> None:
    """Empty a tombstone's prefix, and look again after twice as long."""
    found = backend.objects.delete_all(prefix)

    def change(txn: Transaction) -> None:
        if tombstone := txn.get(Tombstone, prefix):
            age = now() - tombstone.created_at
            if age > _TOMBSTONE_TIME and not found:
                txn.delete(Tombstone, prefix)
            else:
                tombstone.due = now() + max(age, timedelta(seconds=backend.settings.lease_seconds))
                txn.put(tombstone)

    backend.db.transact(change)


def drop_work(txn: Transaction, job: JobRecord) -> None:
    """Delete the records that only an unfinished job needs."""
    txn.delete(Checkpoint, job.id)
    txn.delete(Note, f"preview:{job.id}")
    txn.delete(Note, f"spec:{job.id}")


def delete_job(txn: Transaction, job: JobRecord) -> list[str]:
    """Delete a job, its exports, and the video that was posted with it. Returns prefixes."""
    prefixes = []
    for doomed in (job, *_jobs_of(txn, job.id)):
        txn.delete(JobRecord, doomed.id)
        drop_work(txn, doomed)
        prefixes.append(bury(txn, doomed.prefix))
    video = release_video(txn, job)
    if video and video.posted and not _jobs_of(txn, video.id):
        prefixes += delete_video(txn, video)
    return prefixes


def release_video(txn: Transaction, job: JobRecord) -> VideoRecord | None:
    """Note that a segmentation no longer needs its video."""
    video = txn.get(VideoRecord, job.video_id) if job.kind == "segment" else None
    if video:
        video.used_at, video.held = now(), False
        txn.put(video)
    return video


def delete_video(txn: Transaction, video: VideoRecord) -> list[str]:
    """Delete a video that no job needs, be it to run or to export from. Returns prefixes."""
    for job in _jobs_of(txn, video.id):
        if job.status not in ("failed", "cancelled"):
            raise Conflict("video_in_use", f"Job {job.id} needs this video. Delete it first.")
    txn.delete(VideoRecord, video.id)
    return [bury(txn, video.prefix)]


def _jobs_of(txn: Transaction, id: str) -> list[JobRecord]:
    jobs = (txn.get(JobRecord, id_of(member)) for member in txn.store.scan(f"jobs-of:{id}"))
    return [job for job in jobs if job]
