"""How promptly the service answers, embedded and on Redis with S3. Run it on an idle machine.

make tools && python -m benchmarks.latency [embedded] [scaled]
"""

import asyncio
import random
import sys
import time
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from benchmarks.common import machine, table
from benchmarks.loops import RATE, write_loop
from segcore.evaluation.sample import write_sample
from segcore.formats.manifest import Manifest
from tests.harness.processes import wait_for
from tests.harness.servers import S3Server
from tests.harness.service import Client, Deployment, in_phase

CLIENTS, POLL_SECONDS, POLLING_SECONDS = 100, 0.25, 15
ROUND, TEN_MINUTES = 96, 600 * RATE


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


def running_job(api: Client, video: Path) -> dict[str, str]:
    """First progress, polling and cancelling, all on one long job."""
    job, figures = api.submit(video), {}
    began = time.perf_counter()
    wait_for(lambda: in_phase("track")(api.job(job)), pause=0.01)
    figures["First progress, after the 202"] = ms(time.perf_counter() - began)
    for pause, name in ((POLL_SECONDS, "4 times a second"), (0, "without a pause")):
        times = asyncio.run(crowd(api.base_url.port, f"/v1/jobs/{job['id']}", pause))
        rate = f"{len(times) / POLLING_SECONDS:.0f} a second"
        figures[f"Status p99, {CLIENTS} clients {name}"] = f"{ms(np.quantile(times, 0.99))}, {rate}"
    assert api.job(job)["status"] == "running"
    began = time.perf_counter()
    api.post(f"/v1/jobs/{job['id']}/cancel")
    wait_for(lambda: not api.deployment.scratch_files(), pause=0.01)
    figures["Cancel, until the worker has cleared up"] = ms(time.perf_counter() - began)
    return figures


def single_frames(api: Client, clip: Path, long_source: Path, folder: Path) -> dict[str, str]:
    """Frames of a ten-minute result: a short job whose stored files are replaced by loops."""
    job = api.succeeded(api.submit(clip))
    (folder / "short.mkv").write_bytes(api.artefact(job, "labels.mkv"))
    loop_labels(folder / "short.mkv", folder / "labels.mkv")
    loop_manifest(Manifest.parse(api.artefact(job, "manifest.json"))).write(
        folder / "manifest.json"
    )
    for path in (folder / "labels.mkv", folder / "manifest.json"):
        [key] = [key for key in api.deployment.stored(job["id"]) if key.endswith(path.name)]
        api.deployment.overwrite(key, path)
    api.deployment.overwrite(f"videos/{job['video_id']}/source", long_source)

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
        "frames": short.frames.model_copy(update={"time": frames / RATE, "source_index": frames}),
        "shots": [shot.model_copy(update={"last_frame": TEN_MINUTES - 1, "merges": merges})],
        "regions": tiled(short.regions, ["id"]),
    }
    return short.model_copy(update=update)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


def main(modes: list[str]) -> None:
    random.seed(0)
    columns = []
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        clip, long = folder / "clip.mp4", folder / "long.mp4"
        write_sample(clip, frames=ROUND)
        write_loop(clip, long, (854, 480), TEN_MINUTES)
        for mode in modes:
            s3 = S3Server(folder / "s3") if mode == "scaled" else None
            (folder / mode).mkdir()
            with Deployment(folder / mode, s3) as deployment:
                deployment.processes += [s3, deployment.worker()] if s3 else []
                api = deployment.serve(workers=0 if s3 else 1)
                figures = single_frames(api, clip, long, folder / mode)
                columns.append(running_job(api, long) | figures)
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    print(f"{machine()}\n\n{table(['', *modes], rows)}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["embedded", "scaled"])
