"""Getting videos into storage, whole or in parts.

A video's record is written first, as `uploading`. Whatever happens next, the sweeper knows of the
files and removes them if the record never becomes `ready`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from segcore.client.models.base import JobError
from segcore.errors import SegcoreError, VideoError
from segcore.video.metadata import VideoInfo
from worker.backend import Backend
from worker.errors import Conflict, NotFound, TooLarge, Unavailable
from worker.jobs.deletion import delete_video
from worker.jobs.records import COPY_NAME, RecordCopy, VideoRecord, owned
from worker.jobs.tombstones import bury, purge
from worker.stores.database import Transaction, now

_MIN_PART_BYTES = 16 * 2**20
_MAX_PARTS = 1000


def new_video(
    tenant: str, name: str, size: int, expires_at: datetime | None, keep: bool = True
) -> VideoRecord:
    return VideoRecord(
        id=uuid4().hex,
        tenant=tenant,
        name=name,
        status="uploading",
        bytes=size,
        created_at=now(),
        used_at=now(),
        expires_at=expires_at,
        posted=not keep,
        unused=not keep,
    )


@contextmanager
def stored(
    backend: Backend, video: VideoRecord, path: Path, info: VideoInfo
) -> Iterator[VideoRecord]:
    """Store a checked file and yield its ready record. Undone unless the block writes that."""

    def undo(txn: Transaction) -> list[str]:
        current = txn.get(VideoRecord, video.id)
        return delete_video(txn, current) if current and current.status == "uploading" else []

    backend.db.transact(lambda txn: txn.put(video))
    try:
        ready = video.model_copy(update={"status": "ready", "info": info})
        backend.objects.put(video.key, path)
        _store_copy(backend, ready)
        yield ready
    finally:
        with suppress(Unavailable):
            purge(backend, backend.db.transact(undo))


def begin_upload(backend: Backend, video: VideoRecord) -> None:
    limit = backend.settings.max_upload_bytes
    if video.bytes > limit:
        raise TooLarge("too_large", f"The video has {video.bytes} bytes; the limit is {limit}.")
    if backend.settings.s3_bucket is None:
        backend.disk.check(2 * video.bytes)  # The parts, and the file that they are joined into.
    backend.db.transact(lambda txn: txn.put(video))
    video.upload_id = backend.objects.begin_upload(video.key)
    _store_copy(backend, video)
    backend.db.transact(lambda txn: txn.put(video))


def planned_parts(video: VideoRecord) -> dict[int, range]:
    """The bytes that each part of an unfinished upload must hold, by part number."""
    if video.status != "uploading" or not video.upload_id:
        raise Conflict("upload_finished", f"The upload is over: the video is {video.status}.")
    step = max(_MIN_PART_BYTES, -(-video.bytes // _MAX_PARTS))
    starts = range(0, video.bytes, step)
    return {n: range(start, min(start + step, video.bytes)) for n, start in enumerate(starts, 1)}


def missing_parts(backend: Backend, video: VideoRecord) -> dict[int, range]:
    plan = planned_parts(video)
    try:
        arrived = backend.objects.part_sizes(video.key, video.upload_id or "")
    except NotFound:  # Joined by a request that did not live to write the record.
        return {}
    return {number: span for number, span in plan.items() if arrived.get(number) != len(span)}


def complete_upload(
    backend: Backend, video: VideoRecord, probe: Callable[[str], VideoInfo]
) -> VideoRecord:
    """Join the parts and check the video. Safe to repeat."""
    if video.status == "uploading":
        if absent := list(missing_parts(backend, video)):
            raise Conflict(
                "parts_missing",
                f"{len(absent)} parts are missing or of the wrong size, the first {absent[0]}.",
            )
        with suppress(NotFound):
            backend.objects.finish_upload(video.key, video.upload_id or "")
        video = _check(backend, video, probe)
    if video.error:
        raise SegcoreError(video.error.code, video.error.message)
    return video


def _check(backend: Backend, video: VideoRecord, probe: Callable[[str], VideoInfo]) -> VideoRecord:
    try:
        checked = video.model_copy(update={"status": "ready", "info": probe(video.key)})
        _store_copy(backend, checked)
    except VideoError as error:
        backend.objects.ping()  # A read that failed in an outage is no reason to reject.
        cause = JobError(code=error.code, message=error.message, retryable=False)
        checked = video.model_copy(update={"status": "rejected", "error": cause})

    def change(txn: Transaction) -> VideoRecord:
        current = owned(txn, VideoRecord, video.tenant, video.id)
        if current.status != "uploading":
            return current
        if checked.error:
            bury(txn, video.prefix)
        txn.put(checked)
        return checked

    settled = backend.db.transact(change)
    purge(backend, [video.prefix] if settled.error else [])
    return settled


def _store_copy(backend: Backend, video: VideoRecord) -> None:
    backend.put_json(video.prefix + COPY_NAME, RecordCopy(video=video))
