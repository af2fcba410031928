"""A step's view of the object store. It reads by ranges, and outlasts an outage of either store."""

import hashlib
import io
import logging
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from segcore._util.arrays import Bytes
from worker.backend import Backend
from worker.errors import NotFound, Unavailable
from worker.jobs import steps
from worker.jobs.records import JobRecord, VideoRecord, owned, read_note
from worker.jobs.steps import StepRecord, StoredFile
from worker.run.channel import FilesLost, Report, Sender
from worker.run.child import Stopped
from worker.stores.object_store import StorageRefused

logger = logging.getLogger(__name__)

BEGIN = "job_begin-0"
"""The step that copies the objects which a job reads, so that they hold still for it."""

_T = TypeVar("_T")
_REPORT_SECONDS = 0.2
_PREVIEW_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_TRANSFERS = 8
_SMALL_BYTES, _WHOLE_BYTES = 2**18, 16 * 2**20


class StoredWorkspace:
    """A `segcore.pipeline.steps.Workspace`. Each attempt's files go under a prefix of its own."""

    def __init__(
        self,
        backend: Backend,
        sender: Sender,
        folder: Path,
        token: str,
        cpu_clock: Callable[[], float],
    ) -> None:
        self.backend, self.folder, self.token = backend, folder, token
        self.fault: Exception | None = None
        """An error of storage, which a decoder may have swallowed or taken for damage."""
        self._sender, self._cpu_clock, self._cpu_start = sender, cpu_clock, cpu_clock()
        self._frames_done, self._report_due, self._preview_due = 0, 0.0, 0.0
        self._done_steps: dict[str, StepRecord] = {}

    def load(self, job_id: str, step_id: str) -> StepRecord:
        db = self.backend.db
        job, step = self.patiently(lambda: (db.get(JobRecord, job_id), db.get(StepRecord, step_id)))
        if job is None or step is None:
            raise Stopped
        self.job = job
        self.folder.mkdir()
        return step

    @cached_property
    def video(self) -> VideoRecord:
        job = self.job
        return self.patiently(lambda: owned(self.backend.db, VideoRecord, job.tenant, job.video_id))

    @cached_property
    def base(self) -> JobRecord:
        id, tenant = self.job.base_id or "", self.job.tenant
        return self.patiently(lambda: owned(self.backend.db, JobRecord, tenant, id))

    def note(self, kind: str) -> str:
        return self.patiently(partial(read_note, self.backend.db, f"{kind}:{self.job.id}"))

    @property
    def source(self) -> Callable[[], BinaryIO]:
        return partial(self.open_key, self.video.key)

    @property
    def threads(self) -> int:
        return self._sender.threads

    @property
    def result_key(self) -> str:
        return self.job.base_id or ""

    @cached_property
    def object_names(self) -> Sequence[str]:
        files = self._step(BEGIN).files
        return [Path(file).stem for file in files if file.startswith("objects/")]

    def open(self, step: str, file: str) -> BinaryIO:
        return self.open_output(self._step(step), file)

    def open_output(self, step: StepRecord, file: str) -> BinaryIO:
        if file not in step.files:
            raise FileNotFoundError(file)
        key, size = self.key_of(step.token, file), step.files[file].bytes
        try:
            if self.backend.settings.s3_bucket and size <= _WHOLE_BYTES:
                read = self.backend.objects.read
                fetch = partial(_remembered, read) if size <= _SMALL_BYTES else read
                return io.BytesIO(self.patiently(partial(fetch, key)))
            return self.open_key(key)
        except NotFound:
            self.fault = FilesLost()
            raise self.fault from None

    def open_result(self, file: str) -> BinaryIO:
        if file.startswith("objects/") or not self.job.base_id:
            return self.open(BEGIN, file)
        try:
            return self.open_key(self.base.results_prefix() + file)
        except NotFound:
            raise FileNotFoundError(file) from None

    def open_key(self, key: str) -> BinaryIO:
        file = self.patiently(partial(self.backend.objects.open, key))
        return _PatientFile(file, self) if self.backend.settings.s3_bucket else file  # type: ignore[return-value]

    def key_of(self, token: str | None, file: str) -> str:
        return f"{self.job.work_prefix}{token}/{file}"

    def report(self, frames_done: int, preview: Callable[[], Bytes] | None = None) -> None:
        self._frames_done, clock = frames_done, time.monotonic()
        picture = None
        if preview and clock >= self._preview_due:
            picture, self._preview_due = _jpeg(preview()), clock + _PREVIEW_SECONDS
        if picture or clock >= self._report_due:
            self._sender.check()
            self.send_report(picture)
            self._report_due = clock + _REPORT_SECONDS

    def send_report(self, picture: bytes | None = None) -> None:
        spent = self._cpu_clock() - self._cpu_start
        self._sender.send(Report(os.getpid(), spent, self._frames_done, picture))

    def stay_alive(self, *_: object) -> None:
        self.report(self._frames_done)

    def store_files(self, hashed: bool) -> dict[str, StoredFile]:
        """Store what the step has left in its folder."""
        files: dict[str, StoredFile] = {}

        def store(path: Path) -> None:
            name, digest = path.relative_to(self.folder).as_posix(), ""
            if hashed:
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
            self.backend.objects.put(self.key_of(self.token, name), path)
            files[name] = StoredFile(bytes=path.stat().st_size, sha256=digest)

        self.transfer(partial(store, path) for path in self.folder.rglob("*") if path.is_file())
        return files

    def transfer(self, actions: Iterable[Callable[[], object]]) -> None:
        """Run calls on the object store side by side, and stay cancellable meanwhile."""
        pool = ThreadPoolExecutor(_TRANSFERS)
        try:
            pending = {pool.submit(self.patiently, action) for action in actions}
            while pending:
                done, pending = wait(pending, _REPORT_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                self.stay_alive()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def patiently(self, action: Callable[[], _T]) -> _T:
        """Any thread may call this."""
        logged = False
        while True:
            try:
                return action()
            except StorageRefused as error:
                self.fault = error
                raise
            except Unavailable as error:
                if not logged:
                    logger.warning(str(error), extra={"cause": error.cause})
                logged = True
            self._sender.check()
            self.send_report()  # Waiting for a store is no hang.
            time.sleep(_RETRY_SECONDS)

    def _step(self, name: str) -> StepRecord:
        if name not in self._done_steps:
            step = self.patiently(partial(steps.find, self.backend.db, self.job, name))
            if step is None or step.status != "done":
                raise FileNotFoundError(name)
            self._done_steps[name] = step
        return self._done_steps[name]


@lru_cache(128)
def _remembered(read: Callable[[str], bytes], key: str) -> bytes:
    """For files such as the plan, which every step reads. What lies under a key never changes."""
    return read(key)


class _PatientFile(io.RawIOBase):
    def __init__(self, file: BinaryIO, workspace: StoredWorkspace) -> None:
        self._file, self._workspace = file, workspace

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int | None = -1) -> bytes:
        start = self._file.tell()

        def read() -> bytes:
            self._file.seek(start)
            return self._file.read(-1 if size is None else size)

        return self._workspace.patiently(read)

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def _jpeg(picture: Bytes) -> bytes:
    import cv2  # The worker's own process, which runs transfers with this module, stays small.

    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
