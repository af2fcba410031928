"""One attempt at a job: fetch its inputs, compute in a helper process, store the results."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from pydantic import ValidationError

from segcore.client.models import Artefact, JobError
from segcore.errors import SegcoreError
from segcore.params import Params
from worker.backend import Backend
from worker.errors import is_disk_full
from worker.jobs import machine
from worker.jobs.deletion import purge
from worker.jobs.records import COPY_NAME, JobRecord, RecordCopy, VideoRecord, owned, read_note
from worker.run import compute
from worker.run.checkpoints import Checkpoints
from worker.run.child import Child, Crashed, Stopped
from worker.run.lease import Lease
from worker.stores.database import Transaction

logger = logging.getLogger(__name__)

Ending = Callable[[Transaction, JobRecord], None]


class Attempt:
    def __init__(
        self,
        backend: Backend,
        job: JobRecord,
        child: Child,
        threads: int,
        stopping: threading.Event,
    ) -> None:
        self._backend, self._job, self._child, self._threads = backend, job, child, threads
        self._lease = Lease(backend, job, stopping)
        self._checkpoints = Checkpoints(backend, self._lease)
        self._heard = self._watched = 0.0
        self._hurried: float | None = None

    def run(self) -> None:
        """See the job to its end, or back to the queue."""
        self._log("attempt started", threads=self._threads, helper_pid=self._child.pid)
        with self._lease, closing(self._checkpoints), suppress(machine.Revoked, Stopped):
            outcome, ending = self._work()
            self._lease.patiently(partial(self._lease.write, ending))
            self._log(f"attempt {outcome}", run_seconds=round(self._job.run_seconds, 3))
            if outcome == "succeeded":
                return
        purge(self._backend, machine.abandon(self._backend.db, self._job))

    def _work(self) -> tuple[str, Ending]:
        try:
            # Left before the ending is written, which on a full disk needs the space.
            with self._backend.scratch() as folder:
                space = compute.Workspace(folder)
                video = self._fetch_source(space)
                files = self._segment(space) if self._job.kind == "segment" else self._export(space)
                artefacts = self._store(space, files, video)
            return "succeeded", partial(machine.succeed, artefacts=artefacts)
        except machine.Revoked:
            self._log("attempt revoked")
            raise
        except Stopped:
            return "handed back", machine.hand_back
        except Crashed as crash:
            return f"crashed: {crash}", partial(machine.crash, cause=str(crash))
        except Exception as error:
            failure = self._explain(error)
            return f"failed: {failure.code}", partial(machine.fail, error=failure)

    def _fetch_source(self, space: compute.Workspace) -> VideoRecord:
        db, job, patiently = self._backend.db, self._job, self._lease.patiently
        video = patiently(lambda: owned(db, VideoRecord, job.tenant, job.video_id))
        patiently(partial(self._backend.objects.fetch, video.key, space.source))
        space.work.mkdir()
        return video

    def _segment(self, space: compute.Workspace) -> dict[str, str]:
        job, settings = self._job, self._backend.settings
        try:
            params = Params.model_validate(job.params)
        except ValidationError:
            message = "The service was upgraded, and no longer takes this job's parameters."
            raise SegcoreError("parameters_outdated", message) from None
        self._checkpoints.restore(space.work)
        arguments = params, job.video_name, settings.limits, self._threads
        try:
            return self._compute(compute.segment, space, *arguments, settings.checkpoint_seconds)
        except (Stopped, Crashed):
            self._checkpoints.flush()
            raise

    def _export(self, space: compute.Workspace) -> dict[str, str]:
        db, job, patiently = self._backend.db, self._job, self._lease.patiently
        parent = patiently(lambda: owned(db, JobRecord, job.tenant, job.parent_id or ""))
        for name in {artefact.name for artefact in parent.artefacts} - {"regions.mp4"}:
            key = parent.results_prefix() + name
            patiently(partial(self._backend.objects.fetch, key, space.work / name))
        spec = patiently(lambda: read_note(db, f"spec:{job.id}"))
        return self._compute(compute.export, space, spec)

    def _compute(self, function: Callable[..., dict[str, str]], *args: object) -> dict[str, str]:
        self._heard = self._watched = time.monotonic()
        return self._child.call(function, *args, on_note=self._hear, watch=self._watch)

    def _hear(self, note: compute.Report | compute.Snapshot) -> None:
        self._heard = time.monotonic()
        if isinstance(note, compute.Snapshot):
            self._checkpoints.save(note.folder)
        else:
            self._lease.report(note.progress, note.preview)

    def _watch(self) -> None:
        settings, clock = self._backend.settings, time.monotonic()
        self._job.run_seconds += clock - self._watched
        self._watched = clock
        self._lease.check()
        if self._child.memory() > settings.max_job_memory_bytes:
            self._child.kill()
            raise MemoryError
        if self._job.run_seconds > settings.max_run_seconds:
            limit = f"{settings.max_run_seconds:g} seconds"
            raise SegcoreError("time_limit", f"The job ran for longer than the limit of {limit}.")
        if clock - self._heard > settings.stall_seconds:
            raise Crashed(f"it made no progress for {settings.stall_seconds:g} seconds")
        if self._lease.stopping.is_set():
            if self._hurried is None:
                self._hurried = clock
                self._child.hurry()
            elif clock - self._hurried > settings.drain_seconds / 2:
                raise Stopped

    def _store(
        self, space: compute.Workspace, files: dict[str, str], video: VideoRecord
    ) -> list[Artefact]:
        job, patiently = self._job, self._lease.patiently
        self._lease.report(job.progress.model_copy(update={"phase": "store", "eta_seconds": None}))
        artefacts = []
        for name, media_type in files.items():
            path = space.out / name
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            patiently(partial(self._backend.objects.put, job.results_prefix() + name, path))
            artefacts.append(
                Artefact(
                    name=name,
                    url=f"/v1/jobs/{job.id}/artefacts/{name}",
                    bytes=path.stat().st_size,
                    sha256=digest,
                    media_type=media_type,
                )
            )
        copy = RecordCopy(job=machine.as_succeeded(job, artefacts), video=video)
        patiently(partial(self._backend.put_json, job.results_prefix() + COPY_NAME, copy))
        return artefacts

    def _explain(self, error: Exception) -> JobError:
        if is_disk_full(error):
            message = "The worker's disk is full. Submit the job again when there is room."
            return JobError(code="disk_full", message=message, retryable=True)
        if isinstance(error, MemoryError):
            limit = self._backend.settings.max_job_memory_bytes // 2**20
            message = f"The job needed more than {limit} MiB of memory. Try a smaller `max_size`."
            return JobError(code="memory_limit", message=message, retryable=False)
        if isinstance(error, SegcoreError):
            return JobError(code=error.code, message=error.message, retryable=False)
        logger.error("job failed unexpectedly", exc_info=error, extra={"job_id": self._job.id})
        message = "The job met a fault in the service. The worker's log has the details."
        return JobError(code="internal_error", message=message, retryable=False)

    def _log(self, event: str, **facts: object) -> None:
        logger.info(event, extra={"job_id": self._job.id, "attempt": self._job.attempt, **facts})
