"""The bodies of the service's requests, answers and webhooks. They need only pydantic."""

import json
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    model_validator,
)

from segcore._util.bounded import BoundedModel
from segcore.objects.prompts import ObjectName, Prompts, Tracker
from segcore.params import Params
from segcore.results.exports.spec import ExportSpec
from segcore.results.styles.options import FrameIndex
from segcore.video.metadata import VideoInfo

MAX_PRIORITY = 100
MAX_OBJECTS = 100
SET_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_METADATA_BYTES = 16_384
_METADATA_DEPTH = 16

_P = TypeVar("_P", bound=Prompts)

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


class Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Body(Model, BoundedModel):
    model_config = ConfigDict(extra="forbid")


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


def _check_expiry(time: datetime) -> datetime:
    if not timedelta(0) < time - datetime.now(UTC) < timedelta(days=36_500):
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


class DraftPrompts(Prompts):
    """An object's prompts while it is being marked, when they need not show anything yet."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self

    def as_type(self, kind: type[_P]) -> _P:
        """The prompts alone. As `Prompts`, they raise ValidationError if they show nothing."""
        return kind(**{name: getattr(self, name) for name in Prompts.model_fields})


class ObjectRequest(DraftPrompts):
    """All of an object's prompts. They replace those that were saved."""

    track: bool = True
    """False only saves them. The masks that were tracked last stay in use."""


class PreviewRequest(DraftPrompts):
    """Prompts to try. Those that are saved on other frames count too; with none, all saved ones."""

    frame: FrameIndex = 0
    """The frame whose mask is wanted."""

    def over(self, saved: DraftPrompts) -> Prompts:
        """These prompts, in place of the saved ones on their own frames and on `frame`."""
        replaced = {self.frame, *self.frames} if self.frames else set()
        fields: dict[str, Any] = {
            kind: (
                *(p for p in getattr(saved, kind) if p.frame not in replaced),
                *getattr(self, kind),
            )
            for kind in ("clicks", "boxes", "masks")
        }
        tracker = self.tracker if "tracker" in self.model_fields_set else saved.tracker
        return Prompts(**fields, tracker=tracker)


class TrackedObject(Model):
    """A named thing in a segmentation's video."""

    name: str
    prompts: DraftPrompts
    """As they were last saved, with the tracker that was asked for."""
    state: Literal["untracked", "tracking", "tracked", "failed"]
    """`tracked` if the masks were made from these very prompts.

    If `revision` is above 0, masks can be read in every state."""
    job: Job | None
    """The latest job that was to track it, with its progress or error."""
    revision: int
    """Of the masks: 0 while there are none, and higher after each tracking."""
    tracker: Tracker | None
    """The one that made the masks."""
    frames: list[tuple[int, int]]
    """The first and last frame of each stretch in which the masks show the object."""
    file: Artefact | None
    """The masks and prompts, as `objects/NAME.zip` in a result's folder holds them."""
    split_into: list[str] = Field([])
    """In the answer to a PUT whose mask had several indices: the objects made, this one first."""
    created_at: datetime
    updated_at: datetime


class TrackedObjects(Model):
    items: list[TrackedObject]
    """Oldest first. Where two claim a pixel without a prompt, the newer has it."""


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


class VideoPage(Model):
    items: list[Video]
    next_cursor: str | None


class VideoOptions(Body):
    expires_at: Expiry | None = None
    """When to delete the video, once no job needs it. Never, if not given."""
    keep: bool = True
    """False deletes it with the last job on it, or after a day if no job has come."""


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
    expires_at: datetime | None = None
    """When a signed URL stops working. Listing the parts gives fresh ones."""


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
    source: str | None
    """Null unless the job covers the whole video: an export or an excerpt must not reveal more."""
    artefacts: dict[str, str]
    """By name. Empty until the job has succeeded."""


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


class FieldError(Model):
    field: str
    """Its path in the request, such as `params.end`."""
    message: str


class Problem(Model):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """Names the cause, for people."""
    message: str
    """The same as `detail`, so that one handler serves problems and a job's `error`."""
    errors: list[FieldError] = Field([])
    """With `invalid_parameters`: the first few fields at fault."""
