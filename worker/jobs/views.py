"""Jobs and videos as callers see them, in answers and in webhooks."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from segcore.params import Params
from segcore.video.metadata import VideoInfo

Kind = Literal["segment", "export"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Lane = Literal["short", "long"]
ParamsJson = Annotated[
    dict[str, Any], BeforeValidator(lambda given: given, json_schema_input_type=Params)
]
"""Described as Params, but kept as plain JSON.

In a request, only the fields that were named may override others. And a stored job must stay
readable when a later engine has other parameters.
"""


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class JobProgress(Model):
    phase: Literal["waiting", "track", "finish", "export", "store", "done"]
    """A segmentation goes through `track` and `finish`, an export through `export`."""
    frames_done: int
    """Within this phase."""
    frames_total: int | None
    """Null while the length is unknown."""
    fraction: float | None
    """Of the whole job, 0 to 1."""
    eta_seconds: float | None


class JobError(Model):
    code: str
    message: str
    retryable: bool
    """Whether submitting the same job again might succeed."""


class Artefact(Model):
    name: str
    url: str
    """Relative to the service. It needs the API key; the job's links do not."""
    bytes: int
    sha256: str
    media_type: str


class Job(Model):
    """A segmentation, or an export of a finished one."""

    id: str
    kind: Kind
    status: Status
    parent_id: str | None = None
    """The segmentation that an export derives from."""
    video_id: str
    video_name: str
    params: ParamsJson
    """Resolved and frozen at submission. An export shows its parent's."""
    export_kind: str | None = None
    priority: int = 0
    lane: Lane
    """Short jobs never wait for one in the long lane to end."""
    queue_position: int | None = None
    """While queued: 1 if next in its lane. Later submissions can change it."""
    attempt: int = 0
    """How many times a worker has taken the job up."""
    progress: JobProgress
    error: JobError | None = None
    artefacts: list[Artefact]
    metadata: dict[str, Any]
    webhook_url: str | None = None
    """Not shown through a link."""
    webhook_status: Literal["pending", "delivered", "failed"] | None = None
    """Null until the job has ended."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = None


class Video(Model):
    """An uploaded video. It cannot change once it is ready."""

    id: str
    name: str
    status: Literal["uploading", "ready", "rejected"]
    bytes: int
    info: VideoInfo | None = None
    error: JobError | None = None
    """Why it was rejected."""
    created_at: datetime
    expires_at: datetime | None = None
