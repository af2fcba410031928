"""What the job store holds, and the indexes that list it. Steps and previews stand apart."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, Field, model_validator

from segcore.client.models.jobs import MAX_PRIORITY, Artefact, IncludedJob, Job
from segcore.client.models.videos import Video
from segcore.objects.prompts import Tracker
from segcore.params.upgrade import upgrade_v1
from worker.errors import NotFound
from worker.stores.database import Database, Record, Transaction, stamp
from worker.stores.job_store import Entry

UPLOAD_TIME = timedelta(days=1)
"""How long an upload may stay unfinished, rejected, or unused if it is not to be kept."""

Queue = Literal["engine", "sam2", "auto", "transfer"]
"""What a step needs: any worker's process, one that has the model, or only a thread.

Any process can take a step from `auto`. One that has the model may choose it for the whole job,
so that job's further steps then go to `sam2`.
"""
Stage = Literal["fetch", "begin", "deliver", "store"]
"""The service's own steps. `begin` plans the first steps of the job's workflow."""


class Owned(Record):
    tenant: str


class Run(BaseModel):
    """Running sums over a job's steps, so that no change has to read them all."""

    number: int = 0
    """Rises when the job starts afresh, which disowns the earlier steps."""
    engine_version: str | None = None
    stage: Stage | None = None
    planned: int = 0
    unfinished: int = 0
    running: int = 0
    ready: dict[Queue, int] = Field({})
    frames_done: dict[str, int] = Field({})
    """By phase."""
    frames_total: dict[str, int] = Field({})
    fraction: float = 0
    timed_from: datetime | None = None


class JobRecord(Job, Owned):
    table: ClassVar[str] = "job"
    revision: int = 0
    """Rises with every write until the job ends."""
    exports_added: int = 0
    """Changes with each new job that builds on this one, so that nothing can miss one."""
    queue: Queue = "engine"
    """Of its workflow's steps."""
    uses_objects: bool = False
    blocked: bool = False
    """It waits for its base to succeed or, if it uses objects, for their tracking."""
    run: Run = Field(default_factory=Run)
    token: str | None = None
    """Names the attempt that stored the results."""
    spent_tokens: tuple[str, ...] = ()
    """Every attempt that may have stored some."""
    run_seconds: float = 0
    """Summed over its steps."""
    tracking: dict[str, str] = Field({})
    """The unfinished job of each object that is being tracked."""
    object_files: dict[str, str] = Field({})
    """The key of each object that has masks."""
    object_revision: int = 0
    webhook_attempts: int = 0
    webhook_due: datetime | None = None

    @property
    def ended(self) -> bool:
        return has_ended(self)

    @property
    def base_id(self) -> str | None:
        """The segmentation whose result it reads."""
        return self.parent_id or self.from_job

    @property
    def included(self) -> list[IncludedJob]:
        return [*self.objects.values(), *self.exports]

    @property
    def prefix(self) -> str:
        return f"jobs/{self.id}/"

    @property
    def work_prefix(self) -> str:
        return f"{self.prefix}work/"

    def results_prefix(self, token: str | None = None) -> str:
        return f"{self.prefix}results/{token or self.token}/"

    def objects_prefix(self, token: str) -> str:
        """Objects lie with their segmentation, so they outlast the job that tracked them."""
        return f"jobs/{self.parent_id or self.id}/objects/{token}/"

    @property
    def queue_order(self) -> str:
        return f"{self.tenant} {self._rank}"

    @property
    def _rank(self) -> str:
        return f"{MAX_PRIORITY - self.priority:03} {stamp(self.created_at)}"

    def entries(self) -> Iterator[Entry]:
        created = stamp(self.created_at)
        for kind in (None, self.kind):
            for status in (None, self.status):
                yield job_index(self.tenant, kind, status), created
        family = "tracking-of" if self.kind == "object" else "jobs-of"
        yield f"{family}:{self.parent_id or self.video_id}", created
        if not self.ended:
            yield from self._old_places() if self.format_version == 1 else self._places()
        if self.finished_at:
            yield "retained:job", stamp(self.finished_at)
        if self.expires_at:
            yield "due:job", stamp(self.expires_at)
        if self.webhook_due:
            yield "due:webhook", stamp(self.webhook_due)

    def _places(self) -> Iterator[Entry]:
        if self.blocked:
            yield f"blocked:{self.base_id}", stamp(self.created_at)
            return
        yield f"{'queue' if self.status == 'queued' else 'running'}:{self.lane}", self.queue_order
        for queue, count in self.run.ready.items():
            if count:
                yield f"ready:{queue}", f"{self.tenant} {self.lane} {self._rank}"

    def _old_places(self) -> Iterator[Entry]:
        """Where version 1 listed an unfinished job. Upgrading the record takes it out of them."""
        if self.status == "running":
            yield "leases", str(self.revision)
        else:
            yield "queue:any", self.queue_order
            if self.lane == "short":
                yield "queue:short", self.queue_order

    @model_validator(mode="after")
    def _upgrade(self) -> Self:
        if self.format_version == 1:
            self.given_params = upgrade_v1(self.params)
        if self.format_version == 1 and self.status == "succeeded":
            self.usage.frames = self.progress.frames_done
            self.usage.stored_bytes = sum(artefact.bytes for artefact in self.artefacts)
        return self

    def view(self, queue_position: int | None = None) -> Job:
        return Job.model_validate(vars(self) | {"queue_position": queue_position})


