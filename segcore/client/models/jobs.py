"""Jobs: what is asked for, and what the service answers."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
)

from segcore.client.models.base import Body, Expiry, JobError, Model
from segcore.objects.prompts import ObjectName, Prompts
from segcore.params import Params
from segcore.results.exports.spec import ExportSpec

MAX_PRIORITY = 100
MAX_OBJECTS = 100
SET_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_METADATA_BYTES = 16_384
_METADATA_DEPTH = 16

Kind = Literal["segment", "export", "object"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Lane = Literal["short", "long"]
ParamsJson = Annotated[
    dict[str, Any], BeforeValidator(lambda given: given, json_schema_input_type=Params)
]
"""Described as Params, but kept as plain JSON.

In a request, only the fields that were named may override others. And a stored job must stay
readable when a later engine has other parameters.
"""


class JobProgress(Model):
    phase: Literal["waiting", "fetch", "track", "finish", "export", "store", "done"]
    """A segmentation goes through `track` and `finish`, an export through `export`, and an object
    through `track`. Where steps of two phases run together, this is the earlier."""
    frames_done: int
    """Within this phase."""
    frames_total: int | None
    """Null while the length is unknown."""
    fraction: float | None
    """Of the whole job, 0 to 1."""
    eta_seconds: float | None


class Artefact(Model):
    name: str
    url: str
    """Relative to the service. It needs the API key; the job's links do not."""
    bytes: int
    sha256: str
    media_type: str
    delivered_to: str | None = None
    """Its `s3://` address under the job's `destination`. Not shown through a link."""


class Usage(Model):
    """What one job has cost so far. Its exports and objects count for themselves."""

    cpu_seconds: float = 0
    """Over all its steps."""
    frames: int = 0
    """Frames segmented, exported or tracked. Set when the job succeeds."""
    stored_bytes: int = 0
    """Its files, with those that are not listed as artefacts, and without the video."""


class IncludedJob(Model):
    """An export, or the tracking of an object, that was submitted with a segmentation."""

    id: str
    status: Status
    error: JobError | None = None
    artefacts: list[Artefact] = Field([])


class Job(Model):
    """A segmentation, or an export or the tracking of an object on a finished one."""

    id: str
    kind: Kind
    status: Status
    parent_id: str | None = None
    """The segmentation that an export or an object belongs to."""
    from_job: str | None = None
    """The segmentation that this one regroups."""
    video_id: str
    video_name: str
    source_url: str | None = None
    """Without its query and password. Not shown through a link."""
    destination: str | None = None
    """Not shown through a link."""
    params: ParamsJson
    """Resolved and frozen at submission. An export or an object shows its parent's."""
    given_params: dict[str, Any] = Field({})
    """Those that the parameter set and the request named, before the preset filled in the rest."""
    export_kind: str | None = None
    export: dict[str, Any] | None = None
    """An export's fields, without any that is over a kilobyte long."""
    object_name: str | None = None
    """The object that a job of kind `object` tracks."""
    priority: int = 0
    lane: Lane
    """The lanes take turns, so a short job never waits for one in the long lane to end."""
    queue_position: int | None = None
    """While queued: 1 if no job of its lane is running or ahead of it. It can also rise."""
    attempt: int = 0
    """1 once the job has started, and one more each time that a step had to be run again."""
    progress: JobProgress
    error: JobError | None = None
    warnings: list[str] = Field([])
    """What was odd about the input."""
    usage: Usage = Usage()
    artefacts: list[Artefact]
    exports: list[IncludedJob] = Field([])
    """The submission's `exports`, in order. They start when this job has succeeded."""
    objects: dict[str, IncludedJob] = Field({})
    """The tracking of the submission's `objects`, by name. The webhook waits for both."""
    metadata: dict[str, Any]
    webhook_url: str | None = None
    """Not shown through a link."""
    webhook_status: Literal["pending", "delivered", "failed"] | None = None
    """Null until the job has ended, with its `exports` and `objects`."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = None


class JobEvent(Job):
    """The data of a server-sent event."""

    preview: str | None = None
    """The latest frame's regions as a JPEG `data:` URL, when there is a new one."""


class JobPage(Model):
    items: list[Job]
    next_cursor: str | None


def _check_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [metadata]
    for _ in range(_METADATA_DEPTH):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"may be nested at most {_METADATA_DEPTH} deep")
    if len(json.dumps(metadata, allow_nan=False, ensure_ascii=False).encode()) > _METADATA_BYTES:
        raise ValueError(f"may be at most {_METADATA_BYTES} bytes of JSON")
    return metadata


class JobOptions(Body):
    """What a segmentation and an export both take."""

    priority: int = Field(0, ge=-MAX_PRIORITY, le=MAX_PRIORITY)
    """Higher goes first, among your own jobs."""
    metadata: Annotated[dict[str, Any], AfterValidator(_check_metadata)] = Field({})
    """Your own JSON, returned with the job. Up to 16 KiB."""
    webhook_url: HttpUrl | None = None
    """Gets a signed POST when the job ends."""
    expires_at: Expiry | None = None
    """When to delete the job and its files. Never, if not given."""
    destination: str | None = Field(None, max_length=8192)
    """An `s3://bucket/prefix/` that the operator has granted you, to copy the artefacts to."""


class JobRequest(JobOptions):
    """A segmentation. It needs one of a posted `video`, `video_id`, `source_url` and `from_job`."""

    video_id: str | None = Field(None, max_length=200)
    """A video that was uploaded before."""
    source_url: str | None = Field(None, max_length=8192, repr=False)
    """An `http(s)://` address, or an `s3://` one that the operator has granted you."""
    from_job: str | None = Field(None, max_length=200)
    """A finished segmentation to regroup, with `params` laid over its own. Its objects are kept."""
    object_regions: dict[ObjectName, Annotated[int, Field(ge=1, le=1000)] | None] = Field(
        {}, max_length=MAX_OBJECTS
    )
    """With `from_job`: objects whose outlines no region may cross, each with the number of regions
    to spend inside it, or null."""
    params: ParamsJson | None = None
    """They override the parameter set's."""
    parameter_set: str | None = Field(None, pattern=SET_NAME)
    objects: dict[ObjectName, Prompts] = Field({}, max_length=MAX_OBJECTS)
    """Objects to track once the video is segmented. Later ones count as newer."""
    exports: tuple[ExportSpec, ...] = Field((), max_length=32)
    """Exports to make after that. Each is a job of its own, and can name the `objects`."""


class LinksRequest(Body):
    expires_in: int = Field(3600, ge=1, le=7 * 86_400)
    """Seconds."""


class Links(Model):
    """URLs, relative to the service, that read one job without the API key."""

    token: str
    """As `?token=`, it opens any GET under this job's URL."""
    expires_at: datetime
    job: str
    events: str
    preview: str
    source: str | None
    """Null unless the job covers the whole video: an export or an excerpt must not reveal more."""
    artefacts: dict[str, str]
    """By name. Empty until the job has succeeded."""
