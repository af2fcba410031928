"""The object store in an S3 bucket."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from worker.errors import NotFound, Unavailable
from worker.stores.object_store import missing

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import PartTypeDef

_READ_AHEAD = 512 * 1024
_NUMBER = itemgetter("PartNumber")


class S3ObjectStore:
    def __init__(self, bucket: str, endpoint: str | None, public_endpoint: str | None) -> None:
        self._bucket = bucket
        self._s3 = _client(endpoint)
        # A signature covers the host, so URLs for callers are signed for the host that they use.
        self._signer = _client(public_endpoint) if public_endpoint else self._s3

    def ping(self) -> None:
        try:
            with _reachable():
                self._s3.head_bucket(Bucket=self._bucket)
        except NotFound:
            with _reachable():
                self._s3.create_bucket(Bucket=self._bucket)

    def put(self, key: str, path: Path) -> None:
        with _reachable():
            self._s3.upload_file(str(path), self._bucket, key)

    def fetch(self, key: str, path: Path) -> None:
        with _reachable():
            self._s3.download_file(self._bucket, key, str(path))

    def open(self, key: str) -> BinaryIO:
        ranges = _RangeReader(self._s3, self._bucket, key, self._size(key))
        return io.BufferedReader(ranges, _READ_AHEAD)

    def locate(self, key: str, headers: dict[str, str], seconds: int) -> str:
        self._size(key)  # An outage is then our 503, not a redirect to a dead server.
        overrides = {f"Response{name.replace('-', '')}": value for name, value in headers.items()}
        return self._sign("get_object", seconds, Key=key, **overrides)

    def keys(self, prefix: str) -> Iterator[str]:
        pages = self._s3.get_paginator("list_objects_v2")
        with _reachable():
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix):
                yield from (item["Key"] for item in page.get("Contents", []))

    def delete(self, key: str) -> None:
        with _reachable():
            self._s3.delete_object(Bucket=self._bucket, Key=key)

    def delete_all(self, prefix: str) -> bool:
        with _reachable():
            listing = self._s3.list_multipart_uploads(Bucket=self._bucket, Prefix=prefix)
        found = bool(listing.get("Uploads"))
        for upload in listing.get("Uploads", []):
            with suppress(NotFound), _reachable():
                self._s3.abort_multipart_upload(**self._upload(upload["Key"], upload["UploadId"]))
        keys = iter(list(self.keys(prefix)))
        while batch := list(islice(keys, 1000)):
            found = True
            with _reachable():
                self._s3.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": [{"Key": key} for key in batch]}
                )
        return found

    def begin_upload(self, key: str) -> str:
        with _reachable():
            return self._s3.create_multipart_upload(Bucket=self._bucket, Key=key)["UploadId"]

    def part_url(self, key: str, upload: str, number: int, size: int, seconds: int) -> str:
        return self._sign(
            "upload_part", seconds, Key=key, UploadId=upload, PartNumber=number, ContentLength=size
        )

    def put_part(self, key: str, upload: str, number: int, path: Path) -> None:
        with _reachable(), path.open("rb") as body:
            self._s3.upload_part(**self._upload(key, upload), PartNumber=number, Body=body)

    def part_sizes(self, key: str, upload: str) -> dict[int, int]:
        return {part["PartNumber"]: part["Size"] for part in self._parts(key, upload)}

    def finish_upload(self, key: str, upload: str) -> None:
        parts = self._parts(key, upload)
        with _reachable():
            self._s3.complete_multipart_upload(
                **self._upload(key, upload),
                MultipartUpload={
                    "Parts": [{"PartNumber": p["PartNumber"], "ETag": p["ETag"]} for p in parts]
                },
            )

    def _parts(self, key: str, upload: str) -> "list[PartTypeDef]":
        with _reachable():
            pages = self._s3.get_paginator("list_parts").paginate(**self._upload(key, upload))
            listed = [part for page in pages for part in page.get("Parts", [])]
        # SeaweedFS lists every try at a part, in no order and timed to the second. Where we cannot
        # tell which of two contents came last, the part counts as missing.
        parts = []
        for _, group in groupby(sorted(listed, key=_NUMBER), _NUMBER):
            *earlier, last = sorted(group, key=itemgetter("LastModified"))
            rivals = (part for part in earlier if part["LastModified"] == last["LastModified"])
            if all(part["ETag"] == last["ETag"] for part in rivals):
                parts.append(last)
        return parts

    def _upload(self, key: str, upload: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": key, "UploadId": upload}

    def _size(self, key: str) -> int:
        with _reachable():
            return self._s3.head_object(Bucket=self._bucket, Key=key)["ContentLength"]

    def _sign(self, method: str, seconds: int, **params: str | int) -> str:
        with _reachable():
            return self._signer.generate_presigned_url(
                method, {"Bucket": self._bucket, **params}, seconds
            )


class _RangeReader(io.RawIOBase):
    def __init__(self, s3: "S3Client", bucket: str, key: str, size: int) -> None:
        self._s3, self._bucket, self._key, self._size = s3, bucket, key, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._read(self._size)

    def _read(self, count: int) -> bytes:
        end = min(self._position + count, self._size)
        if end <= self._position:
            return b""
        with _reachable():
            span = f"bytes={self._position}-{end - 1}"
            data = self._s3.get_object(Bucket=self._bucket, Key=self._key, Range=span)[
                "Body"
            ].read()
        self._position += len(data)
        return data


def _client(endpoint: str | None) -> "S3Client":
    config = Config(
        signature_version="s3v4",
        s3={"addressing_style": "path" if endpoint else "auto"},
        # Many S3 servers do not understand the trailing checksums that boto3 sends by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        # Few tries: the API should answer 503 promptly, and workers keep trying by themselves.
        retries={"mode": "standard", "total_max_attempts": 3},
        connect_timeout=2,
        read_timeout=10,
        max_pool_connections=40,
    )
    return boto3.client("s3", endpoint_url=endpoint, config=config)


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.response["Error"].get("Code") in ("404", "NoSuchKey", "NoSuchUpload"):
            raise missing() from None
        raise Unavailable("object store") from error
    except (BotoCoreError, Boto3Error) as error:
        raise Unavailable("object store") from error
