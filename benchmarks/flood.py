"""What one tenant feels while another floods the service, and how fast frames play.

make tools && python -m benchmarks.flood [embedded] [scaled]

It fails unless the status p99 stays under 200 ms and every upload is accepted within 2 s.
"""

import asyncio
import json
import multiprocessing
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import machine, table
from segcore.evaluation.sample import write_sample
from tests.harness.servers import S3Server
from tests.harness.service import Client, Deployment

FRAMES, SECONDS = 48, 12
VIEWS = ("source", "mean", "cartoon")
BAD_BODIES = [
    {"kind": "matte", "clicks": [{}] * 300_000},
    {"kind": "matte", "clicks": [{}] * 10_000},
    {"kind": "coco"} | dict.fromkeys(map(str, range(100_000)), 0),
    {"kind": "render", "colours": dict.fromkeys(range(1, 100_000), "#ff0000"), "style": 0},
    {"kind": "matte", "masks": [{"png": "A" * 30_000_000}] * 2, "form": 0},
    {"kind": "gif"},
]

Request = tuple[str, bytes]
"""A request line without its version, and a body."""


async def repeat(port: int, make: Callable[[], Request], answers: Counter[int]) -> None:
    """One connection. Plain sockets, because an HTTP client would cost a core."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while True:
        line, body = make()
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer flood\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write(head.encode())
        for start in range(0, len(body), 2**18):
            writer.write(memoryview(body)[start : start + 2**18])
            await writer.drain()
        answer = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(answer.split(b"content-length: ")[1].split()[0]))
        answers[int(answer.split()[1])] += 1


def flood(port: int, job: str) -> Counter[int]:
    """400 connections of frames, 50 of previews and 60 of bad bodies. Counts the statuses."""
    base, answers = f"/v1/jobs/{job}", Counter[int]()

    def frame() -> Request:
        return f"GET {base}/frames/{random.randrange(FRAMES)}?view={random.choice(VIEWS)}", b""

    def preview() -> Request:
        click = {"frame": random.randrange(FRAMES), "x": random.randrange(854), "y": 240}
        body = {"frame": click["frame"], "clicks": [click], "tracker": "graph"}
        return f"POST {base}/objects/thing/preview", json.dumps(body).encode()

    bad = [(f"POST {base}/exports", json.dumps(body).encode()) for body in BAD_BODIES]
    makers = [frame] * 400 + [preview] * 50 + [lambda request=r: request for r in bad] * 10

    async def run() -> None:
        tasks = [asyncio.create_task(repeat(port, make, answers)) for make in makers]
        ended, _ = await asyncio.wait(tasks, timeout=SECONDS + 1)
        for task in ended:
            task.result()

    asyncio.run(run())
    return answers


def timed(call: Callable[[], object], pause: float) -> list[float]:
    times, end = [], time.perf_counter() + SECONDS
    while (began := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - began)
        time.sleep(pause)
    return times


def playback(api: Client, job: dict, view: str) -> float:
    """Frames a second, in order and two in flight, as the web page asks for them."""

    def get(frame: int) -> None:
        query = {"view": view, "format": "jpeg"}
        api.get(f"/v1/jobs/{job['id']}/frames/{frame}", params=query).raise_for_status()

    get(0)
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(get, range(1, FRAMES)))
    return (FRAMES - 1) / (time.perf_counter() - began)


def measure(flooder: Client, clip: Path) -> tuple[dict[str, str], bool]:
    other = Client(flooder.url, "other")
    job = flooder.succeeded(flooder.submit(clip, params={"preset": "fast"}))
    figures = {f"Playing `{v}`": f"{playback(flooder, job, v):.0f} frames/s" for v in VIEWS}
    own = other.succeeded(other.submit(clip, params={"preset": "fast", "end": 0.1}))

    def upload() -> None:
        other.post("/v1/videos", files={"video": clip.read_bytes()}).raise_for_status()

    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as process, ThreadPoolExecutor(1) as thread:
        process.submit(int).result()  # It has started.
        answers = process.submit(flood, flooder.base_url.port, job["id"])
        time.sleep(0.5)  # It prepares its bodies. The first rush of requests is measured.
        uploading = thread.submit(timed, upload, 1)
        statuses, uploads = timed(lambda: other.job(own), 0.02), uploading.result()
    median, p99 = np.percentile(statuses, [50, 99]) * 1000
    figures |= {
        "Other tenant's status, median / p99": f"{median:.0f} / {p99:.0f} ms",
        "Other tenant's slowest upload": f"{max(uploads):.2f} s",
        "Flood's answers": ", ".join(f"{n}×{code}" for code, n in sorted(answers.result().items())),
    }
    return figures, bool(p99 < 200 and max(uploads) < 2 and 500 not in answers.result())


def main(modes: list[str]) -> None:
    outcomes = []
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_sample(folder / "clip.mp4", size=(854, 480), frames=FRAMES)
        for mode in modes:
            s3 = S3Server(folder / "s3") if mode == "scaled" else None
            (folder / mode).mkdir()
            with Deployment(folder / mode, s3, api_keys="a:flood,b:other", readers=2) as deployment:
                deployment.processes += [s3, deployment.worker()] if s3 else []
                api = deployment.serve(workers=0 if s3 else 1, key="flood")
                outcomes.append(measure(api, folder / "clip.mp4"))
    rows = [(name, *(figures[name] for figures, _ in outcomes)) for name in outcomes[0][0]]
    print(f"{machine()}\n\n{table(['', *modes], rows)}")
    if not all(passed for _, passed in outcomes):
        sys.exit("The other tenant was held up.")


if __name__ == "__main__":
    main(sys.argv[1:] or ["embedded", "scaled"])
