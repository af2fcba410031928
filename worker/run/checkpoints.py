"""Carrying the engine's checkpoints to the object store and back."""

import logging
import shutil
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from segcore.client.models import JobProgress
from segcore.version import __version__
from worker.backend import Backend
from worker.errors import NotFound
from worker.jobs import machine
from worker.jobs.records import Checkpoint
from worker.run.lease import Lease

logger = logging.getLogger(__name__)


class Checkpoints:
    """Uploads happen on a thread of their own: a slow or absent store does not stall the job."""

    def __init__(self, backend: Backend, lease: Lease) -> None:
        self._backend, self._lease = backend, lease
        self._keys: dict[tuple[str, int, int], str] = {}
        """Where each file that is already stored lies."""
        self._uploader = ThreadPoolExecutor(1)
        self._latest: Future[None] | None = None

    def restore(self, work: Path) -> None:
        """Fill the empty work folder from the job's last checkpoint, if this engine wrote it."""
        job, patiently = self._lease.job, self._lease.patiently
        checkpoint = patiently(lambda: self._backend.db.get(Checkpoint, job.id))
        if checkpoint is None or checkpoint.engine_version != __version__:
            return
        try:
            for name, key in checkpoint.files.items():
                patiently(partial(self._backend.objects.fetch, key, work / name))
        except NotFound:
            logger.warning("checkpoint incomplete, starting afresh", extra={"job_id": job.id})
            for path in work.iterdir():
                path.unlink()
            return
        self._keys = {_identity(work / name): key for name, key in checkpoint.files.items()}
        logger.info("resuming from a checkpoint", extra={"job_id": job.id})

    def save(self, snapshot: Path) -> None:
        if self._latest:
            self._latest.cancel()  # The new one holds all that a resume needs.
        self._latest = self._uploader.submit(self._upload, snapshot, self._lease.job.progress)
        self._latest.add_done_callback(lambda _: shutil.rmtree(snapshot, ignore_errors=True))

    def flush(self) -> None:
        if self._latest:
            wait([self._latest], self._backend.settings.drain_seconds / 2)

    def close(self) -> None:
        self._uploader.shutdown(wait=False, cancel_futures=True)

    def _upload(self, snapshot: Path, progress: JobProgress) -> None:
        job, objects = self._lease.job, self._backend.objects
        try:
            files = {}
            for path in sorted(snapshot.iterdir()):
                self._lease.check()
                identity = _identity(path)
                if identity not in self._keys:
                    key = f"{job.work_prefix}{job.token}/{path.name}"
                    objects.put(key, path)
                    self._keys[identity] = key
                files[path.name] = self._keys[identity]
            checkpoint = Checkpoint(id=job.id, engine_version=__version__, files=files)
            self._lease.write(partial(machine.record_checkpoint, checkpoint=checkpoint))
            reached = progress.model_dump(include={"phase", "frames_done"})
            logger.info("checkpoint saved", extra={"job_id": job.id, **reached})
            needed = set(files.values())
            for identity in [i for i, key in self._keys.items() if key not in needed]:
                objects.delete(self._keys.pop(identity))
        except Exception as error:  # The job goes on, and the next checkpoint tries again.
            logger.warning("checkpoint not saved", extra={"job_id": job.id, "cause": repr(error)})


def _identity(path: Path) -> tuple[str, int, int]:
    """More than the name: an engine that ignores a checkpoint writes the same names anew."""
    stat = path.stat()
    return path.name, stat.st_ino, stat.st_mtime_ns
