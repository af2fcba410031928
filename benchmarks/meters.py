"""What one piece of work costs through the library, the command line and HTTP.

Linux counts a parent's peak memory into its children's, so the benchmark's own process does no
heavy work and imports the engine only inside the functions that run `apart`.
"""

import json
import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psutil

from benchmarks.features import OBJECT, Feature

_Out = TypeVar("_Out")
_SEGCORE = [sys.executable, "-m", "app"]
_RSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024
_POLL_SECONDS = 0.05
_IDLE_SECONDS, _IDLE_SHARE = 0.5, 0.15


@dataclass(frozen=True)
class Cost:
    """Seconds, and megabytes at the peak."""

    cpu: float
    wall: float
    memory: float | None = None
    stages: dict[str, float] = field(default_factory=dict)
    first_progress: float | None = None


def apart(function: Callable[..., _Out], *arguments: object) -> _Out:
    """Call a function in a fresh process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compile_kernels() -> None:
    from segcore.warm import warm_up

    warm_up()


def library_segment(video: Path, out: Path, settings: dict[str, Any], cores: int | None) -> Cost:
    from segcore.params import Params
    from segcore.run import segment_video

    compile_kernels()
    return timed(lambda: segment_video(video, out, Params.model_validate(settings), threads=cores))


def library_features(folder: Path, wanted: dict[Path, Feature]) -> list[Cost]:
    from segcore.results.result import Result

    compile_kernels()
    result = Result.open(folder)

    def make(path: Path, feature: Feature) -> None:
        if feature.action == "regroup":
            result.regroup(path, **feature.request)
        elif feature.action == "object":
            result.mark_object(OBJECT, **feature.request)
        else:
            result.export(feature.request, path)

    return [timed(partial(make, *pair)) for pair in wanted.items()]


def timed(work: Callable[[], object]) -> Cost:
    from segcore._util.timing import record_stages

    def usages() -> list[resource.struct_rusage]:
        return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]

    def cpu_time() -> float:
        return sum(usage.ru_utime + usage.ru_stime for usage in usages())

    cpu, wall = cpu_time(), time.perf_counter()
    with record_stages() as stages:
        work()
    cpu, wall = cpu_time() - cpu, time.perf_counter() - wall
    peak = max(usage.ru_maxrss for usage in usages())
    return Cost(cpu, wall, peak / _RSS_PER_MB, dict(stages))


def command(*arguments: object) -> Cost:
    """A whole `segcore` command, with its start-up and its children."""
    start = time.perf_counter()
    line = [*_SEGCORE, *map(str, arguments)]
    with subprocess.Popen(
        line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(line)} failed:\n{errors}")
    wall = time.perf_counter() - start
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / _RSS_PER_MB)


class Service:
    """Times jobs from the start of the request until polling shows that they have succeeded."""

    def __init__(self, http: httpx.Client, process: psutil.Process) -> None:
        self._http, self._process = http, process

    def segment(self, video: Path, settings: dict[str, Any]) -> tuple[str, Cost]:
        self.settle()
        with video.open("rb") as file:
            return self._job(
                "/v1/jobs", files={"video": file}, data={"params": json.dumps(settings)}
            )

    def make(self, job: str, feature: Feature) -> Cost:
        if feature.action == "regroup":
            return self._job("/v1/jobs", json={"from_job": job, "params": feature.request})[1]
        if feature.action == "object":
            return self._job(f"/v1/jobs/{job}/objects/{OBJECT}", "PUT", json=feature.request)[1]
        return self._job(f"/v1/jobs/{job}/exports", json=feature.request)[1]

    def settle(self) -> None:
        """Wait until the worker is warm and nothing in the service is busy.

        Its readers and previewers go on loading after the worker is ready, and start after a job.
        """
        while True:
            before = self._cpu()
            time.sleep(_IDLE_SECONDS)
            is_idle = self._cpu() - before < _IDLE_SHARE * _IDLE_SECONDS
            if is_idle and self._http.get("/readyz").json().get("workers"):
                return

    def _job(self, url: str, method: str = "POST", **body: Any) -> tuple[str, Cost]:
        cpu, start, first_progress = self._cpu(), time.perf_counter(), None
        answer = self._http.request(method, url, **body).raise_for_status().json()
        job = answer["job"] if method == "PUT" else answer
        while job["status"] in ("queued", "running"):
            time.sleep(_POLL_SECONDS)
            job = self._http.get(f"/v1/jobs/{job['id']}").raise_for_status().json()
            if first_progress is None and job["progress"]["frames_done"]:
                first_progress = time.perf_counter() - start
        wall = time.perf_counter() - start
        if job["status"] != "succeeded":
            sys.exit(f"A job failed: {job['error']}")
        return job["id"], Cost(self._cpu() - cpu, wall, first_progress=first_progress or wall)

    def _cpu(self) -> float:
        total = 0.0
        for process in (self._process, *self._process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total


@contextmanager
def embedded_service(folder: Path) -> Iterator[Service]:
    """`segcore serve` on a free loopback port, whatever other service the environment names."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SEGCORE_")}
    line = [*_SEGCORE, "serve", "--port=0", f"--data-dir={folder / 'service'}"]
    log = folder / "service.log"
    with (
        log.open("w") as file,
        subprocess.Popen(line, env=environment, stdout=file, stderr=file) as process,
    ):
        try:
            while not (address := re.search(r"listening on (http://[\d.:]+)", log.read_text())):
                if process.poll() is not None:
                    sys.exit(f"The service did not start:\n{log.read_text()}")
                time.sleep(_POLL_SECONDS)
            with httpx.Client(base_url=address[1], timeout=120, trust_env=False) as http:
                yield Service(http, psutil.Process(process.pid))
        finally:
            process.terminate()
