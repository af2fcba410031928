"""Running a workflow on this machine's cores."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory, gettempdir
from threading import Event, Thread
from typing import BinaryIO

import psutil

from segcore._util.arrays import Bytes
from segcore._util.machine import free_memory, usable_cores
from segcore._util.signals import unwinding_on_signals
from segcore._util.threads import without_opencv_threads
from segcore.errors import ResultError, SegcoreError
from segcore.formats.stored import StoredResult
from segcore.pipeline.folders import LocalJob
from segcore.pipeline.schedule import Schedule
from segcore.pipeline.steps import Resources, Step, Workflow
from segcore.pipeline.subprocesses import ProcessLost, StepProcess
from segcore.progress import ProgressCallback
from segcore.video.decode.container import Location

_THREADS = 2  # Steps that run at once in the calling process, until other processes help.
_THREADED_CORES = 1.75  # What those use between them, since they share the interpreter's lock.
_START_SECONDS = 1.2  # For a process to import the engine and load its kernels.
_MOST_BASE_BYTES = 1 << 30  # A caller that holds more than this holds data of its own.
_MOST_SCRATCH_BYTES = 2_000_000_000

logger = logging.getLogger("segcore")


@contextmanager
def run_workflow(
    workflow: Workflow,
    *,
    source: Location | None = None,
    result: StoredResult | None = None,
    progress: ProgressCallback | None = None,
    cores: int | None = None,
    scratch: Path | None = None,
) -> Iterator[Path]:
    """Run all of a workflow's steps, and give a folder of its output that lasts for the block.

    `source` is by default that of `result`. `cores` is by default all that the process may use,
    and 1 keeps the work on the calling thread. `progress` is always called there, and an
    exception from it cancels the work. `scratch` is where the scratch folder is made, in place of
    the system's temporary folder.
    """
    cores = cores_to_use(cores)
    with (
        unwinding_on_signals(),
        TemporaryDirectory(prefix=".segcore-" if scratch else "segcore-", dir=scratch) as folder,
    ):
        names = () if result is None else result.object_names
        source_or_fault = source or _source_of(result)
        job = LocalJob(workflow, Path(folder).absolute(), source_or_fault, _files_of(result), names)
        schedule = Schedule(workflow.first_steps(), progress)
        with without_opencv_threads():
            if cores > 1:
                _Pool(job, schedule, cores, previews=progress is not None).run()
            while schedule.ready:
                step = schedule.take()
                schedule.finish(step, job.run(step, partial(schedule.report, step)))
        schedule.close()
        output = job.scratch / "output"
        output.mkdir()
        for step in schedule.steps.values():
            if step.output:
                _move_files(job.scratch / step.name, output)
            shutil.rmtree(job.scratch / step.name)
        yield output


def cores_to_use(wanted: int | None) -> int:
    if wanted is not None and wanted < 1:
        raise SegcoreError("bad_cores", f"The number of cores must be at least 1; got {wanted}.")
    return wanted or usable_cores()


def local_resources(cores: int | None) -> Resources:
    """What `run_workflow` offers. Free memory bounds scratch files too, as they may lie in it."""
    room = min(shutil.disk_usage(gettempdir()).free // 10, free_memory() // 4, _MOST_SCRATCH_BYTES)
    return Resources(cores=cores_to_use(cores), scratch_bytes=room)


def _source_of(result: StoredResult | None) -> Location | Exception:
    """A missing source is an error only for a step that reads it."""
    try:
        return result.source.locate() if result is not None else ValueError("no source was given")
    except ResultError as error:
        return error


def _files_of(result: StoredResult | None) -> Path | Callable[[str], BinaryIO] | None:
    if result is None:
        return None
    return result.open_file if result.place is None else result.place


def _move_files(folder: Path, target: Path) -> None:
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        moved = target / path.relative_to(folder)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.rename(moved)


class _Cancelled(BaseException):
    pass


class _Pool:
    """Runs steps on threads of this process, and on other processes once that pays.

    Each step has a thread, which posts calls for the calling thread to make.
    """

    def __init__(self, job: LocalJob, schedule: Schedule, cores: int, previews: bool) -> None:
        self._job, self._schedule, self._cores, self._previews = job, schedule, cores, previews
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._cancelled = Event()
        self._threads: list[Thread] = []
        self._running: dict[str, StepProcess | None] = {}
        self._processes: list[StepProcess] = []
        self._threads_each = 1
        self._idle: list[StepProcess] = []
        self._most_processes: int | None = None if job.on_disk else 0

    def run(self) -> None:
        try:
            while self._schedule.ready or self._running:
                self._start_steps()
                self._start_processes()
                self._share_idle_cores()
                self._calls.get()()
        finally:
            self._cancelled.set()
            for process in self._processes:
                process.kill()
            for thread in self._threads:
                thread.join()
            for process in self._processes:
                process.close()

    def _start_steps(self) -> None:
        while self._schedule.ready and len(self._running) < self._cores:
            here = sum(process is None for process in self._running.values())
            if here and not self._idle and (here >= _THREADS or self._most_processes):
                return
            process = self._idle.pop() if here and self._idle else None
            step = self._schedule.take()
            self._running[step.name] = process
            self._on_thread(partial(self._run_step, step, process))

    def _start_processes(self) -> None:
        if self._most_processes is None:
            saved = self._schedule.cpu_seconds_left() * (1 / _THREADED_CORES - 1 / self._cores)
            if saved < _START_SECONDS or not self._schedule.ready:
                return
            # This process is in the middle of a step, so it shows what another will need.
            each = 1.5 * min(psutil.Process().memory_info().rss, _MOST_BASE_BYTES)
            self._most_processes = min(self._cores - 1, int(free_memory() / each))
        wanted = len(self._running) + self._schedule.ready - 1
        while len(self._processes) < min(wanted, self._most_processes):
            self._processes.append(StepProcess())
            self._on_thread(partial(self._load, self._processes[-1]))

    def _share_idle_cores(self) -> None:
        threads = 1 if self._schedule.ready else self._cores // len(self._running)
        if threads != self._threads_each:
            self._threads_each = threads
            self._job.allow_threads(threads)

    def _on_thread(self, work: Callable[[], Callable[[], None]]) -> None:
        """Do the work, and post the call that it returns."""

        def post() -> None:
            try:
                self._calls.put(work())
            except BaseException as error:
                self._calls.put(partial(_raise, error))

        self._threads = [thread for thread in self._threads if thread.is_alive()]
        thread = Thread(target=post, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _load(self, process: StepProcess) -> Callable[[], None]:
        try:
            process.load(self._job, self._previews)
        except ProcessLost:
            return partial(self._lost, None)
        return partial(self._idle.append, process)

    def _run_step(self, step: Step, process: StepProcess | None) -> Callable[[], None]:
        def report(done: int, preview: Callable[[], Bytes] | None) -> None:
            if self._cancelled.is_set():
                raise _Cancelled
            self._calls.put(partial(self._schedule.report, step, done, preview))

        try:
            planned = (process or self._job).run(step, report)
        except ProcessLost:
            return partial(self._lost, step)

        def finish() -> None:
            del self._running[step.name]
            self._idle += [process] if process else []
            self._schedule.finish(step, planned)

        return finish

    def _lost(self, step: Step | None) -> None:
        logger.warning("One of segcore's processes ended early. The others take over its work.")
        if step:
            del self._running[step.name]
            self._schedule.put_back(step)


def _raise(error: BaseException) -> None:
    raise error
