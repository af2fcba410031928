"""The steps that fetch a caller's video and deliver its files. They need no engine."""

from functools import partial
from pathlib import PurePosixPath

from pydantic import TypeAdapter

from worker.jobs import steps
from worker.jobs.leases import Outcome
from worker.jobs.records import COPY_NAME, RecordCopy
from worker.jobs.steps import StepRecord
from worker.run.workspace import StoredWorkspace
from worker.transfers import buckets, sources

DELIVER, RECEIPTS = "job_deliver-0", "receipts.json"
Receipts = TypeAdapter(dict[str, str])
"""Where each artefact was delivered to, by its name."""

_UNLISTED = "supervoxels.zip"
_MEDIA_TYPES = {
    ".json": "application/json",
    ".mkv": "video/x-matroska",
    ".mov": "video/quicktime",
    ".mp4": "video/mp4",
    ".webm": "video/webm",
    ".zip": "application/zip",
}


def fetch(space: StoredWorkspace) -> Outcome:
    backend, path = space.backend, space.folder / "source"
    url, tenant = space.note("source"), space.job.tenant

    def report(done: int, total: int | None) -> None:
        backend.disk.check((total or done) - done)  # Before other jobs would have to fail for it.
        space.stay_alive()

    space.patiently(partial(sources.fetch, backend.settings, tenant, url, path, report))
    # Should the job store be lost while the job waits for a slot, this has the video deleted.
    copy = RecordCopy(video=space.video)
    space.patiently(partial(backend.put_json, space.video.prefix + COPY_NAME, copy))
    key = f"{space.video.prefix}{space.token}/source"
    space.transfer([partial(backend.objects.put, key, path)])
    return Outcome(fetched_bytes=path.stat().st_size)


def deliver(space: StoredWorkspace) -> Outcome:
    job, settings = space.job, space.backend.settings

    def send(name: str, step: StepRecord) -> str:
        with space.open_output(step, name) as file:
            facts = step.files[name].sha256, media_type(name), space.stay_alive
            return buckets.deliver(settings, job.tenant, job.destination or "", name, file, *facts)

    listed = [(name, step) for name, step in outputs(space).items() if is_artefact(space, name)]
    # The manifest goes last: whoever watches the bucket can take it for a whole result.
    listed.sort(key=lambda file: file[0] == "manifest.json")
    receipts = {name: space.patiently(partial(send, name, step)) for name, step in listed}
    (space.folder / RECEIPTS).write_bytes(Receipts.dump_json(receipts))
    return Outcome(files=space.store_files(hashed=False))


def outputs(space: StoredWorkspace) -> dict[str, StepRecord]:
    """The step that wrote each file of the workflow's output, by the file's name."""
    writers = space.patiently(partial(steps.outputs, space.backend.db, space.job))
    return dict(sorted({name: step for step in writers for name in step.files}.items()))


def is_artefact(space: StoredWorkspace, name: str) -> bool:
    return space.job.kind != "object" and "/" not in name and name != _UNLISTED


def media_type(name: str) -> str:
    return _MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")
