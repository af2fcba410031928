"""The Celery worker."""

from celery import signals

from worker.backend import Backend
from worker.broker import RUN_JOBS, make_celery
from worker.logs import configure_logging
from worker.run.crew import Crew
from worker.settings import WorkerSettings
from worker.sweeper import Sweeper


def run_worker(settings: WorkerSettings, concurrency: int) -> None:
    """Run jobs until SIGTERM or Ctrl-C."""
    configure_logging()
    backend = Backend(settings)
    crew = Crew(backend, concurrency)
    crew.start()
    Sweeper(backend).start(crew.stopping)

    celery = make_celery(settings)

    @celery.task(name=RUN_JOBS)
    def run_jobs() -> None:
        crew.run_jobs()

    # With a receiver here, Celery leaves logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_shutting_down.connect(lambda **_: crew.stopping.set(), weak=False)
    try:
        # Threads, because a task only supervises: the computing is in helper processes.
        celery.Worker(
            pool="threads",
            concurrency=concurrency + 1,
            quiet=True,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
            redirect_stdouts=False,
        ).start()
    finally:
        crew.stop()
