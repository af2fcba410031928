"""Settings that the API and the workers share. Each is read from SEGCORE_<NAME>."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    BeforeValidator,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    RedisDsn,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from segcore.video.metadata import Limits


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


CommaSeparated = BeforeValidator(_split)
Grant = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}:s3://[^/]+(/.*)?$")]
"""A tenant, and a prefix that it may use: `tenant:s3://bucket/prefix/`."""
_LIMITS = Limits()


class WorkerSettings(BaseSettings):
    """With nothing set, everything is kept under the data folder."""

    model_config = SettingsConfigDict(
        env_prefix="SEGCORE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("segcore-data")
    redis_url: SecretStr | None = None
    s3_bucket: str | None = None
    s3_endpoint_url: str | None = None
    s3_public_endpoint_url: str | None = None
    secret: SecretStr | None = Field(None, min_length=16)

    max_upload_bytes: PositiveInt = 64 * 2**30
    max_pixels: PositiveInt | None = _LIMITS.max_pixels
    max_video_seconds: PositiveFloat | None = _LIMITS.max_seconds
    max_queued_jobs: PositiveInt = 1000
    max_run_seconds: PositiveFloat = 72 * 3600
    max_job_memory_bytes: PositiveInt = 8 * 2**30
    retention_seconds: PositiveFloat | None = None

    threads: PositiveInt | None = None
    previewers: NonNegativeInt = 1
    short_job_frames: float = Field(900, ge=0)
    lease_seconds: PositiveFloat = 20
    stall_seconds: PositiveFloat = 900
    drain_seconds: PositiveFloat = 20

    webhook_allow: Annotated[list[IPvAnyNetwork], NoDecode, CommaSeparated] = []
    webhook_retry_seconds: PositiveFloat = 5
    source_allow: Annotated[list[IPvAnyNetwork], NoDecode, CommaSeparated] = []
    s3_sources: Annotated[list[Grant], NoDecode, CommaSeparated] = []
    s3_destinations: Annotated[list[Grant], NoDecode, CommaSeparated] = []
    path_prefix: str = Field("", pattern=r"^(/[A-Za-z0-9_.~-]+)*$")

    @field_validator("redis_url")
    @classmethod
    def _check_redis_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            RedisDsn(url.get_secret_value())
        return url

    @field_validator("s3_endpoint_url", "s3_public_endpoint_url")
    @classmethod
    def _check_endpoint(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url:
            HttpUrl(url)
            if not info.data.get("s3_bucket"):  # Results would go to the data folder, unnoticed.
                raise ValueError("needs SEGCORE_S3_BUCKET")
        return url

    @property
    def limits(self) -> Limits:
        return Limits(max_pixels=self.max_pixels, max_seconds=self.max_video_seconds)
