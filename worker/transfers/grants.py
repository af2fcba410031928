"""The prefixes in S3 that the operator has opened to each tenant."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from segcore.errors import SegcoreError
from worker.settings import WorkerSettings

_URL = re.compile(r"s3://([A-Za-z0-9._-]{1,255})(?:/([^\x00-\x1f\x7f\\]*))?")
_OWN_PREFIXES = ("jobs/", "videos/")
_KEY_BYTES = 900
"""S3 allows 1,024, and a file's name is still to be added to a destination."""


class Place(NamedTuple):
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


def granted_source(settings: WorkerSettings, tenant: str, url: str) -> Place:
    """The object that a `source_url` names. Raises SegcoreError unless the tenant may read it."""
    place = _parse(url, "source_url")
    if not place.key or place.key.endswith("/"):
        raise SegcoreError("invalid_parameters", "source_url: must name a file, not a prefix")
    return _granted(settings, settings.s3_sources, tenant, place, "source")


def granted_destination(settings: WorkerSettings, tenant: str, url: str, name: str = "") -> Place:
    """The place of a file under a `destination`. Raises SegcoreError unless it may be written."""
    place = _parse(_as_prefix(url), "destination")
    place = place._replace(key=place.key + name)
    return _granted(settings, settings.s3_destinations, tenant, place, "destination")


def _granted(
    settings: WorkerSettings,
    grants: Sequence[str],
    tenant: str,
    place: Place,
    use: Literal["source", "destination"],
) -> Place:
    pairs = (grant.partition(":") for grant in grants)
    prefixes = tuple(_as_prefix(prefix) for owner, _, prefix in pairs if owner == tenant)
    # These hold every tenant's files, and are deleted from.
    ours = place.bucket == settings.s3_bucket and place.key.startswith(_OWN_PREFIXES)
    if ours or not str(place).startswith(prefixes):
        raise SegcoreError(
            f"{use}_not_granted",
            f"The {use} lies under no prefix that SEGCORE_S3_{use.upper()}S grants to you.",
        )
    return place


def _parse(url: str, field: str) -> Place:
    match = _URL.fullmatch(url)
    key = (match and match[2]) or ""
    # Some servers resolve dots and doubled slashes, which would lead out of a prefix.
    plain = not {"", ".", ".."} & set(key.removesuffix("/").split("/") if key else ())
    if not match or not plain or len(key.encode(errors="replace")) > _KEY_BYTES:
        message = f"{field}: must be s3://bucket/key, with no empty, `.` or `..` part"
        raise SegcoreError("invalid_parameters", message)
    return Place(match[1], key)


def _as_prefix(url: str) -> str:
    return url.removesuffix("/") + "/"
