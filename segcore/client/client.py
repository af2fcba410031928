"""A typed client of the HTTP service."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote
from uuid import uuid4

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from segcore.client.downloads import save_files, save_result
from segcore.client.models.jobs import IncludedJob, Job, JobOptions, JobRequest, Links
from segcore.client.models.objects import TrackedObject, TrackedObjects
from segcore.client.models.videos import Video
from segcore.client.transport import ServiceError, TransferCallback, Transport
from segcore.client.uploads import as_one_file, sent_name, upload_in_parts
from segcore.objects.prompts import Prompts
from segcore.params import Params
from segcore.results.exports.spec import ExportSpec

DEFAULT_URL = "http://127.0.0.1:8000"
ONE_REQUEST_BYTES = 32 << 20
"""A larger video is sent in parts."""
_POLL_SECONDS = (0.05, 1.0)  # The pause grows from the first to the second.
_ACTIVE = ("queued", "running")

Json = Mapping[str, Any]
JobCallback = Callable[[Job], None]


class Options(TypedDict, total=False):
    """What any job takes. `JobOptions` explains them."""

    priority: int
    metadata: dict[str, Any]
    webhook_url: str
    expires_at: datetime
    destination: str
    idempotency_key: str
    """Your own, so that a program that is run again gets the same job. By default, a random one."""


class Client:
    """Calls a segcore service. Threads can share it. Wherever a call takes a job, its id will do.

    `url` and `api_key` default to SEGCORE_URL and SEGCORE_API_KEY. Once the service has answered,
    a request is repeated for up to `patience` seconds through restarts, outages and a full queue,
    and never makes a second job. A refusal or a failed job raises `ServiceError`.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, patience: float = 300
    ) -> None:
        url = url or os.environ.get("SEGCORE_URL") or DEFAULT_URL
        self._transport = Transport(url, api_key or os.environ.get("SEGCORE_API_KEY"), patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def submit(
        self,
        video: str | Path | Video,
        params: Params | Json | None = None,
        *,
        parameter_set: str | None = None,
        objects: Mapping[str, Prompts | Json] | None = None,
        exports: Sequence[ExportSpec | Json] = (),
        progress: TransferCallback | None = None,
        **options: Unpack[Options],
    ) -> Job:
        """Start to segment a file, a folder of frames, an uploaded video, or a URL.

        The service fetches an `http(s)://` or `s3://` URL itself. `objects` are tracked and
        `exports` made afterwards. `progress` follows the upload.
        """
        given = {"params": params, "parameter_set": parameter_set, "objects": objects}
        body, headers = _request(JobRequest, options, given | {"exports": exports or None})
        if isinstance(video, Video):
            body["video_id"] = video.id
        elif is_url(video):
            body["source_url"] = video
        else:
            with as_one_file(Path(video)) as path:
                if path.stat().st_size <= ONE_REQUEST_BYTES:
                    return self._submit_form(path, body, headers, progress)
                body["video_id"] = upload_in_parts(self._transport, path, False, progress).id
        return self._transport.call(Job, "POST", "v1/jobs", json=body, headers=headers)

    def upload(self, video: str | Path, progress: TransferCallback | None = None) -> Video:
        """Store a file or a folder of frames, to submit any number of times."""
        with as_one_file(Path(video)) as path:
            return upload_in_parts(self._transport, path, True, progress)

    def regroup(
        self,
        job: Job | str,
        params: Json | None = None,
        objects: Mapping[str, int | None] | None = None,
        **options: Unpack[Options],
    ) -> Job:
        """Start a new result from a job's supervoxels, such as one with other `regions`.

        No region will cross the outline of `objects`. Each has the number of regions to spend
        inside it, or None.
        """
        given = {"from_job": _id(job), "params": params, "object_regions": objects}
        body, headers = _request(JobRequest, options, given)
        return self._transport.call(Job, "POST", "v1/jobs", json=body, headers=headers)

    def export(self, job: Job | str, spec: ExportSpec | Json, **options: Unpack[Options]) -> Job:
        """Start an export of a finished segmentation. It is a job too."""
        body, headers = _request(JobOptions, options, {})
        url = _job_url(job, "exports")
        return self._transport.call(Job, "POST", url, json=_plain(spec) | body, headers=headers)

    def job(self, job: Job | IncludedJob | str) -> Job:
        """Its present state."""
        return self._transport.call(Job, "GET", _job_url(job))

    def wait(
        self,
        job: Job | IncludedJob | str,
        progress: JobCallback | None = None,
        timeout: float | None = None,
    ) -> Job:
        """Wait until a job has succeeded, and so have the objects and exports submitted with it.

        `progress` gets each state. After `timeout` seconds it raises TimeoutError, and the job
        goes on.
        """
        started, pause = time.monotonic(), _POLL_SECONDS[0]
        while True:
            job = self.job(job)
            if progress:
                progress(job)
            parts: list[Job | IncludedJob] = [job, *job.objects.values(), *job.exports]
            if failed := next((p for p in parts if p.status in ("failed", "cancelled")), None):
                raise _failure(failed)
            if not any(part.status in _ACTIVE for part in parts):
                return job
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"Job {job.id} has not ended after {timeout} s.")
            time.sleep(min(max(pause, waited / 50), _POLL_SECONDS[1]))

    def download(
        self,
        job: Job | IncludedJob | str,
        folder: str | Path,
        progress: TransferCallback | None = None,
    ) -> list[Path]:
        """Save a job's files in a folder, each checked for damage, and return their paths.

        A segmentation comes with its supervoxels and its tracked objects, and replaces an earlier
        result in the folder. An export or an object replaces a file of its name. Nothing there is
        replaced until every file has arrived whole.
        """
        job, folder = self.job(job), Path(folder)
        if job.status != "succeeded":
            raise ServiceError("no_result", f"Job {job.id} has no files: it is {job.status}.")
        if job.kind == "segment":
            return save_result(self._transport, job, self.objects(job), folder, progress)
        return save_files(self._transport, job.artefacts, folder, progress)

    def frame(self, job: Job | str, frame: int, view: str = "labels", **options: Any) -> bytes:
        """One frame as an image file. `options` are those of `StillOptions`."""
        body = to_jsonable_python({"view": view, **options})
        return self._transport.request("POST", _job_url(job, "frames", frame), json=body).content

    def track(
        self,
        job: Job | str,
        name: str,
        prompts: Prompts | Json,
        progress: JobCallback | None = None,
    ) -> TrackedObject:
        """Make an object, or correct it by giving all its prompts again, and wait for its masks.

        A label map makes several objects. The first is returned, and its `split_into` names all.
        """
        url = _job_url(job, "objects", name)
        saved = self._transport.call(TrackedObject, "PUT", url, json=_plain(prompts))
        for part in saved.split_into or [name]:
            tracked = self.object(job, part)
            # After a return to earlier prompts, its latest job is that of the abandoned ones.
            if tracked.job and tracked.state != "tracked":
                self.wait(tracked.job, progress)
        return self.object(job, saved.name).model_copy(update={"split_into": saved.split_into})

    def preview(self, job: Job | str, name: str, prompts: Prompts | Json, frame: int) -> bytes:
        """The mask that these prompts give on one frame, as a PNG file. Nothing is saved."""
        url, body = _job_url(job, "objects", name, "preview"), _plain(prompts) | {"frame": frame}
        return self._transport.request("POST", url, json=body).content

    def object(self, job: Job | str, name: str) -> TrackedObject:
        return self._transport.call(TrackedObject, "GET", _job_url(job, "objects", name))

    def objects(self, job: Job | str) -> list[TrackedObject]:
        """Oldest first."""
        return self._transport.call(TrackedObjects, "GET", _job_url(job, "objects")).items

    def delete_object(self, job: Job | str, name: str) -> None:
        self._delete(_job_url(job, "objects", name))

    def links(self, job: Job | str, expires_in: int = 3600) -> Links:
        """URLs that let a browser read this job for some seconds, without the API key."""
        body = {"expires_in": expires_in}
        return self._transport.call(Links, "POST", _job_url(job, "links"), json=body)

    def cancel(self, job: Job | str) -> Job:
        return self._transport.call(Job, "POST", _job_url(job, "cancel"))

    def delete(self, job: Job | str) -> None:
        """Delete a job with its files, objects and exports, if it is still there."""
        self._delete(_job_url(job))

    def _delete(self, url: str) -> None:
        try:
            self._transport.request("DELETE", url)
        except ServiceError as error:
            if error.status != 404:  # An earlier try may have done it.
                raise

    def _submit_form(
        self, path: Path, body: Json, headers: dict[str, str], progress: TransferCallback | None
    ) -> Job:
        fields = {k: v if isinstance(v, str) else json.dumps(v) for k, v in body.items()}
        # This tries the address and the key before the upload, which may then be repeated.
        self._transport.request("GET", "v1/jobs", params={"limit": 1})
        content = path.read_bytes()
        files = {"video": (sent_name(path), content)}
        job = self._transport.call(
            Job, "POST", "v1/jobs", data=fields, files=files, headers=headers
        )
        if progress:
            progress(len(content), len(content))
        return job