def has_ended(job: Job | IncludedJob) -> bool:
    return job.status not in ("queued", "running")


def job_index(tenant: str, kind: str | None, status: str | None) -> str:
    return f"jobs:{tenant}:{kind or 'any'}:{status or 'any'}"


class Masks(BaseModel):
    """An object's stored file, and what it holds."""

    key: str
    file: Artefact
    tracker: Tracker
    frames: list[tuple[int, int]]

    @property
    def prefix(self) -> str:
        return self.key.rpartition("/")[0] + "/"


class ObjectRecord(Owned):
    """Its id is the segmentation's and the name, joined by a slash. A note holds its prompts."""

    table: ClassVar[str] = "object"
    parent_id: str
    name: str
    prompts_digest: str
    prompts_bytes: int = 0
    job_id: str | None = None
    """The latest job that was to track it."""
    job_digest: str | None = None
    """Of the prompts that job was given."""
    masks: Masks | None = None
    masks_digest: str | None = None
    """Of the prompts that made the masks."""
    prefixes: list[str] = Field([])
    """Of the masks, and of the few before them, which may still be in storage."""
    revision: int = 0
    created_at: datetime
    updated_at: datetime

    def entries(self) -> Iterator[Entry]:
        yield f"objects:{self.parent_id}", stamp(self.created_at)


class VideoRecord(Video, Owned):
    table: ClassVar[str] = "video"
    posted: bool = False
    """It came with a job, or is not to be kept, and goes when the last job on it is deleted."""
    unused: bool = False
    """It is `posted`, and its job has yet to come."""
    upload_id: str | None = None
    file: str = "source"
    """Under its prefix. Each attempt at fetching a video writes to a place of its own."""
    used_at: datetime
    """Set whenever a job on it is added or deleted, so those changes conflict with deleting it."""
    held: bool = False
    """Its time is up, but a job needs it. The sweeper leaves it alone until a job lets go."""

    @property
    def prefix(self) -> str:
        return f"videos/{self.id}/"

    @property
    def key(self) -> str:
        return self.prefix + self.file

    @property
    def deadline(self) -> datetime | None:
        unfinished = None if self.status == "ready" else self.created_at + UPLOAD_TIME
        unused = self.used_at + UPLOAD_TIME if self.unused else None
        return min(filter(None, (unfinished, unused, self.expires_at)), default=None)

    def entries(self) -> Iterator[Entry]:
        if self.status == "ready" or self.upload_id:
            yield f"videos:{self.tenant}", stamp(self.created_at)
        if self.held:
            return
        if self.status == "ready":
            yield "retained:video", stamp(self.used_at)
        if self.deadline:
            yield "due:video", stamp(self.deadline)


class ParameterSetRecord(Owned):
    """Its id is the tenant and the name, joined by a slash."""

    table: ClassVar[str] = "parameter-set"
    name: str
    params: dict[str, Any]
    updated_at: datetime

    def entries(self) -> Iterator[Entry]:
        yield f"parameter-sets:{self.tenant}", self.name

    @model_validator(mode="after")
    def _upgrade(self) -> Self:
        if self.format_version == 1:
            self.params = upgrade_v1(self.params)
        return self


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


class Deletion(Timed):
    """A caller's deletion whose files are still there, so that asking again goes on with it."""

    table: ClassVar[str] = "deletion"
    prefixes: list[str]


class Presence(Timed):
    """A live worker. It moves `due` on for as long as it runs."""

    table: ClassVar[str] = "worker"
    slots: int
    warm: bool
    previews: bool = False
    """It has a warm process for them."""
    trackers: tuple[Tracker, ...] = ("graph",)
    engine_version: str | None = None


class RecordCopy(BaseModel):
    """Stored beside a result, a job's work or a video, so that its records can be rebuilt."""

    job: JobRecord | None = None
    video: VideoRecord


class ObjectCopy(BaseModel):
    """Likewise beside an object's file."""

    name: str
    masks: Masks
    prompts: str
    created_at: datetime
    tracked_at: datetime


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
