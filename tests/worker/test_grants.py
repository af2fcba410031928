"""`s3://` sources and destinations: under granted prefixes, and never over a caller's object."""

import hashlib
import io
import os
from uuid import uuid4

import pytest

from segcore.errors import SegcoreError
from worker.settings import WorkerSettings
from worker.transfers import buckets
from worker.transfers.buckets import check_destination, deliver
from worker.transfers.sources import check_source, fetch

GRANTS = WorkerSettings(
    s3_bucket="own",
    s3_sources="ann:s3://films/ann,bob:s3://films/bob/,ann:s3://own",
    s3_destinations="ann:s3://films/ann/out/,ann:s3://own/",
)


def code_of(call, *args):
    try:
        call(*args)
    except SegcoreError as error:
        return error.code
    return None


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("s3://films/ann/a b/clip.mp4", None),
        ("s3://own/inbox/clip.mp4", None),
        ("s3://films/bob/clip.mp4", "source_not_granted"),
        ("s3://films/anna/clip.mp4", "source_not_granted"),
        ("s3://films2/ann/clip.mp4", "source_not_granted"),
        ("s3://own/videos/1/source", "source_not_granted"),
        ("s3://own/jobs/1/labels.mkv", "source_not_granted"),
        ("s3://own//videos/1/source", "invalid_parameters"),
        ("s3://films/ann/../bob/clip.mp4", "invalid_parameters"),
        ("s3://films/ann/..\\bob/clip.mp4", "invalid_parameters"),
        ("s3://films/ann/", "invalid_parameters"),
    ],
)
def test_a_source_must_lie_under_the_tenants_grant(url, code):
    assert code_of(check_source, GRANTS, "ann", url) == code


@pytest.mark.parametrize(
    ("tenant", "url", "code"),
    [
        ("ann", "s3://films/ann/out", None),
        ("ann", "s3://films/ann/out/17/", None),
        ("ann", "s3://films/ann/", "destination_not_granted"),
        ("ann", "s3://films/ann/outer", "destination_not_granted"),
        ("ann", "s3://own/jobs", "destination_not_granted"),
        ("bob", "s3://films/bob/", "destination_not_granted"),
        ("ann", "s3://films/ann/out/../", "invalid_parameters"),
        ("ann", "https://films/ann/out/", "invalid_parameters"),
    ],
)
def test_a_destination_must_lie_under_the_tenants_grant(tenant, url, code):
    assert code_of(check_destination, GRANTS, tenant, url) == code


@pytest.fixture
def granted(s3_server, monkeypatch):
    """Settings that open a fresh bucket to one tenant, and the bucket's name."""
    name = f"films-{uuid4().hex}"
    s3_server.client.create_bucket(Bucket=name)
    for variable, value in s3_server.settings().items():
        monkeypatch.setenv(variable, value)
    grant = f"ann:s3://{name}/in/,ann:s3://{name}/out/"
    return WorkerSettings(s3_sources=grant, s3_destinations=grant, max_upload_bytes=10**6), name


@pytest.mark.slow
def test_a_source_is_fetched_with_the_uploads_limit(granted, s3_server, tmp_path):
    (settings, bucket), content = granted, os.urandom(10**6)
    for key, body in (("in/a b", content), ("in/large", content + b"!"), ("secret", b"x")):
        s3_server.client.put_object(Bucket=bucket, Key=key, Body=body)

    def get(key):
        fetch(settings, "ann", f"s3://{bucket}/{key}", tmp_path / "video")
        return (tmp_path / "video").read_bytes()

    assert get("in/a b") == content
    assert code_of(get, "in/large") == "too_large"
    assert code_of(get, "in/none") == code_of(get, "in/%2E%2E/secret") == "source_refused"


@pytest.mark.slow
@pytest.mark.parametrize("size", [100, 6 * 2**20], ids=["whole", "in parts"])
def test_delivery_can_be_repeated_and_never_overwrites(granted, s3_server, monkeypatch, size):
    (settings, bucket), content = granted, os.urandom(size)
    monkeypatch.setattr(buckets, "_PART_BYTES", 5 * 2**20)
    s3 = s3_server.client
    s3.put_object(Bucket=bucket, Key="out/theirs", Body=b"the caller's")

    def send(name):
        sha256, file = hashlib.sha256(content).hexdigest(), io.BytesIO(content)
        return deliver(settings, "ann", f"s3://{bucket}/out", name, file, sha256, "video/mp4")

    assert send("ours") == send("ours") == f"s3://{bucket}/out/ours"
    stored = s3.get_object(Bucket=bucket, Key="out/ours")
    assert (stored["Body"].read(), stored["ContentType"]) == (content, "video/mp4")
    assert code_of(send, "theirs") == "destination_exists"
    # As if the caller's file had appeared just after we looked.
    monkeypatch.setattr(buckets, "_checksum", lambda *_: None)
    assert code_of(send, "theirs") == "destination_exists"
    assert s3.get_object(Bucket=bucket, Key="out/theirs")["Body"].read() == b"the caller's"
    assert not s3.list_multipart_uploads(Bucket=bucket).get("Uploads")
