"""A process that runs steps for the local runner.

It is a fresh interpreter that runs this module. `multiprocessing` would either fork, which
OpenCV's threads do not survive, or run the caller's script a second time.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any

from segcore._util.arrays import Bytes
from segcore._util.threads import without_opencv_threads
from segcore.pipeline.folders import LocalJob, Report
from segcore.pipeline.steps import Step

_PREVIEW_SECONDS = 1.0


class ProcessLost(Exception):
    """The process ended in the middle of its work, as when the system runs out of memory."""


class StepProcess:
    """The runner's end of one process. `kill` may be called from any thread."""

    def __init__(self) -> None:
        paths = os.pathsep.join(str(path) or os.curdir for path in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is the runner's to handle.
        )

    def load(self, job: LocalJob, previews: bool) -> None:
        """Wait until the process has imported the job's workflow."""
        self._exchange((job, previews))

    def run(self, step: Step, report: Report) -> Sequence[Step]:
        kind, value = self._exchange(step)
        while kind == "report":
            done, picture = value
            report(done, None if picture is None else picture.copy)
            kind, value = self._exchange()
        if kind == "error":
            raise value
        return list(value)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass  # Leaving the block closes the pipes and reaps the process.

    def _exchange(self, message: object = None) -> tuple[str, Any]:
        assert self._process.stdin and self._process.stdout
        try:
            if message is not None:
                _send(self._process.stdin, message)
            kind, value = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            raise ProcessLost from error
        return kind, value


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(orders: IO[bytes], answers: IO[bytes]) -> None:
    job, previews = pickle.load(orders)
    _send(answers, ("ready", None))
    shown = 0.0

    def report(done: int, preview: Callable[[], Bytes] | None) -> None:
        nonlocal shown
        picture = None
        if previews and preview and time.monotonic() - shown > _PREVIEW_SECONDS:
            picture, shown = preview(), time.monotonic()
        _send(answers, ("report", (done, picture)))

    while True:
        step = pickle.load(orders)
        try:
            _send(answers, ("done", job.run(step, report)))
        except Exception as error:
            error.add_note(f"In step {step.name}:\n{traceback.format_exc()}")
            _send(answers, ("error", error))


if __name__ == "__main__":
    gc.set_threshold(50_000)  # Collecting during the imports would cost 0.2 s.
    _answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must stay out of the answers.
    with suppress(EOFError, BrokenPipeError), without_opencv_threads():  # The runner has gone.
        _serve(sys.stdin.buffer, _answers)
    os._exit(0)
