"""Emptying a prefix of a bucket: its files, their old versions and its unfinished uploads."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from worker.errors import NotFound, Unavailable
from worker.stores.object_store import StorageRefused, refused
from worker.stores.s3_client import translated, will_pass

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import ObjectIdentifierTypeDef

logger = logging.getLogger(__name__)

UPLOAD_NOTE = ".upload"
"""Ends the key of a file that holds an unfinished upload's id, for where we may not list those."""

_BATCH = 1000


class Eraser:
    def __init__(self, s3: "S3Client", bucket: str) -> None:
        self._s3, self._bucket = s3, bucket
        self._versioned = False

    def erase(self, prefix: str, keys: Sequence[str]) -> bool:
        """Delete all under a prefix, whose present keys are given. True if there was any."""
        uploads = self._uploads(prefix, keys)
        for key, upload in uploads:
            with suppress(NotFound), translated():
                self._s3.abort_multipart_upload(Bucket=self._bucket, Key=key, UploadId=upload)
        self.delete([{"Key": key} for key in keys])
        versions = self._versions(prefix)
        self.delete(versions)
        return bool(uploads or keys or versions)

    def _uploads(self, prefix: str, keys: Sequence[str]) -> set[tuple[str, str]]:
        found = set()
        for key in keys:
            if key.endswith(UPLOAD_NOTE):
                with suppress(NotFound), translated():
                    upload = self._s3.get_object(Bucket=self._bucket, Key=key)["Body"].read()
                    found.add((key.removesuffix(UPLOAD_NOTE), upload.decode()))
        pages = self._s3.get_paginator("list_multipart_uploads")
        try:
            with translated():
                for page in pages.paginate(Bucket=self._bucket, Prefix=prefix):
                    found |= {(item["Key"], item["UploadId"]) for item in page.get("Uploads", [])}
        except StorageRefused:
            _warn_once("Without s3:ListBucketMultipartUploads, a killed process can leave parts.")
        return found

    def _versions(self, prefix: str) -> "list[ObjectIdentifierTypeDef]":
        pages = self._s3.get_paginator("list_object_versions")
        try:
            with translated():
                return [
                    {"Key": item["Key"], "VersionId": item["VersionId"]}
                    for page in pages.paginate(Bucket=self._bucket, Prefix=prefix)
                    for item in [*page.get("Versions", []), *page.get("DeleteMarkers", [])]
                    # Without versioning, this is a file that was written a moment ago.
                    if self._versioned or item["VersionId"] != "null"
                ]
        except StorageRefused as error:
            if self._versioned:
                reason = "the bucket keeps versions, which need s3:ListBucketVersions to delete"
                raise refused(reason) from error.__cause__
            return []

    def delete(self, items: "Sequence[ObjectIdentifierTypeDef]") -> None:
        codes: list[str] = []
        for start in range(0, len(items), _BATCH):
            with translated():
                answer = self._s3.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": items[start : start + _BATCH]}
                )
            self._versioned |= any(item.get("DeleteMarker") for item in answer.get("Deleted", []))
            # The status is 200 even if nothing was deleted.
            codes += [item.get("Code", "") for item in answer.get("Errors", [])]
        codes = [code for code in codes if code not in ("NoSuchKey", "NoSuchVersion")]
        if lasting := [code for code in codes if not will_pass(code)]:
            raise refused(f"DeleteObjects answered {lasting[0]} for {len(lasting)} files")
        if codes:
            raise Unavailable("object store") from OSError(f"DeleteObjects answered {codes[0]}")


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
