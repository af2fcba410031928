"""Deleting jobs, objects and videos: the records at once, and then their files."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from worker.backend import Backend
from worker.errors import Conflict, NotFound
from worker.jobs import machine, objects
from worker.jobs.records import Deletion, JobRecord, VideoRecord, owned
from worker.jobs.tombstones import bury
from worker.stores.database import Transaction, id_of, now

_REMEMBERED = timedelta(days=7)


def delete_owned(
    backend: Backend, kind: type[JobRecord | VideoRecord], tenant: str, id: str
) -> None:
    """Delete a job or a video for its caller. It returns only when the files are gone."""

    def change(txn: Transaction) -> list[str]:
        record = owned(txn, kind, tenant, id)
        if isinstance(record, JobRecord):
            return delete_job(txn, record)
        assert isinstance(record, VideoRecord)
        return delete_video(txn, record)

    _delete_now(backend, f"{tenant}/{kind.table}/{id}", change)


def delete_object(backend: Backend, tenant: str, parent_id: str, name: str) -> None:
    def change(txn: Transaction) -> list[str]:
        parent = owned(txn, JobRecord, tenant, parent_id)
        record = objects.find(txn, parent, name)
        objects.forget(txn, record.id)
        parent.object_files.pop(name, None)
        parent.object_revision += 1
        txn.put(parent)
        machine.cancel_if_unfinished(txn, record.job_id)
        return [bury(txn, prefix) for prefix in record.prefixes]

    _delete_now(backend, f"{tenant}/object/{parent_id}/{name}", change)


def _delete_now(backend: Backend, id: str, delete: Callable[[Transaction], list[str]]) -> None:
    """If the files cannot be removed, a repeated request tries again, and does not get a 404."""

    def change(txn: Transaction) -> list[str]:
        earlier = txn.get(Deletion, id)
        try:
            prefixes = delete(txn) + (earlier.prefixes if earlier else [])
        except NotFound:
            if earlier is None:
                raise
            return earlier.prefixes
        txn.put(Deletion(id=id, prefixes=prefixes, due=now() + _REMEMBERED))
        return prefixes

    for prefix in backend.db.transact(change):
        backend.objects.delete_all(prefix)
    backend.db.transact(lambda txn: txn.delete(Deletion, id))


def delete_job(txn: Transaction, job: JobRecord) -> list[str]:
    """Delete a job, its exports and objects, and a video that came with it. Returns prefixes."""
    children = [*_jobs_in(txn, f"jobs-of:{job.id}"), *_jobs_in(txn, f"tracking-of:{job.id}")]
    prefixes = []
    for doomed in (job, *children):
        txn.delete(JobRecord, doomed.id)
        machine.drop_work(txn, doomed)
        if doomed.attempt or doomed is job:
            prefixes.append(bury(txn, doomed.prefix))
    for member in txn.store.scan(f"objects:{job.id}"):
        objects.forget(txn, id_of(member))
    if not job.ended:
        machine.tell_parent(txn, job.model_copy(update={"status": "cancelled"}))
    machine.release_blocked(txn, job.model_copy(update={"status": "cancelled"}))
    video = machine.release_video(txn, job)
    if video and video.posted:
        users = txn.store.scan(f"jobs-of:{video.id}", limit=2)
        if {id_of(member) for member in users} <= {job.id}:
            prefixes += delete_video(txn, video)
    return prefixes


def delete_video(txn: Transaction, video: VideoRecord) -> list[str]:
    """Delete a video that no job needs, be it to run or to export from. Returns prefixes."""
    for job in _jobs_in(txn, f"jobs-of:{video.id}"):
        if job.status not in ("failed", "cancelled"):
            raise Conflict("video_in_use", f"Job {job.id} needs this video. Delete it first.")
    txn.delete(VideoRecord, video.id)
    return [bury(txn, video.prefix)]


def _jobs_in(txn: Transaction, index: str) -> Iterator[JobRecord]:
    """Each is read only when it is reached."""
    return filter(None, (txn.get(JobRecord, id_of(member)) for member in txn.store.scan(index)))
