"""Uploaded videos."""

from datetime import datetime
from typing import Literal

from pydantic import (
    Field,
)

from segcore.client.models.base import Body, Expiry, JobError, Model
from segcore.video.metadata import VideoInfo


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
