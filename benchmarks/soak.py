"""Whether the service gives the same labels whatever happens to it, on Redis and S3.

    make tools && python -m benchmarks.soak [JOBS] | steps | clips

With a number: that many small jobs, while API processes, workers and their pools are killed.
With `steps`: one job with an object and an export, whose worker is killed in each kind of step.
With `clips`: every real clip on two workers, against the library on one core.

Each ends with an error unless every job succeeded once, with the labels of an undisturbed run.
"""

import io
import json
import random
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.common import footage
from segcore import Params, segment_video
from segcore.evaluation.sample import write_sample
from tests.harness.processes import wait_for
from tests.harness.servers import S3Server
from tests.harness.service import CHEAP, Client, Deployment, labels_digest

JOBS_PER_KILL = 10
FILES_PER_JOB = 5  # Three artefacts, the supervoxels and the record.


def ask(apis: list[Client], request) -> httpx.Response:
    """Try either API process until one answers, as a load balancer and a patient caller would."""

    def attempt():
        with suppress(httpx.TransportError):
            answer = request(random.choice(apis))
            return answer.status_code != 503 and answer.raise_for_status()

    return wait_for(attempt, 600, 0.2)


def kill_one(apis, workers, kills: Counter) -> None:
    what = random.choice(["api", "worker", "pool"])
    process = random.choice(apis).process if what == "api" else random.choice(workers)
    assert process.popen.poll() is None, process.log.read_text()
    if what == "pool":
        for member in process.descendants():
            with suppress(psutil.NoSuchProcess):
                member.kill()
    else:
        process.kill()
        process.start()
    kills[what] += 1


def wait_until_fewer(apis: list[Client], status: str, count: int) -> None:
    url = f"/v1/jobs?status={status}&limit={count}"
    wait_for(lambda: len(ask(apis, lambda api: api.get(url)).json()["items"]) < count, 600, 0.2)


@contextmanager
def service(folder: Path) -> Iterator[Deployment]:
    s3 = S3Server(folder / "s3")
    with Deployment(folder, s3, lease_seconds=5, previewers=0) as deployment:
        deployment.processes.append(s3)
        yield deployment


def on_one_core(video: Path, folder: Path, params: dict) -> tuple[int, str]:
    segment_video(video, folder / "library", Params(**params), threads=1)
    return labels_digest(folder / "library" / "labels.mkv")


def many_jobs(folder: Path, count: int) -> None:
    video = folder / "clip.mp4"
    write_sample(video, size=(128, 72), frames=12)
    expected = on_one_core(video, folder, CHEAP)
    with service(folder) as deployment:
        workers = [deployment.worker() for _ in range(2)]
        apis = [deployment.serve() for _ in range(2)]
        ids, kills, began, killer = [], Counter(), time.monotonic(), None
        for number in range(count):
            wait_until_fewer(apis, "queued", 6)
            # Paced by jobs and not by the clock, so a slow machine meets as many kills.
            if number % JOBS_PER_KILL == JOBS_PER_KILL - 1:
                killer = threading.Timer(random.uniform(0, 0.1), kill_one, (apis, workers, kills))
                killer.start()
            fields = {"headers": {"Idempotency-Key": str(number)}, "params": CHEAP}
            ids.append(ask(apis, lambda api, f=fields: api.post_video(video, **f)).json()["id"])
            if killer:
                killer.join()
        wait_until_fewer(apis, "queued", 1)

        api = apis[0]
        wait_for(lambda: api.workers() is not None)
        jobs = [api.succeeded({"id": id}) for id in ids]
        seconds = time.monotonic() - began
        assert all(api.labels(job) == expected for job in jobs)
        # Counted in the transaction that ends a job.
        lines = api.get("/metrics").text.split("\n")
        ended = [float(line.split()[-1]) for line in lines if line.startswith("segcore_jobs_total")]
        assert sum(ended) == count, ended
        wait_for(lambda: len(deployment.stored("jobs/")) == FILES_PER_JOB * count)
        attempts = dict(sorted(Counter(job["attempt"] for job in jobs).items()))
    print(f"{len(set(ids))} jobs succeeded once each, with equal labels, in {seconds:.0f} s.")
    print(f"Kills: {dict(kills)}. Jobs by number of attempts: {attempts}.")


def each_kind_of_step(folder: Path) -> None:
    video = folder / "clip.mp4"
    write_sample(video, size=(128, 72), frames=150)
    fields = {
        "params": CHEAP,
        "objects": {"thing": {"boxes": [{"left": 40, "top": 20, "width": 40, "height": 30}]}},
        "exports": json.dumps([{"kind": "matte", "objects": ["thing"], "edge": "hard"}]),
    }
    with service(folder) as deployment:
        worker, api = deployment.worker(), deployment.serve()

        def digests(job: dict) -> list[tuple[int, str]]:
            matte = api.artefact(api.succeeded(job["exports"][0]), "matte.mkv")
            return [api.labels(job), labels_digest(io.BytesIO(matte))]

        expected = digests(api.submit(video, **fields))
        assert expected[0] == on_one_core(video, folder, CHEAP)
        kinds = {event["step"].rpartition("-")[0] for event in worker.events("step started")}
        left = set(kinds)
        deployment.hold(*left)
        job = api.submit(video, **fields)
        while left:
            held = wait_for(lambda: worker.events("held")[len(kinds) - len(left) :])[0]
            worker.kill()
            shutil.rmtree(worker.data)
            left.remove(held["step"].rpartition("-")[0])
            deployment.hold(*left)
            worker.start()
        assert digests(job) == expected
    print(f"Equal labels and matte after kill -9 in each of: {', '.join(sorted(kinds))}.")


def real_clips(folder: Path) -> None:
    videos = sorted(footage().glob("clips/*/video.mp4"))
    with service(folder) as deployment:
        workers, api = [deployment.worker(), deployment.worker()], deployment.serve()
        for video in videos:
            job = api.succeeded(api.submit(video))
            assert api.labels(job) == on_one_core(video, folder, {}), video
            shares = [len(worker.events("step finished", job_id=job["id"])) for worker in workers]
            print(f"{video.parent.name}: equal labels; the workers ran {shares} steps.")


if __name__ == "__main__":
    choice = sys.argv[1] if len(sys.argv) > 1 else "200"
    with TemporaryDirectory() as scratch:
        if choice.isdigit():
            many_jobs(Path(scratch), int(choice))
        else:
            {"steps": each_kind_of_step, "clips": real_clips}[choice](Path(scratch))
