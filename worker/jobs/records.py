"""Everything that the job store holds, and the indexes that list it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel

from segcore.client.models import MAX_PRIORITY, Job, Video
from worker.errors import NotFound
from worker.stores.database import Database, Record, Transaction, stamp
from worker.stores.job_store import Entry

UPLOAD_TIME = timedelta(days=1)
"""How long an upload may stay unfinished, and how long a rejected one is remembered."""


class Owned(Record):
    tenant: str


class JobRecord(Job, Owned):
    table: ClassVar[str] = "job"
    revision: int = 0
    """Rises with every write until the job ends. A lease whose revision stands still runs out."""
    exports_added: int = 0
    """Changes with each new export, so that deleting the job cannot miss one."""
    token: str | None = None
    """Names the attempt that holds the lease, or that stored the results."""
    spent_tokens: tuple[str, ...] = ()
    crashes: int = 0
    """Since the last new checkpoint."""
    run_seconds: float = 0
    webhook_attempts: int = 0
    webhook_due: datetime | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def prefix(self) -> str:
        return f"jobs/{self.id}/"

    @property
    def work_prefix(self) -> str:
        return f"{self.prefix}work/"

    def results_prefix(self, token: str | None = None) -> str:
        return f"{self.prefix}results/{token or self.token}/"

    @property
    def queue_order(self) -> str:
        return f"{self.tenant} {MAX_PRIORITY - self.priority:03} {stamp(self.created_at)}"

    def entries(self) -> Iterator[Entry]:
        created = stamp(self.created_at)
        for kind in (None, self.kind):
            for status in (None, self.status):
                yield job_index(self.tenant, kind, status), created
        yield f"jobs-of:{self.parent_id or self.video_id}", created
        if self.status == "queued":
            yield "queue:any", self.queue_order
            if self.lane == "short":
                yield "queue:short", self.queue_order
        if self.status == "running":
            yield "leases", str(self.revision)
        if self.finished_at:
            yield "retained:job", stamp(self.finished_at)
        if self.expires_at:
            yield "due:job", stamp(self.expires_at)
        if self.webhook_due:
            yield "due:webhook", stamp(self.webhook_due)

    def view(self, queue_position: int | None = None) -> Job:
        return Job.model_validate(vars(self) | {"queue_position": queue_position})


def job_index(tenant: str, kind: str | None, status: str | None) -> str:
    return f"jobs:{tenant}:{kind or 'any'}:{status or 'any'}"


class VideoRecord(Video, Owned):
    table: ClassVar[str] = "video"
    posted: bool = False
    """It came with a job, and goes when the last job that uses it is deleted."""
    upload_id: str | None = None
    used_at: datetime
    """Set whenever a job on it is added or deleted, so those changes conflict with deleting it."""
    held: bool = False
    """Its time is up, but a job needs it. The sweeper leaves it alone until a job lets go."""

    @property
    def prefix(self) -> str:
        return f"videos/{self.id}/"

    @property
    def key(self) -> str:
        return source_key(self.id)

    @property
    def deadline(self) -> datetime | None:
        unfinished = None if self.status == "ready" else self.created_at + UPLOAD_TIME
        return min(filter(None, (unfinished, self.expires_at)), default=None)

    def entries(self) -> Iterator[Entry]:
        if self.status == "ready" or self.upload_id:
            yield f"videos:{self.tenant}", stamp(self.created_at)
        if self.held:
            return
        if self.status == "ready":
            yield "retained:video", stamp(self.used_at)
        if self.deadline:
            yield "due:video", stamp(self.deadline)


def source_key(video_id: str) -> str:
    return f"videos/{video_id}/source"


class ParameterSetRecord(Owned):
    """Its id is the tenant and the name, joined by a slash."""

    table: ClassVar[str] = "parameter-set"
    name: str
    params: dict[str, Any]
    updated_at: datetime

    def entries(self) -> Iterator[Entry]:
        yield f"parameter-sets:{self.tenant}", self.name


class Checkpoint(Record):
    """The latest saved state of the job with the same id."""

    table: ClassVar[str] = "checkpoint"
    engine_version: str
    files: dict[str, str]
    """Each file's name in the engine's work folder, and its key."""


class Note(Record):
    """A piece of text that is kept apart from the records which are read at every poll."""

    table: ClassVar[str] = "note"
    text: str


class Timed(Record):
    """A record that the sweeper looks at when it falls due."""

    due: datetime

    def entries(self) -> Iterator[Entry]:
        yield f"due:{self.table}", stamp(self.due)


class Idempotency(Timed):
    table: ClassVar[str] = "idempotency"
    fingerprint: str
    job_id: str


class Tombstone(Timed):
    """Its id is a prefix in the object store, under which nothing may remain."""

    table: ClassVar[str] = "tombstone"
    created_at: datetime


class Presence(Timed):
    """A live worker. It moves `due` on for as long as it runs."""

    table: ClassVar[str] = "worker"
    machine: str
    slots: int
    warm: bool


class RecordCopy(BaseModel):
    """Stored beside a result or a video, so that its records can be rebuilt."""

    job: JobRecord | None = None
    video: VideoRecord


COPY_NAME = "record.json"

_O = TypeVar("_O", bound=Owned)


def owned(source: Database | Transaction, kind: type[_O], tenant: str, id: str) -> _O:
    """A tenant's own record. Another tenant's is as missing as one that never was."""
    record = source.get(kind, id)
    if record is None or record.tenant != tenant:
        code = f"{kind.table.replace('-', '_')}_not_found"
        name = id.removeprefix(f"{tenant}/")
        raise NotFound(code, f"There is no {kind.table.replace('-', ' ')} {name!r}.")
    return record


def read_note(source: Database | Transaction, id: str) -> str:
    note = source.get(Note, id)
    return note.text if note else ""
