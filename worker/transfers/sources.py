"""A job's `source_url`: checking it, fetching it, and showing it without its secrets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from segcore.errors import SegcoreError, VideoError
from worker.settings import WorkerSettings
from worker.transfers.buckets import copy_source
from worker.transfers.download import HttpDownload, Report
from worker.transfers.grants import granted_source
from worker.transfers.guard import AddressRefused, check_host

_S3 = "s3://"


def check_source(settings: WorkerSettings, tenant: str, url: str) -> None:
    """Raise SegcoreError for all that can be told without connecting anywhere."""
    if url.startswith(_S3):
        granted_source(settings, tenant, url)
    else:
        with _guarded():
            check_host(_parse(url).raw_host.decode(), settings.source_allow)


def fetch(
    settings: WorkerSettings,
    tenant: str,
    url: str,
    path: Path,
    report: Report = lambda done, total: None,
) -> None:
    """Write the video to `path`. No error that this raises holds the URL."""
    check_source(settings, tenant, url)
    with path.open("wb") as file, _guarded():
        if url.startswith(_S3):
            copy_source(settings, tenant, url, file, report)
        else:
            HttpDownload(url, file, settings.source_allow, settings.max_upload_bytes).run(report)
        if not file.tell():
            raise VideoError("empty", "The file is empty.")


def shown(url: str) -> str:
    """A checked URL without its query and password, for answers, records and logs."""
    if url.startswith(_S3):
        return url.partition("?")[0]
    return str(_parse(url).copy_with(userinfo=b"", query=None, fragment=None))


def file_name(url: str) -> str:
    """The last part of a checked URL's path."""
    path = shown(url) if url.startswith(_S3) else _parse(url).path
    return path.rpartition("/")[2][:1024] or "video"


def _parse(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and 0 < (parsed.port or 1) < 2**16:
            return parsed
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise SegcoreError(
        "invalid_parameters", "source_url: must be an http://, https:// or s3:// URL"
    )


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except AddressRefused as host:
        raise SegcoreError(
            "source_address_refused",
            f"Videos may not be fetched from {host}: it is not a public address, "
            "and SEGCORE_SOURCE_ALLOW does not list it.",
        ) from None
