"""Reading from and writing to callers' own buckets. Nothing there is deleted or overwritten."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, BinaryIO

from segcore.errors import SegcoreError
from worker.errors import NotFound, Unavailable
from worker.settings import WorkerSettings
from worker.stores.object_store import StorageRefused
from worker.stores.s3_client import new_client, new_session, status_of, translated
from worker.stores.s3_reader import S3Reader
from worker.transfers.download import Report, check_size
from worker.transfers.grants import granted_destination, granted_source

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

_PART_BYTES = 16 * 2**20
_MAX_PARTS = 10_000


def check_destination(settings: WorkerSettings, tenant: str, url: str) -> None:
    """Raise SegcoreError unless the tenant may have files delivered under this prefix."""
    granted_destination(settings, tenant, url)


def copy_source(
    settings: WorkerSettings, tenant: str, url: str, file: BinaryIO, report: Report
) -> None:
    place = granted_source(settings, tenant, url)
    with _blamed("source_refused", "source_url cannot be fetched"):
        reader = S3Reader(_client(settings.s3_endpoint_url), *place)
        check_size(reader.size, settings.max_upload_bytes)
        while chunk := reader.read(2**20):
            file.write(chunk)
            report(file.tell(), reader.size)


def deliver(
    settings: WorkerSettings,
    tenant: str,
    destination: str,
    name: str,
    file: BinaryIO,
    sha256: str,
    media_type: str,
    report: Report = lambda done, total: None,
) -> str:
    """Write a file under a destination, and return its `s3://` URL. Safe to repeat.

    Raises SegcoreError with the code `destination_exists` if another file has that name.
    """
    place = granted_destination(settings, tenant, destination, name)
    s3, target = _client(settings.s3_endpoint_url), {"Bucket": place.bucket, "Key": place.key}
    facts = {"ContentType": media_type, "Metadata": {"sha256": sha256}}
    with _blamed("destination_refused", f"{name} cannot be written to the destination"):
        # The write is conditional too, but older servers ignore the condition.
        if (present := _checksum(s3, target)) is None:
            try:
                _create(s3, target, facts, file, report)
                return str(place)
            except StorageRefused as error:
                if status_of(error) != 412:
                    raise
                present = _checksum(s3, target)
    if present != sha256:
        raise SegcoreError(
            "destination_exists", f"The destination has another {name}, which is never overwritten."
        )
    return str(place)


def _checksum(s3: "S3Client", target: dict[str, Any]) -> str | None:
    """What we noted on a file, empty if it is not ours, and None if there is no file."""
    with suppress(NotFound), translated():
        noted = s3.head_object(**target)["Metadata"]
        return {name.lower(): value for name, value in noted.items()}.get("sha256", "")
    return None


def _create(
    s3: "S3Client", target: dict[str, Any], facts: dict[str, Any], file: BinaryIO, report: Report
) -> None:
    """Not boto3's managed upload, which cannot make the write conditional."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    with translated():
        if size <= _PART_BYTES:
            s3.put_object(**target, **facts, Body=file.read(), IfNoneMatch="*")
            return
        upload: dict[str, Any] = target | {
            "UploadId": s3.create_multipart_upload(**target, **facts)["UploadId"]
        }
    try:
        parts: list[CompletedPartTypeDef] = []
        with translated():
            while body := file.read(max(_PART_BYTES, size // _MAX_PARTS + 1)):
                sent = s3.upload_part(**upload, PartNumber=len(parts) + 1, Body=body)
                parts.append({"PartNumber": len(parts) + 1, "ETag": sent["ETag"]})
                report(file.tell(), size)
            s3.complete_multipart_upload(
                **upload, MultipartUpload={"Parts": parts}, IfNoneMatch="*"
            )
    except BaseException:
        with suppress(SegcoreError, Unavailable), translated():
            s3.abort_multipart_upload(**upload)
        raise


@contextmanager
def _blamed(code: str, what: str) -> Iterator[None]:
    """A lasting error in a caller's bucket is that job's, and no fault of our own store."""
    try:
        yield
    except NotFound:
        raise SegcoreError(code, f"{what}: there is no such bucket or file.") from None
    except StorageRefused as error:
        raise SegcoreError(code, f"{what}. {error.message}") from None


@cache
def _client(endpoint: str | None) -> "S3Client":
    return new_client(new_session(), endpoint)
