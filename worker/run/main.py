"""The worker: Celery with its pool of processes, and the threads that feed and watch it."""

import logging
import os
import socket
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import billiard
import psutil
from billiard import semaphore_tracker
from celery import Celery, signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning

from segcore._util.machine import free_memory, usable_cores
from worker.backend import Backend
from worker.broker import RUN_STEP, PersistentConsumer, make_celery
from worker.errors import Unavailable
from worker.logs import configure_logging
from worker.periodic import repeat
from worker.run.dispatcher import Dispatcher
from worker.run.previewer import Previewers
from worker.run.registration import Registration
from worker.settings import WorkerSettings
from worker.sweeper import Sweeper

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_SLOT_BYTES = 2**30


def run_worker(settings: WorkerSettings, concurrency: int | None) -> None:
    """Run steps until SIGTERM or Ctrl-C. By default, as many as cores and memory allow."""
    configure_logging()
    # As root, Celery advises an option of its own command, which this is not.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    slots = concurrency or settings.threads or _fitting_slots()
    backend, stopping = Backend(settings), threading.Event()
    registration = Registration(backend, slots)
    # The pool's processes read their settings from the environment. And they must not import a
    # folder named `worker` or `app` that lies in the current directory.
    os.environ.update(SEGCORE_DATA_DIR=str(settings.data_dir.resolve()), PYTHONSAFEPATH="1")
    celery = make_celery(settings, f"segcore.{registration.id}")
    with backend.scratch() as warm_folder:
        celery.conf.warm_folder = str(warm_folder)
        worker = celery.Worker(
            hostname=f"segcore-{registration.id[:8]}@{socket.gethostname()}",
            concurrency=slots,
            consumer_cls=PersistentConsumer,
            quiet=True,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
            redirect_stdouts=False,
        )
        _tame_celery()
        pool = _Pool(celery, worker, warm_folder)
        dispatcher = Dispatcher(
            backend, registration, lambda: len(pool.warm()), pool.send, stopping
        )
        previewers = Previewers(backend, registration, stopping)

        def tick() -> None:
            warm = len(pool.warm())
            if warm:  # By now the kernels are compiled.
                previewers.start()
            # Until the previewers are warm too, a job would share its cores with them.
            registration.renew(warm >= slots and previewers.all_warm, previewers.any_warm)

        def stop(**_: object) -> None:
            stopping.set()
            repeat(pool.kill_cold, _TICK_SECONDS, threading.Event())

        signals.worker_shutting_down.connect(stop, weak=False)
        repeat(tick, _TICK_SECONDS, stopping)
        dispatcher.start()
        Sweeper(backend).start(stopping)
        try:
            worker.start()
        finally:
            stopping.set()
            dispatcher.join()
            with suppress(Unavailable):
                registration.leave()


def _tame_celery() -> None:
    """Call it once the worker is built, which resets the warnings and billiard's logger."""
    warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
    billiard.get_logger().propagate = True  # It would print plain text among the JSON.
    # billiard never replaces the process that tidies up its semaphores. If that one has been
    # killed, starting the next process of the pool would end the whole worker.
    for name in ("register", "unregister"):
        setattr(semaphore_tracker, name, _unless_gone(getattr(semaphore_tracker, name)))


def _unless_gone(tell: Callable[[str], None]) -> Callable[[str], None]:
    def tell_if_there(name: str) -> None:
        with suppress(BrokenPipeError):
            tell(name)

    return tell_if_there


def _fitting_slots() -> int:
    return max(1, min(usable_cores(), free_memory() // _SLOT_BYTES))


class _Pool:
    def __init__(self, celery: Celery, worker: Any, warm_folder: Path) -> None:
        self._celery, self._worker, self._warm_folder = celery, worker, warm_folder

    def warm(self) -> set[int]:
        """The processes that have loaded the engine, and still live."""
        pids = {int(path.name) for path in self._warm_folder.iterdir()}
        for pid in {pid for pid in pids if not psutil.pid_exists(pid)}:
            (self._warm_folder / str(pid)).unlink(missing_ok=True)
            pids.remove(pid)
        return pids

    def send(self, order: dict[str, Any]) -> None:
        try:
            self._celery.send_task(RUN_STEP, kwargs=order)
        except Exception as error:  # The attempt sends it again.
            logger.warning("could not reach the broker", extra={"cause": type(error).__name__})

    def kill_cold(self) -> None:
        """Celery's shutdown would wait for processes that are still compiling."""
        with suppress(AttributeError, OSError, psutil.Error):  # The pool has not begun, or is gone.
            for pid in set(self._worker.pool.info["processes"]) - self.warm():
                psutil.Process(pid).kill()
