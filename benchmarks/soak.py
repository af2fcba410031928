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

from segcore.sample import write_sample
from tests.harness.processes import wait_for
from tests.harness.servers import S3Server
from tests.harness.service import Client, Deployment

KILL_SECONDS = 6


def ask(apis: list[Client], request) -> httpx.Response:
    """Try either API process until one answers, as a load balancer and a patient caller would."""

    def attempt():
        with suppress(httpx.TransportError):
            answer = request(random.choice(apis))
            return answer.status_code != 503 and answer.raise_for_status()

    return wait_for(attempt, 600, 0.2)


def kill_at_random(apis, workers, done: threading.Event, kills: Counter) -> None:
    rng = random.Random(0)
    while not done.wait(rng.uniform(0, 2 * KILL_SECONDS)):
        what = rng.choice(["api", "worker", "helper"])
        process = rng.choice(apis).process if what == "api" else rng.choice(workers)
        if what == "helper":
            for helper in process.descendants():
                with suppress(psutil.NoSuchProcess):
                    helper.kill()
        else:
            process.kill()
            process.start()
        kills[what] += 1


def main(count: int) -> None:
    with TemporaryDirectory() as scratch:
        folder, video = Path(scratch), Path(scratch, "clip.mp4")
        write_sample(video, size=(128, 72), frames=24)
        s3 = S3Server(folder / "s3")
        with Deployment(folder, s3, lease_seconds=5, checkpoint_seconds=0.2) as deployment:
            deployment.processes.append(s3)
            workers = [deployment.worker() for _ in range(2)]
            apis = [deployment.serve() for _ in range(2)]
            expected = apis[0].labels(apis[0].succeeded(apis[0].submit(video)))

            done, kills, began = threading.Event(), Counter(), time.monotonic()
            killer = threading.Thread(target=kill_at_random, args=(apis, workers, done, kills))
            killer.start()
            try:
                ids = []
                for number in range(count):
                    key = {"Idempotency-Key": str(number)}
                    posted = ask(apis, lambda api, key=key: api.post_video(video, headers=key))
                    ids.append(posted.json()["id"])
                    time.sleep(0.2)  # So that submissions meet kills too.
                for status in ("queued", "running", "queued"):
                    url = f"/v1/jobs?status={status}&limit=1"
                    while ask(apis, lambda api, url=url: api.get(url)).json()["items"]:
                        time.sleep(1)
            finally:
                done.set()
                killer.join()

            api, seconds = apis[0], time.monotonic() - began
            wait_for(lambda: api.workers() is not None)
            jobs = [api.succeeded({"id": id}) for id in ids]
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
