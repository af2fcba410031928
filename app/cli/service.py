"""`segcore serve`, `worker` and `rebuild`."""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from segcore.errors import SegcoreError

if TYPE_CHECKING:
    from app.settings import Settings

_SLOTS = "Steps at a time, each on one core. Default: SEGCORE_THREADS, or all the cores."

DataDir = Annotated[
    Path | None,
    typer.Option(help="For records, files and scratch. Default: SEGCORE_DATA_DIR or segcore-data."),
]


def serve(
    host: Annotated[str, typer.Option(help="Other than loopback needs API keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None, typer.Option(min=0, help=f"{_SLOTS} 0 runs the API alone.")
    ] = None,
) -> None:
    """Run the HTTP service and its web page, with a worker."""
    from app import server

    server.serve(_settings(data_dir), host, port, workers)


def worker(
    concurrency: Annotated[int | None, typer.Option(min=1, help=_SLOTS)] = None,
    data_dir: DataDir = None,
    attached: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run a worker for a service that has the same settings."""
    if attached:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()

    from worker.run.main import run_worker

    run_worker(_settings(data_dir), concurrency)


def rebuild(data_dir: DataDir = None) -> None:
    """Restore finished jobs and videos to a lost job store, from the stored files."""
    from worker.backend import Backend
    from worker.errors import Unavailable
    from worker.jobs.rebuild import rebuild

    try:
        restored = rebuild(Backend(_settings(data_dir)))
    except Unavailable as error:
        raise SegcoreError("unavailable", f"{error} ({error.__cause__})") from None
    jobs, objects, videos = (restored[table] for table in ("job", "object", "video"))
    print(f"Restored {jobs} jobs and {videos} videos, with {objects} objects.")


def _settings(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from app.inputs import describe
    from app.settings import Settings

    try:
        return Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        errors = error.errors(include_input=False)  # A value may be a secret.
        named = ({**e, "loc": [f"SEGCORE_{e['loc'][0]}".upper()]} for e in errors)
        raise SegcoreError("invalid_settings", describe(named)) from None


def _stop_at_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
