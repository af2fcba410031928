"""The HTTP client behind `segcore submit`."""

import hashlib
import io
import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import httpx

from app.cli.bars import Bars
from segcore.client.models import Artefact, Job
from segcore.errors import SegcoreError
from segcore.formats.destination import replacing_result
from segcore.formats.manifest import MANIFEST

_POLL_SECONDS = 0.2
_PATIENCE_SECONDS = 300


class Client:
    """Once it has reached the service, it outlasts restarts, outages and a full queue."""

    def __init__(self, url: str, api_key: str | None, bars: Bars) -> None:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._bars = bars
        try:
            self._http = httpx.Client(
                base_url=url, headers=headers, follow_redirects=True, timeout=120
            )
            # This also tries the key before a long upload.
            _raise_problem(self._http.get("/v1/jobs", params={"limit": 1}))
        except (httpx.TransportError, httpx.InvalidURL) as error:
            message = f"Cannot reach a service at {url} ({error}). Is `segcore serve` running?"
            raise SegcoreError("unreachable", message) from None

    def post(self, video: Path, params: dict[str, Any], parameter_set: str | None) -> Job:
        fields = {"params": json.dumps(params), "parameter_set": parameter_set or ""}
        headers = {"Idempotency-Key": uuid4().hex}
        with TemporaryDirectory() as scratch:
            if video.is_dir():
                video = Path(shutil.make_archive(f"{scratch}/{video.resolve().name}", "zip", video))
            name = video.name.encode(errors="replace").decode()
            with _WatchedFile(video, self._bars) as file:
                files = {"video": (name, file)}
                answer = self._patiently(
                    lambda: self._http.post("/v1/jobs", data=fields, files=files, headers=headers)
                )
        return Job.model_validate_json(answer.content)

    def follow(self, job: Job) -> Job:
        """Wait for a job to succeed."""
        url = f"/v1/jobs/{job.id}"
        while job.status in ("queued", "running"):
            if job.status == "queued":
                self._bars.show("queued", 0, None, f"position {job.queue_position}")
            elif job.progress.phase in ("track", "finish"):
                self._bars(job.progress)
            time.sleep(_POLL_SECONDS)
            job = Job.model_validate_json(self._patiently(lambda: self._http.get(url)).content)
        if job.error:
            raise SegcoreError(job.error.code, f"Job {job.id} failed: {job.error.message}")
        if job.status == "cancelled":
            raise SegcoreError("cancelled", f"Job {job.id} was cancelled.")
        return job

    def download(self, job: Job, out: Path, source: Path) -> None:
        """Nothing in `out` is replaced until every file has arrived whole."""
        files = {Path(artefact.name).name: artefact for artefact in job.artefacts}
        with replacing_result(out, source, files.keys() - {MANIFEST}) as stage:
            for name, artefact in files.items():
                self._fetch(artefact, stage / name)

    def _fetch(self, artefact: Artefact, path: Path) -> None:
        def get() -> httpx.Response:
            with self._http.stream("GET", artefact.url) as answer, path.open("wb") as file:
                if answer.is_error:
                    answer.read()
                for chunk in answer.iter_bytes():
                    file.write(chunk)
                    self._bars.show("download", file.tell(), artefact.bytes, path.name)
            return answer

        self._patiently(get)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != artefact.sha256:
                raise SegcoreError("damaged_download", f"{artefact.name} arrived damaged.")

    def _patiently(self, request: Callable[[], httpx.Response]) -> httpx.Response:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                answer = request()
            except httpx.TransportError as error:
                if time.monotonic() > deadline:
                    raise SegcoreError("unreachable", f"Lost the service: {error}") from None
                time.sleep(1)
                continue
            if answer.status_code not in (429, 502, 503, 504) or time.monotonic() > deadline:
                _raise_problem(answer)
                return answer
            pause = answer.headers.get("Retry-After", "")
            time.sleep(int(pause) if pause.isdigit() else 1)


class _WatchedFile(io.FileIO):
    def __init__(self, path: Path, bars: Bars) -> None:
        super().__init__(path)
        self._bars, self._size = bars, path.stat().st_size

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self._bars.show("upload", self.tell(), self._size, f"{self.tell() / 1e6:.1f} MB")
        return data


def _raise_problem(answer: httpx.Response) -> None:
    if answer.headers.get("content-type") == "application/problem+json":
        raise SegcoreError(answer.json()["code"], answer.json()["detail"])
    if answer.is_error:
        raise SegcoreError("http_error", f"The server answered {answer.status_code}.")
