"""A deployment of the service as real processes, and a client for it."""

import hashlib
import io
import json
import os
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import httpx

from tests.harness.processes import Process, free_port, wait_for
from tests.harness.servers import RedisServer

SEGCORE = Path(sys.executable).with_name("segcore")
CHEAP = {"regions": 20, "tracking": {"pixels": 6000, "labels": 60}}
"""Parameters with which the long video takes a few seconds, shared between both passes."""
ENDED = ("succeeded", "failed", "cancelled")


def labels_digest(file):
    """The number of frames in a label video, and a hash of their pixels and times."""
    digest, count = hashlib.sha256(), 0
    with av.open(file) as container:
        for frame in container.decode(video=0):
            digest.update(frame.to_ndarray(format="rgb24").tobytes() + str(frame.time).encode())
            count += 1
    return count, digest.hexdigest()


class Client(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(
            base_url=url, headers=headers, follow_redirects=True, timeout=90, trust_env=False
        )
        self.url = url

    def post_video(self, video, *, name="clip.mp4", headers=None, **fields):
        """POST /v1/jobs with a path or bytes, and return the answer whatever it is."""
        content = video if isinstance(video, bytes) else video.read_bytes()
        data = {k: json.dumps(v) if isinstance(v, dict) else str(v) for k, v in fields.items()}
        return self.post("/v1/jobs", files={"video": (name, content)}, data=data, headers=headers)

    def submit(self, video, **fields):
        answer = self.post_video(video, **fields)
        assert answer.status_code == 202, answer.text
        return answer.json()

    def job(self, job):
        return self.get(f"/v1/jobs/{job['id']}").raise_for_status().json()

    def wait(self, job, until=lambda job: job["status"] in ENDED, seconds=240):
        def reached():
            now = self.job(job)
            assert until(now) or now["status"] not in ENDED, now
            return until(now) and now

        return wait_for(reached, seconds)

    def succeeded(self, job):
        return self.wait(job, lambda job: job["status"] == "succeeded")

    def artefact(self, job, name):
        return self.get(f"/v1/jobs/{job['id']}/artefacts/{name}").raise_for_status().content

    def labels(self, job):
        return labels_digest(io.BytesIO(self.artefact(job, "labels.mkv")))

    def workers(self):
        """The number of warm workers, or None while the service is not ready."""
        with suppress(httpx.TransportError):
            return self.get("/readyz").json().get("workers")


class Deployment:
    """Embedded, or on Redis and S3 if given an S3 server. Settings are keywords in lower case.

    A worker runs one step at a time, and has no `sam2`, unless `threads` or `sam2` say otherwise.
    """

    def __init__(self, folder, s3=None, **settings):
        self.folder, self.s3, self.processes = folder, s3, []
        self.env = _variables({"readers": 1, "threads": 1, "sam2": "off"} | settings)
        paths = Path(__file__).with_name("hold"), os.environ.get("PYTHONPATH")
        self.env["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
        self.env["SEGCORE_HOLD"] = folder / "hold"
        folder.mkdir(parents=True, exist_ok=True)
        self.hold()
        if s3:
            self.redis = self._keep(RedisServer(folder / "redis"))
            self.env |= s3.settings() | {"SEGCORE_REDIS_URL": self.redis.url}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()

    def run(self, *arguments, settings=None, **options):
        """Start a `segcore` command. On Redis and S3, no two processes share a data folder."""
        name = f"{arguments[0]}-{len(self.processes)}"
        data = self.folder / (name if self.s3 else "data")
        env = self.env | {"SEGCORE_DATA_DIR": data} | _variables(settings or {})
        process = Process([SEGCORE, *arguments], env, self.folder / f"{name}.log", **options)
        process.data = data
        return self._keep(process)

    def hold(self, *steps):
        """From now on, steps of these kinds or names do their work and then wait to finish."""
        draft = self.folder / "hold.draft"  # A step must never read a half-written list.
        draft.write_text(" ".join(steps))
        draft.replace(self.env["SEGCORE_HOLD"])

    @contextmanager
    def holding(self, *steps):
        self.hold(*steps)
        try:
            yield
        finally:
            self.hold()

    def events(self, message="", **facts):
        """Log lines of all its processes, as `Process.events` gives them."""
        own = (process for process in self.processes if hasattr(process, "data"))
        return [event for process in own for event in process.events(message, **facts)]

    def held(self, job, count=1):
        """Wait until a job's steps have been held so often, and return the last log line."""
        events = wait_for(lambda: self.events("held", job_id=job["id"])[count - 1 :])
        return max(events, key=lambda event: event["time"])

    def worker(self, **settings):
        return self.run("worker", settings=settings)

    def serve(self, workers=0, key=None, settings=None, **options):
        """Start an API process, and return a client for it once it answers."""
        port = free_port()
        client = Client(f"http://127.0.0.1:{port}", key)
        arguments = "serve", f"--port={port}", f"--workers={workers}"
        client.process = self.run(*arguments, settings=settings, **options)
        client.deployment = self

        def ready():
            assert client.process.popen.poll() is None, client.process.log.read_text()
            return client.workers() is not None

        wait_for(ready, pause=0.2)
        return client

    def stored(self, containing=""):
        """The keys in the object store."""
        if self.s3:
            pages = self.s3.client.get_paginator("list_objects_v2")
            pages = pages.paginate(Bucket=self.env["SEGCORE_S3_BUCKET"])
            keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
        else:
            root = self.folder / "data" / "objects"
            keys = [str(path.relative_to(root)) for path in _files(root)]
        return {key for key in keys if containing in key}

    def overwrite(self, key, path):
        if self.s3:
            self.s3.client.upload_file(str(path), self.env["SEGCORE_S3_BUCKET"], key)
        else:
            shutil.copyfile(path, self.folder / "data" / "objects" / key)

    def scratch_files(self):
        """Apart from those by which a worker's processes say that they are warm."""
        files = (path for scratch in self.folder.glob("*/scratch") for path in _files(scratch))
        return [path for path in files if not path.name.isdigit()]

    def _keep(self, process):
        self.processes.append(process)
        return process


def _files(root):
    """Not by glob, which fails if a folder is deleted meanwhile."""
    return [Path(folder, name) for folder, _, names in os.walk(root) for name in names]


def _variables(settings):
    return {f"SEGCORE_{name.upper()}": value for name, value in settings.items()}


def problem(answer, status, code):
    """Check that an answer is this problem, and return its message."""
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    assert (answer.json()["status"], answer.json()["code"]) == (status, code), answer.text
    return answer.json()["detail"]


def in_phase(phase, frames=1):
    """A condition for `Client.wait`."""

    def reached(job):
        progress = job["progress"]
        there = progress["phase"] == phase and progress["frames_done"] >= frames
        return there and job["status"] == "running"

    return reached
