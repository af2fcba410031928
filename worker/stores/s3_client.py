"""A boto3 client that suits both Amazon's S3 and other servers, and what its errors mean."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import boto3
from boto3.exceptions import Boto3Error
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

from worker.errors import Unavailable
from worker.stores.object_store import missing, refused

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_MISSING = ("404", "NoSuchKey", "NoSuchUpload")
_PASSING_STATUSES = (408, 429)
_PASSING_CODES = (
    *("InternalError", "ServiceUnavailable", "SlowDown", "RequestTimeout", "OperationAborted"),
    *("ConditionalRequestConflict", "IncompleteBody", "BadDigest", "RequestTimeTooSkewed"),
    *("ExpiredToken", "TokenRefreshRequired", "Throttling", "ThrottlingException"),
)


def new_session() -> boto3.Session:
    """boto3 itself reads only AWS_DEFAULT_REGION, where Amazon's platforms set AWS_REGION."""
    return boto3.Session(region_name=os.environ.get("AWS_REGION") or None)


def new_client(
    session: boto3.Session, endpoint: str | None, region: str | None = None
) -> "S3Client":
    custom = endpoint or any(map(os.environ.get, ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")))
    config = Config(
        signature_version="s3v4",
        # With `auto`, signed URLs name the legacy global host, which newer regions refuse.
        s3={
            "addressing_style": "path" if custom else "virtual",
            "us_east_1_regional_endpoint": "regional",
        },
        # Many S3 servers do not understand the trailing checksums that boto3 sends by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        # Few tries: the API should answer 503 promptly, and workers keep trying by themselves.
        retries={"mode": "standard", "total_max_attempts": 3},
        connect_timeout=2,
        read_timeout=10,
        max_pool_connections=40,
    )
    client = session.client("s3", region, endpoint_url=endpoint, config=config)
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client


def will_pass(code: str) -> bool:
    """Whether an error's code promises that the same request can succeed later."""
    return code in _PASSING_CODES


@contextmanager
def translated() -> Iterator[None]:
    """Turn boto3's errors into `NotFound`, `Unavailable` or `StorageRefused`."""
    try:
        yield
    except (ClientError, BotoCoreError, Boto3Error) as error:
        # A managed upload wraps the server's answer.
        answer = error.__context__ if isinstance(error, Boto3Error) else error
        if isinstance(error, ParamValidationError):
            raise refused("a bucket or key has an invalid name") from error
        if not isinstance(answer, ClientError):
            raise Unavailable("object store") from error
        code = answer.response["Error"].get("Code", "")
        status = answer.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        if code in _MISSING:
            raise missing() from None
        if (300 <= status < 500 or status == 501) and not (
            status in _PASSING_STATUSES or will_pass(code)
        ):
            raise refused(f"{answer.operation_name} answered {code}") from answer
        raise Unavailable("object store") from error


def status_of(error: Exception) -> int | None:
    """The HTTP status behind a `StorageRefused`."""
    cause = error.__cause__
    if isinstance(cause, ClientError):
        return cause.response["ResponseMetadata"]["HTTPStatusCode"]
    return None


def _add_md5(request: AWSRequest, **_: object) -> None:
    """boto3 sends a CRC32 in its place, which older servers do not accept."""
    if isinstance(request.body, bytes) and "Content-MD5" not in request.headers:
        digest = hashlib.md5(request.body, usedforsecurity=False).digest()
        request.headers["Content-MD5"] = base64.b64encode(digest).decode()
