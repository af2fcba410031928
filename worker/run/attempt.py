"""One attempt at a step, as the worker's own process sees it: send it, watch it, record its end."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import psutil

from segcore.client.models.base import JobError
from worker.backend import Backend
from worker.errors import is_disk_full
from worker.jobs import leases
from worker.jobs.tombstones import purge
from worker.run import channel, task
from worker.run.child import Crashed, Stopped
from worker.run.lease import Lease

logger = logging.getLogger(__name__)

Launch = Callable[[dict[str, Any]], None]
"""Has `task.run` called with these arguments somewhere, or fails to."""

_WATCH_SECONDS = 0.2
_RESEND_SECONDS = 2
_STOP_SECONDS = 1


class Attempt:
    def __init__(
        self,
        backend: Backend,
        claim: leases.Claim,
        launch: Launch,
        threads: Callable[[], int],
        stopping: threading.Event,
    ) -> None:
        self._backend, self._claim, self._launch = backend, claim, launch
        self._threads, self._stopping = threads, stopping
        self._lease = Lease(backend, claim)
        self._pid: int | None = None
        self._began = self._heard = time.monotonic()
        self._drain_began: float | None = None

    def run(self) -> bool:
        """See the step to its end, or back to the queue. Returns whether it finished."""
        with self._lease:
            try:
                event, write = self._judge(self._supervise())
                self._lease.end(write, self._stopping)
            except leases.Revoked:
                event = "revoked"
        seconds, cpu_seconds = time.monotonic() - self._began, self._lease.report.cpu_seconds
        self._log(event, seconds=round(seconds, 3), cpu_seconds=round(cpu_seconds, 3))
        if event != "finished":
            purge(self._backend, leases.abandon(self._backend.db, self._claim))
        return event == "finished"

    def _supervise(self) -> channel.Ending | Crashed:
        try:
            # Left before the ending is written, which on a full disk needs the space.
            with self._backend.scratch() as folder, closing(channel.Receiver(folder)) as receiver:
                claim = self._claim
                names = {"job_id": claim.job.id, "step_id": claim.step.id, "token": claim.token}
                # Other ready steps are about to fill the idle slots.
                receiver.allow_threads(1 if any(claim.job.run.ready.values()) else self._threads())
                return self._follow(
                    receiver, partial(self._launch, names | {"folder": str(folder)})
                )
        except OSError as error:
            if not is_disk_full(error):
                raise
            return task.DISK_FULL

    def _follow(
        self, receiver: channel.Receiver, send: Callable[[], None]
    ) -> channel.Ending | Crashed:
        sent, watched = float("-inf"), time.monotonic()
        while True:
            if time.monotonic() - watched >= _WATCH_SECONDS:
                watched = time.monotonic()
                if reason := self._reason_to_stop():
                    self._stop(receiver)
                    return reason
                receiver.allow_threads(self._threads())
            if self._pid is None and time.monotonic() - sent >= _RESEND_SECONDS:
                send()
                sent = time.monotonic()
            try:
                message = receiver.receive(max(0, watched + _WATCH_SECONDS - time.monotonic()))
            except (EOFError, OSError):
                # An init system may signal every process of a worker that is to stop.
                stopping = self._stopping.wait(_WATCH_SECONDS)
                return Stopped() if stopping else Crashed("its process died")
            if isinstance(message, channel.Report):
                self._hear(message)
            elif message is not None:
                return message

    def _hear(self, report: channel.Report) -> None:
        self._heard = time.monotonic()
        self._lease.note(report)
        if self._pid is None:
            self._pid = report.pid
            self._log("started", step_pid=report.pid)

    def _reason_to_stop(self) -> JobError | Stopped | Crashed | None:
        settings, clock = self._backend.settings, time.monotonic()
        if self._stopping.is_set():
            self._drain_began = self._drain_began or clock
            if self._pid is None or clock - self._drain_began > settings.drain_seconds:
                return Stopped()
        if self._lease.revoked:
            return Stopped()
        if self._backend.disk.is_exhausted():
            return task.DISK_FULL
        if self._pid is None:  # The broker is down, or the process that was to run it has ended.
            return Stopped() if clock - self._heard > settings.lease_seconds else None
        if self._memory() > settings.max_job_memory_bytes:
            self._kill()
            return task.out_of_memory(settings)
        if self._lease.run_seconds > settings.max_run_seconds:
            message = f"The job ran for longer than the limit of {settings.max_run_seconds:g} s."
            return JobError(code="time_limit", message=message, retryable=False)
        if clock - self._heard > settings.stall_seconds:
            return Crashed(f"it made no progress for {settings.stall_seconds:g} seconds")
        return None

    def _stop(self, receiver: channel.Receiver) -> None:
        """Ask the step to end, and end its process if it has not within a second."""
        if receiver.withdraw():
            return
        receiver.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        with suppress(EOFError, OSError):
            while (left := deadline - time.monotonic()) > 0:
                message = receiver.receive(left)
                if isinstance(message, channel.Report):
                    self._pid = message.pid
                elif message is not None:
                    return
            self._kill()

    def _judge(self, ending: channel.Ending | Crashed) -> tuple[str, leases.Write[None]]:
        match ending:
            case leases.Outcome():
                return "finished", partial(leases.finish, outcome=ending)
            case JobError():
                return f"failed: {ending.code}", partial(leases.fail, error=ending)
            case Crashed():
                return f"crashed: {ending}", partial(leases.crash, cause=str(ending))
            case channel.FilesLost():
                return "found earlier files missing", leases.redo
        return "handed back", partial(leases.hand_back, began=self._pid is not None)

    def _memory(self) -> int:
        with suppress(psutil.Error):
            if self._pid != os.getpid():  # A transfer runs on one of our own threads.
                return psutil.Process(self._pid).memory_info().rss
        return 0

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            if self._pid and self._pid != os.getpid():
                os.kill(self._pid, signal.SIGKILL)

    def _log(self, event: str, **facts: object) -> None:
        names = {"job_id": self._claim.job.id, "step": self._claim.step.step.name}
        logger.info(f"step {event}", extra=names | facts)
