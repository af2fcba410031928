"""The object store in an S3 bucket."""

import io
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from botocore.credentials import RefreshableCredentials

from worker.errors import NotFound
from worker.stores.database import now
from worker.stores.object_store import Download, SignedUrl, StorageRefused
from worker.stores.s3_client import new_client, new_session, status_of, translated
from worker.stores.s3_deletion import UPLOAD_NOTE, Eraser
from worker.stores.s3_reader import S3Reader

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import PartTypeDef

_PART_BYTES = 8 * 2**20
_NUMBER = itemgetter("PartNumber")


class S3ObjectStore:
    def __init__(self, bucket: str, endpoint: str | None, public_endpoint: str | None) -> None:
        self._bucket, self._public_endpoint = bucket, public_endpoint or endpoint
        self._session = new_session()
        self._s3 = new_client(self._session, endpoint)
        self._eraser = Eraser(self._s3, bucket)
        self._signer: S3Client | None = None
        self._lock = threading.Lock()

    def ping(self) -> None:
        try:
            region = self._region()
        except NotFound:
            region = self._create_bucket()
        with self._lock:
            # A signature covers the host that callers use, and the bucket's own region.
            self._signer = self._signer or new_client(self._session, self._public_endpoint, region)

    def put(self, key: str, path: Path) -> None:
        with translated():
            if path.stat().st_size < _PART_BYTES:  # Without the threads of a managed upload.
                self._s3.put_object(Bucket=self._bucket, Key=key, Body=path.read_bytes())
            else:
                self._s3.upload_file(str(path), self._bucket, key)

    def copy(self, key: str, target: str) -> None:
        with translated():
            self._s3.copy({"Bucket": self._bucket, "Key": key}, self._bucket, target)

    def open(self, key: str) -> BinaryIO:
        return io.BufferedReader(S3Reader(self._s3, self._bucket, key))

    def read(self, key: str) -> bytes:
        with translated():
            return self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read()

    def locate(self, key: str, headers: dict[str, str], seconds: int) -> Download:
        with translated():  # An outage is then our 503, not a redirect to a dead server.
            facts = self._s3.head_object(Bucket=self._bucket, Key=key)
        overrides = {f"Response{name.replace('-', '')}": value for name, value in headers.items()}
        signed = self._sign("get_object", seconds, Key=key, **overrides)
        return Download(signed.url, facts["ETag"], facts["ContentLength"])

    def keys(self, prefix: str) -> Iterator[str]:
        return (key for key in self._keys(prefix) if not key.endswith(UPLOAD_NOTE))

    def delete_all(self, prefix: str) -> bool:
        return self._eraser.erase(prefix, list(self._keys(prefix)))

    def begin_upload(self, key: str) -> str:
        with translated():
            upload = self._s3.create_multipart_upload(Bucket=self._bucket, Key=key)["UploadId"]
            self._s3.put_object(Bucket=self._bucket, Key=key + UPLOAD_NOTE, Body=upload.encode())
        return upload

    def part_url(self, key: str, upload: str, number: int, size: int, seconds: int) -> SignedUrl:
        return self._sign(
            "upload_part", seconds, Key=key, UploadId=upload, PartNumber=number, ContentLength=size
        )

    def put_part(self, key: str, upload: str, number: int, path: Path) -> None:
        with translated(), path.open("rb") as body:
            self._s3.upload_part(**self._upload(key, upload), PartNumber=number, Body=body)

    def part_sizes(self, key: str, upload: str) -> dict[int, int]:
        return {part["PartNumber"]: part["Size"] for part in self._parts(key, upload)}

    def finish_upload(self, key: str, upload: str) -> None:
        parts = self._parts(key, upload)
        with translated():
            self._s3.complete_multipart_upload(
                **self._upload(key, upload),
                MultipartUpload={
                    "Parts": [{"PartNumber": p["PartNumber"], "ETag": p["ETag"]} for p in parts]
                },
            )
        with suppress(StorageRefused):  # Then it goes with the video.
            self._eraser.delete([{"Key": key + UPLOAD_NOTE}])

    def _region(self) -> str | None:
        with translated():
            answer = self._s3.head_bucket(Bucket=self._bucket)
        return answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")

    def _create_bucket(self) -> str:
        region = self._s3.meta.region_name
        # Amazon needs the constraint in every region but us-east-1, which refuses it.
        place: dict[str, Any] = {"CreateBucketConfiguration": {"LocationConstraint": region}}
        try:
            with translated():
                self._s3.create_bucket(
                    Bucket=self._bucket, **({} if region in ("us-east-1", "aws-global") else place)
                )
        except StorageRefused as error:
            if status_of(error) != 409:
                raise
            self._region()  # Another of our processes may have been quicker.
        return region

    def _keys(self, prefix: str) -> Iterator[str]:
        pages = self._s3.get_paginator("list_objects_v2")
        with translated():
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix):
                yield from (item["Key"] for item in page.get("Contents", []))

    def _parts(self, key: str, upload: str) -> "list[PartTypeDef]":
        with translated():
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

    def _sign(self, method: str, seconds: int, **params: str | int) -> SignedUrl:
        if self._signer is None:
            self.ping()
        assert self._signer
        with translated():
            credentials = self._session.get_credentials()
            if isinstance(credentials, RefreshableCredentials):
                # A URL dies with the credentials that signed it, so it must promise no more.
                credentials.get_frozen_credentials()  # Renews them if they are about to end.
                while seconds > 1 and credentials.refresh_needed(seconds):
                    seconds = seconds * 9 // 10
            expires_at = now().replace(microsecond=0) + timedelta(seconds=seconds)
            parameters = {"Bucket": self._bucket, **params}
            url = self._signer.generate_presigned_url(method, parameters, seconds)
        return SignedUrl(url, expires_at)
