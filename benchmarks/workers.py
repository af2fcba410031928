"""One shot of 1,200 frames at 480p, on one one-core worker and on two. Run it on an idle machine.

    make tools && python -m benchmarks.workers [embedded] [FRAMES]

It uses Redis and S3 unless told `embedded`. Those servers and the API share the same cores, and
their CPU time is listed with that of the workers' own processes, beside the steps'. A slot is idle
while its worker has no step.
"""

import sys
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.common import footage, machine, table
from benchmarks.loops import write_loop
from tests.harness.processes import wait_for
from tests.harness.servers import S3Server
from tests.harness.service import ENDED, Client, Deployment

HEADER = "Workers", "Seconds", "Steps' CPU", "Other CPU", "Idle slots", "Speed-up"


def servers_cpu(deployment: Deployment) -> float:
    own = (psutil.Process(process.popen.pid) for process in deployment.processes)
    return sum(sum(process.cpu_times()[:2]) for process in own)


def timed(api: Client, video: Path, workers: int) -> tuple[dict, list[float]]:
    submitted, cpu = api.submit(video), servers_cpu(api.deployment)
    job = wait_for(lambda: (now := api.job(submitted))["status"] in ENDED and now, 900, pause=1)
    assert job["status"] == "succeeded", job["error"]
    began, ended = (datetime.fromisoformat(job[name]) for name in ("created_at", "finished_at"))
    wall, cpu = (ended - began).total_seconds(), servers_cpu(api.deployment) - cpu
    busy = sum(step["seconds"] for step in api.deployment.events("step finished", job_id=job["id"]))
    return job, [wall, job["usage"]["cpu_seconds"], cpu, workers * wall - busy]


def main(embedded: bool, frames: int) -> None:
    with TemporaryDirectory() as scratch:
        folder, video = Path(scratch), Path(scratch, "loop.mp4")
        write_loop(
            footage() / "clips" / "davis-dance-twirl" / "video.mp4", video, (854, 480), frames
        )
        s3 = None if embedded else S3Server(folder / "s3")
        with Deployment(folder, s3, previewers=0) as deployment:
            deployment.processes += [s3] if s3 else []
            api, runs = deployment.serve(), []
            for count in (1, 2):
                deployment.worker()
                wait_for(lambda count=count: api.workers() == count)
                runs.append(timed(api, video, count))
            assert api.labels(runs[0][0]) == api.labels(runs[1][0])
    rows = [
        (count, *(f"{value:.1f}" for value in seconds), f"{runs[0][1][0] / seconds[0]:.2f}")
        for count, (_, seconds) in enumerate(runs, 1)
    ]
    print(f"{machine()}\n\n{table(HEADER, rows)}")


if __name__ == "__main__":
    main("embedded" in sys.argv, next((int(word) for word in sys.argv if word.isdigit()), 1200))
