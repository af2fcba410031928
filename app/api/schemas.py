"""The bodies of requests and answers, apart from jobs and videos themselves."""

import json
from datetime import datetime, timedelta
from typing import Annotated, Any, Union, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    ConfigDict,
    Field,
    HttpUrl,
    create_model,
)

from segcore.results.exports.spec import ExportSpec
from worker.jobs.records import MAX_PRIORITY
from worker.jobs.views import Job, Model, ParamsJson, Video
from worker.stores.database import now

_METADATA_BYTES = 16_384
_METADATA_DEPTH = 16


def _check_expiry(time: datetime) -> datetime:
    if not now() < time < now() + timedelta(days=36_500):
        raise ValueError("must lie in the future, within a hundred years")
    return time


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


Expiry = Annotated[AwareDatetime, AfterValidator(_check_expiry)]
SET_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


class Body(Model):
    model_config = ConfigDict(extra="forbid")


class JobOptions(Body):
    priority: int = Field(0, ge=-MAX_PRIORITY, le=MAX_PRIORITY)
    """Higher goes first, among your own jobs."""
    metadata: Annotated[dict[str, Any], AfterValidator(_check_metadata)] = Field({})
    """Your own JSON, returned with the job. Up to 16 KiB."""
    webhook_url: HttpUrl | None = None
    """Gets a signed POST when the job ends."""
    expires_at: Expiry | None = None
    """When to delete the job and its files. Never, if not given."""


class JobRequest(JobOptions):
    """A segmentation of a video that was uploaded before."""

    video_id: str | None = Field(None, max_length=200)
    """Needed unless a `video` file is posted."""
    params: ParamsJson | None = None
    """They override the parameter set's."""
    parameter_set: str | None = Field(None, pattern=SET_NAME)


ExportRequest: Any = Annotated[
    Union[  # noqa: UP007
        tuple(
            create_model(
                f"{spec.__name__}Request", __base__=(JobOptions, spec), __doc__=spec.__doc__
            )
            for spec in get_args(get_args(ExportSpec)[0])
        )
    ],
    Field(discriminator="kind"),
]
"""Any export's own fields, with the options of a job beside them."""


class VideoOptions(Body):
    expires_at: Expiry | None = None
    """When to delete the video, once no job needs it. Never, if not given."""


class UploadRequest(VideoOptions):
    """Starts an upload in parts."""

    name: str = Field("video", min_length=1, max_length=1024)
    bytes: int = Field(ge=1)
    """The file's exact size."""


class Part(Model):
    """PUT these bytes of the file to the URL. Doing so again replaces them."""

    number: int
    offset: int
    bytes: int
    url: str
    """Absolute and signed on S3: send no API key. Otherwise relative to the service: send it."""


class Parts(Model):
    parts: list[Part]
    """Those that have not arrived yet."""


class NewVideo(Video):
    parts: list[Part]
    """For an upload in parts; otherwise empty."""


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
    source: str
    artefacts: dict[str, str]
    """By name. Empty until the job has succeeded."""


class JobEvent(Job):
    """The data of a server-sent event."""

    preview: str | None = None
    """The latest frame's regions as a JPEG `data:` URL, when there is a new one."""


class JobPage(Model):
    items: list[Job]
    next_cursor: str | None


class VideoPage(Model):
    items: list[Video]
    next_cursor: str | None


class ParameterSet(Model):
    name: str
    params: dict[str, Any]
    """As they were given."""
    updated_at: datetime


class ParameterSets(Model):
    items: list[ParameterSet]


class WebhookSecret(Model):
    secret: str
    """In the `whsec_` form that Standard Webhooks libraries take."""


class Health(Model):
    status: str
    version: str


class Readiness(Health):
    workers: int
    """Live workers whose kernels are loaded. Jobs are accepted even if there is none."""