def is_url(video: str | Path) -> bool:
    """Whether the service is to fetch this video itself."""
    return isinstance(video, str) and video.lower().startswith(("http://", "https://", "s3://"))


def _request(
    model: type[BaseModel], options: Options, fields: Json
) -> tuple[dict[str, Any], dict[str, str]]:
    """A body and its headers. Checking it here spares an upload that would be refused."""
    body = {name: _plain(value) for name, value in {**options, **fields}.items()}
    body = {name: value for name, value in body.items() if value is not None}
    headers = {"Idempotency-Key": body.pop("idempotency_key", None) or uuid4().hex}
    model.model_validate(body)
    return body, headers


def _plain(value: Any) -> Any:
    """JSON with only what the caller named, so that the service's presets and sets fill it in."""
    if isinstance(value, BaseModel):
        kind = {"kind": value.kind} if hasattr(value, "kind") else {}
        return value.model_dump(mode="json", exclude_unset=True) | kind
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return to_jsonable_python(value)


def _id(job: Job | IncludedJob | str) -> str:
    return job if isinstance(job, str) else job.id


def _job_url(job: Job | IncludedJob | str, *rest: str | int) -> str:
    # Dots are quoted too, or a name such as ".." would climb to the job itself.
    parts = (quote(str(part), safe="").replace(".", "%2E") for part in (_id(job), *rest))
    return "/".join(["v1/jobs", *parts])


def _failure(job: Job | IncludedJob) -> ServiceError:
    if job.error:
        return ServiceError(job.error.code, f"Job {job.id} failed: {job.error.message}")
    return ServiceError("cancelled", f"Job {job.id} was cancelled.")
