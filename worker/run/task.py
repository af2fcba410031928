"""Running one step: the Celery task, and the warming of the processes of Celery's pool."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import cast

from celery import current_app, shared_task, signals

from segcore.client.models.base import JobError
from segcore.errors import SegcoreError
from worker.backend import Backend
from worker.broker import RUN_STEP
from worker.errors import is_disk_full
from worker.jobs.leases import INTERNAL_ERROR, Outcome
from worker.jobs.steps import StepRecord
from worker.locks import after_the_first
from worker.logs import configure_logging
from worker.run import channel, transfers
from worker.run.child import Stopped
from worker.run.workspace import StoredWorkspace
from worker.settings import WorkerSettings

logger = logging.getLogger(__name__)

DISK_FULL = JobError(
    code="disk_full",
    message="The worker's disk is full. Submit the job again when there is room.",
    retryable=True,
)
_RETRYABLE = ("source_unreachable", "storage_refused")


@signals.setup_logging.connect
def _set_up_logging(**_: object) -> None:
    configure_logging()


@signals.worker_process_init.connect
def _warm_up(**_: object) -> None:
    """The worker gives out only as many steps as it finds processes in the folder `warm`."""
    folder = Path(current_app.conf.warm_folder)
    try:
        with after_the_first(folder):  # One compiles the kernels, and the others load them.
            _engine().warm()
        _backend()
        (folder / str(os.getpid())).touch()
    except Exception:
        logger.exception("a process could not start")
        time.sleep(1)
        os._exit(1)  # Celery would swallow the error, and count on this process.


@shared_task(name=RUN_STEP)
def run_step(job_id: str, step_id: str, token: str, folder: str) -> None:
    run(_backend(), time.process_time, job_id, step_id, token, folder)


def run(
    backend: Backend,
    cpu_clock: Callable[[], float],
    job_id: str,
    step_id: str,
    token: str,
    folder: str,
) -> None:
    """Run a step, unless it was withdrawn, and tell the worker how it ended."""
    with suppress(OSError), channel.take(Path(folder)) as sender:
        space = StoredWorkspace(backend, sender, Path(folder, "files"), token, cpu_clock)
        space.send_report()
        ending: channel.Ending
        try:
            ending = work(space, space.load(job_id, step_id))
            if space.fault:
                raise space.fault
        except Exception as error:
            try:
                sender.check()
                ending = _explain(space.fault or error, job_id, backend.settings)
            except Stopped as stopped:
                ending = stopped
        space.send_report()
        sender.send(ending)


def work(space: StoredWorkspace, step: StepRecord) -> Outcome:
    if step.queue == "transfer":
        return transfers.fetch(space) if step.stage == "fetch" else transfers.deliver(space)
    return cast(Outcome, _engine().run(space, step))


def out_of_memory(settings: WorkerSettings) -> JobError:
    limit = settings.max_job_memory_bytes // 2**20
    message = f"The job needed more than {limit} MiB of memory. Try a smaller `max_size`."
    return JobError(code="memory_limit", message=message, retryable=False)


def _explain(error: Exception, job_id: str, settings: WorkerSettings) -> channel.Ending:
    if isinstance(error, channel.FilesLost | Stopped):
        return error
    if is_disk_full(error):
        return DISK_FULL
    if isinstance(error, MemoryError):
        return out_of_memory(settings)
    if isinstance(error, SegcoreError):
        return JobError(code=error.code, message=error.message, retryable=error.code in _RETRYABLE)
    logger.error("job failed unexpectedly", exc_info=error, extra={"job_id": job_id})
    return INTERNAL_ERROR


@cache
def _backend() -> Backend:
    return Backend(WorkerSettings())


def _engine() -> ModuleType:
    """Imported late: the worker's own process loads this module too, and stays small."""
    return import_module("worker.run.engine")
