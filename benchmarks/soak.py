"""Many small jobs on Redis and S3, while API processes, workers and their helpers are killed.

    make tools && python -m benchmarks.soak [JOBS]

Ends with an error unless every job succeeded exactly once, with the labels of an undisturbed run.
"""

import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from segcore.evaluation.sample import write_sample
from tests.harness.processes import wait_for
from tests.harness.servers import S3Server
from tests.harness.service import CHEAP, Client, Deployment

JOBS_PER_KILL = 10


def ask(apis: list[Client], request) -> httpx.Response:
    """Try either API process until one answers, as a load balancer and a patient caller would."""

    def attempt():
        with suppress(httpx.TransportError):
            answer = request(random.choice(apis))
            return answer.status_code != 503 and answer.raise_for_status()

    return wait_for(attempt, 600, 0.2)


def kill_one(apis, workers, kills: Counter) -> None:
    what = random.choice(["api", "worker", "helper"])
    process = random.choice(apis).process if what == "api" else random.choice(workers)
    if what == "helper":
        for helper in process.descendants():
            with suppress(psutil.NoSuchProcess):
                helper.kill()
    else:
        process.kill()
        process.start()
    kills[what] += 1


def wait_until_fewer(apis: list[Client], status: str, count: int) -> None:
    url = f"/v1/jobs?status={status}&limit={count}"
    wait_for(lambda: len(ask(apis, lambda api: api.get(url)).json()["items"]) < count, 600, 0.2)


def main(count: int) -> None:
    with TemporaryDirectory() as scratch:
        folder, video = Path(scratch), Path(scratch, "clip.mp4")
        write_sample(video, size=(128, 72), frames=12)
        s3 = S3Server(folder / "s3")
        with Deployment(folder, s3, lease_seconds=5, checkpoint_seconds=0.1) as deployment:
            deployment.processes.append(s3)
            workers = [deployment.worker() for _ in range(2)]
            apis = [deployment.serve() for _ in range(2)]
            expected = apis[0].labels(apis[0].succeeded(apis[0].submit(video, params=CHEAP)))

            ids, kills, began, killer = [], Counter(), time.monotonic(), None
            for number in range(count):
                wait_until_fewer(apis, "queued", 6)
                # Paced by jobs and not by the clock, so a slow machine meets as many kills.
                if number % JOBS_PER_KILL == 0:
                    killer = threading.Timer(
                        random.uniform(0, 0.1), kill_one, (apis, workers, kills)
                    )
                    killer.start()
                fields = {"headers": {"Idempotency-Key": str(number)}, "params": CHEAP}
                ids.append(ask(apis, lambda api, f=fields: api.post_video(video, **f)).json()["id"])
                killer.join()
            wait_until_fewer(apis, "queued", 1)

            api = apis[0]
            wait_for(lambda: api.workers() is not None)
            jobs = [api.succeeded({"id": id}) for id in ids]
            seconds = time.monotonic() - began
            assert all(api.labels(job) == expected for job in jobs)
            # Counted in the transaction that ends a job. One more: the undisturbed run.
            ended = [
                s for s in api.get("/metrics").text.split("\n") if s.startswith("segcore_jobs_t")
            ]
            assert [float(line.split()[-1]) for line in ended] == [count + 1], ended
            wait_for(lambda: len(deployment.stored("jobs/")) == 4 * (count + 1))
            attempts = dict(sorted(Counter(job["attempt"] for job in jobs).items()))
    print(f"{len(set(ids))} jobs succeeded once each, with equal labels, in {seconds:.0f} s.")
    print(f"Kills: {dict(kills)}. Jobs by number of attempts: {attempts}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
