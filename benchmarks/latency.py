"""How promptly the service answers, with a worker on every core. Run it on an idle machine.

    make tools && python -m benchmarks.latency [embedded] [scaled] [MEASURE...]

Measures: `frames` of a ten-minute result; `status` of a running job, and cancelling it; `turns`,
a short job's wait under an hour's job and under a long export; `previews` of objects.
"""

import asyncio
import os
import random
import sys
import time
from datetime import datetime
from fractions import Fraction
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from benchmarks.common import machine, table
from benchmarks.loops import RATE, write_loop
from segcore._util.machine import usable_cores
from segcore.evaluation.sample import write_sample
from segcore.formats.manifest import Frames, Manifest
from segcore.objects.trackers import available_trackers
from tests.harness.processes import wait_for
from tests.harness.servers import S3Server
from tests.harness.service import Client, Deployment, in_phase

CLIENTS, POLL_SECONDS, POLLING_SECONDS = 100, 0.25, 15
ROUND, TEN_MINUTES = 96, 600 * RATE
MOMENTS = "created", "started", "finished"


async def poll(port: int, path: str, pause: float) -> list[float]:
    """One client on one connection. Plain sockets, because an HTTP client would cost a core."""
    await asyncio.sleep(random.uniform(0, POLL_SECONDS))
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    times, end = [], time.perf_counter() + POLLING_SECONDS
    while (began := time.perf_counter()) < end:
        writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        times.append(time.perf_counter() - began)
        await asyncio.sleep(max(0, pause - times[-1]))
    writer.close()
    return times


async def crowd(port: int, path: str, pause: float) -> list[float]:
    clients = await asyncio.gather(*(poll(port, path, pause) for _ in range(CLIENTS)))
    return [seconds for times in clients for seconds in times]


def running_job(api: Client, folder: Path) -> dict[str, str]:
    """First progress, polling and cancelling, all on one long job."""
    job, figures = api.submit(loop(folder, (854, 480), TEN_MINUTES)), {}
    began = time.perf_counter()
    wait_for(lambda: in_phase("track")(api.job(job)), pause=0.01)
    figures["First progress, after the 202"] = ms(time.perf_counter() - began)
    for pause, name in ((POLL_SECONDS, "4 times a second"), (0, "without a pause")):
        times = asyncio.run(crowd(api.base_url.port, f"/v1/jobs/{job['id']}", pause))
        rate = f"{len(times) / POLLING_SECONDS:.0f} a second"
        figures[f"Status p99, {CLIENTS} clients {name}"] = f"{ms(np.quantile(times, 0.99))}, {rate}"
    assert api.job(job)["status"] == "running"
    return figures | {"Cancel, until every step has stopped": ms(cancel(api, job))}


def cancel(api: Client, job: dict) -> float:
    began = time.perf_counter()
    api.post(f"/v1/jobs/{job['id']}/cancel")
    events = partial(api.deployment.events, job_id=job["id"])
    wait_for(lambda: len(events("step ")) >= 2 * len(events("step started")), pause=0.02)
    return time.perf_counter() - began


def turns(api: Client, folder: Path) -> dict[str, str]:
    """How long a short job and a short export wait, while one long job has every slot."""
    clip, figures = sample(folder), {}
    short = api.succeeded(api.submit(clip))
    exports = f"/v1/jobs/{short['id']}/exports"

    def waits(long: dict, phase: str) -> str:
        api.wait(long, in_phase(phase, 10))
        times = []
        for url, body in [
            ("/v1/jobs", {"video_id": short["video_id"], "params": {"end": 1}}),
            (exports, {"kind": "labels", "last_frame": 10}),
        ] * 2:
            time.sleep(random.uniform(0, 2))
            job = api.succeeded(api.post(url, json=body).json())
            created, *ends = (datetime.fromisoformat(job[f"{at}_at"]) for at in MOMENTS)
            times.append([(end - created).total_seconds() for end in ends])
        assert api.job(long)["status"] == "running"
        start, end = np.max(times, axis=0)
        return f"{start:.1f} s / {end:.1f} s; cancelled in {ms(cancel(api, long))}"

    with loop(folder, (1920, 1080), 6 * TEN_MINUTES).open("rb") as file:
        hour = api.post("/v1/jobs", files={"video": file}).json()
    figures["Short job under an hour of 1080p, worst start / end"] = waits(hour, "track")
    url = f"/v1/jobs/{ten_minute_result(api, folder)['id']}/exports"
    export = api.post(url, json={"kind": "render", "style": "cartoon"}).json()
    figures["Short job under a ten-minute export, worst start / end"] = waits(export, "export")
    return figures


