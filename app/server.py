"""Running the API, with a worker beside it if asked."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from types import FrameType

import uvicorn

from app.api.application import create_app
from app.api.auth import is_loopback
from app.settings import Settings
from segcore.errors import SegcoreError
from worker.logs import configure_logging

logger = logging.getLogger(__name__)

_REQUEST_GRACE_SECONDS = 10


def serve(settings: Settings, host: str, port: int, workers: int | None) -> None:
    """Serve until SIGTERM or Ctrl-C, which stop the worker too."""
    if not settings.api_keys and not is_loopback(host):
        raise SegcoreError(
            "keys_required",
            f"Refusing to listen on {host} without API keys. Set SEGCORE_API_KEYS=tenant:key.",
        )
    listener = _listen(host, port)
    configure_logging()
    closing = threading.Event()

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            closing.set()
            super().handle_exit(sig, frame)

    config = uvicorn.Config(
        create_app(settings, closing),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than a load balancer's, which would otherwise see resets.
        timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
    )
    keeper = threading.Thread(target=_keep_worker, args=(settings, workers, closing))
    # uvicorn raises the signal again when it is done. That must unwind, and not kill.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        keeper.start()
        shown = f"[{host}]" if ":" in host else host
        logger.info(f"listening on http://{shown}:{listener.getsockname()[1]}")
        Server(config).run([listener])
    finally:
        closing.set()
        keeper.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SegcoreError("cannot_listen", f"Cannot listen on {host}:{port}: {error}") from None


def _keep_worker(settings: Settings, slots: int | None, closing: threading.Event) -> None:
    """Keep a worker process running. It watches its standard input, so it cannot outlive us."""
    command = [sys.executable, "-P", "-m", "app", "worker", "--attached"]
    command += [f"--concurrency={slots}"] if slots else []
    environment = os.environ | {"SEGCORE_DATA_DIR": str(settings.data_dir)}
    while slots != 0 and not closing.is_set():
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE) as worker:
            while worker.poll() is None and not closing.wait(0.2):
                pass
        if not closing.wait(1):
            logger.error("the worker ended; starting another", extra={"exit": worker.returncode})