def previews(api: Client, folder: Path) -> dict[str, str]:
    """Three clicks on each of five frames at 480p, with each tracker that is installed."""
    job, figures = api.succeeded(api.submit(sample(folder))), {}
    url, frames = f"/v1/jobs/{job['id']}/objects/thing/preview", iter(range(1, ROUND, 4))

    def clicks(tracker: str, frame: int) -> list[float]:
        all_clicks = [{"frame": frame, "x": x, "y": 240} for x in (400, 440, 480)]
        bodies = ({"frame": frame, "clicks": all_clicks[:n], "tracker": tracker} for n in (1, 2, 3))
        answers = (api.post(url, json=body).raise_for_status() for body in bodies)
        return [answer.elapsed.total_seconds() for answer in answers]

    clicks("graph", 0)  # Waits until the worker's process for previews is warm.
    for state in ("idle", "busy"):
        if state == "busy":
            long = api.wait(api.submit(loop(folder, (854, 480), TEN_MINUTES)), in_phase("track"))
        for tracker in available_trackers():
            times = np.array([clicks(tracker, next(frames)) for _ in range(5)])
            for name, some in (("first click", times[:, 0]), ("further", times[:, 1:])):
                figures[f"Preview `{tracker}`, {state}, {name}, median / worst"] = (
                    f"{ms(np.median(some))} / {ms(some.max())}"
                )
    cancel(api, long)
    return figures


@cache
def sample(folder: Path) -> Path:
    write_sample(folder / "clip.mp4", frames=ROUND)
    return folder / "clip.mp4"


@cache
def loop(folder: Path, size: tuple[int, int], frames: int) -> Path:
    write_loop(sample(folder), folder / f"loop-{frames}.mp4", size, frames)
    return folder / f"loop-{frames}.mp4"


def ten_minute_result(api: Client, folder: Path) -> dict:
    """A short job whose stored files are replaced by loops."""
    job = api.succeeded(api.submit(sample(folder)))
    (folder / "short.mkv").write_bytes(api.artefact(job, "labels.mkv"))
    loop_labels(folder / "short.mkv", folder / "labels.mkv")
    manifest, source = (
        Manifest.parse(api.artefact(job, "manifest.json")),
        loop(folder, (854, 480), TEN_MINUTES),
    )
    loop_manifest(manifest).write(folder / "manifest.json")
    for path in (folder / "labels.mkv", folder / "manifest.json"):
        [key] = [
            key for key in api.deployment.stored(f"{job['id']}/results/") if key.endswith(path.name)
        ]
        api.deployment.overwrite(key, path)
    api.deployment.overwrite(f"videos/{job['video_id']}/source", source)
    return job


def single_frames(api: Client, folder: Path) -> dict[str, str]:
    job = ten_minute_result(api, folder)

    def fetch(query: str) -> float:
        url = f"/v1/jobs/{job['id']}/frames/{random.randrange(TEN_MINUTES)}?{query}"
        return api.get(url).raise_for_status().elapsed.total_seconds()

    figures = {"First frame asked for, labels": ms(fetch("view=labels"))}
    for query in ("view=labels", "view=labels&regions=20", "view=source", "view=cartoon"):
        times = [fetch(query) for _ in range(30)]
        figures[f"Frame `{query}`, median / worst of 30"] = (
            f"{ms(np.median(times))} / {ms(max(times))}"
        )
    return figures


def loop_labels(short: Path, long: Path) -> None:
    with av.open(short) as source, av.open(long, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [bytes(packet) for packet in source.demux(video=0) if packet.size]
        for index, data in enumerate(islice(cycle(packets), TEN_MINUTES)):
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe, packet.time_base = stream, True, Fraction(1, RATE)
            packet.pts = packet.dts = index
            target.mux(packet)


def loop_manifest(short: Manifest) -> Manifest:
    """As large as a real one: each round brings as many new ids as the first."""
    rounds, step = TEN_MINUTES // ROUND, int(short.regions.id.max())

    def tiled(columns, ids):
        new = {name: np.concatenate([column] * rounds) for name, column in columns}
        for name in ids:
            new[name] = np.concatenate([dict(columns)[name] + k * step for k in range(rounds)])
        return columns.model_copy(update=new)

    [shot], frames = short.shots, np.arange(TEN_MINUTES)
    merges = tiled(shot.merges, ["kept", "absorbed"])
    merges.regions[len(shot.merges.kept) :] = shot.merges.regions[-1]
    update = {
        "frame_count": TEN_MINUTES,
        "end_time": 600.0,
        "frames": Frames(time=frames / RATE, source_index=frames),
        "shots": [shot.model_copy(update={"last_frame": TEN_MINUTES - 1, "merges": merges})],
        "regions": tiled(short.regions, ["id"]),
    }
    return short.model_copy(update=update)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


def main(words: list[str]) -> None:
    random.seed(0)
    measures = {
        "frames": single_frames,
        "status": running_job,
        "turns": turns,
        "previews": previews,
    }
    modes = [mode for mode in ("embedded", "scaled") if mode in words] or ["embedded", "scaled"]
    names = [name for name in measures if name in words] or list(measures)
    settings = {"threads": usable_cores(), "previewers": int("previews" in names)}
    settings["sam2"] = os.environ.get("SEGCORE_SAM2", "")
    columns = []
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for mode in modes:
            s3 = S3Server(folder / "s3") if mode == "scaled" else None
            with Deployment(folder / mode, s3, **settings) as deployment:
                deployment.processes += [s3] if s3 else []
                deployment.worker()
                api = deployment.serve()
                wait_for(api.workers)
                columns.append(
                    {k: v for name in names for k, v in measures[name](api, folder).items()}
                )
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    print(f"{machine()}\n\n{table(['', *modes], rows)}")


if __name__ == "__main__":
    main(sys.argv[1:])
