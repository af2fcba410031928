"""Amazon's rules that SeaweedFS does not enforce, against a mock of them on loopback."""

import base64
import hashlib
import io
import os
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.harness.loopback import serving
from worker.errors import Unavailable
from worker.stores.object_store import StorageRefused
from worker.stores.s3 import S3ObjectStore


class Bucket:
    """`errors` gives an operation a status and a code to answer with."""

    def __init__(self):
        self.files, self.uploads, self.errors, self.undeletable = {}, set(), {}, {}
        self.region, self.versioned, self.breaks = "us-east-1", False, 0

    def __call__(self, http):
        url = urlsplit(http.path)
        key, query = unquote(url.path[len("/bucket/") :]), parse_qs(url.query, True)
        parts = {"uploads", "uploadId", "versions", "delete", "list-type"} & query.keys()
        http.operation = " ".join([http.command, *(parts or ["object" if key else "bucket"])])
        if http.operation in self.errors:
            status, code = self.errors[http.operation]
            return http.answer(status, f"<Error><Code>{code}</Code></Error>".encode())
        xml = ""
        match http.operation:
            case "HEAD bucket":
                return http.answer(headers={"x-amz-bucket-region": self.region})
            case "HEAD object":
                return http.answer(headers={"ETag": '"1"'})
            case "GET object":
                return self.get(http, self.files[key])
            case "PUT object":
                self.files[key] = http.body
            case "POST uploads":
                self.uploads.add("id")
                xml = "<UploadId>id</UploadId>"
            case "DELETE uploadId":
                self.uploads.remove(query["uploadId"][0])
            case "GET list-type":
                xml = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in self.files)
            case "POST delete":
                digest = base64.b64encode(hashlib.md5(http.body).digest()).decode()
                if http.headers["Content-MD5"] != digest:
                    return http.answer(400, b"<Error><Code>MissingContentMD5</Code></Error>")
                xml = "".join(map(self.delete, re.findall("<Key>(.*?)<", http.body.decode())))
        http.answer(body=f"<Result>{xml}</Result>".encode())

    def get(self, http, content):
        first, last = map(int, re.findall(r"\d+", http.headers["Range"] or f"0-{len(content)}"))
        if first >= len(content):
            return http.answer(416, b"<Error><Code>InvalidRange</Code></Error>")
        part = content[first : last + 1]
        span = f"bytes {first}-{first + len(part) - 1}/{len(content)}"
        cut, self.breaks = 10 if self.breaks else None, max(0, self.breaks - 1)
        http.answer(206, part, {"Content-Range": span, "ETag": '"1"'}, cut)

    def delete(self, key):
        if key in self.undeletable:
            return f"<Error><Key>{key}</Key><Code>{self.undeletable[key]}</Code></Error>"
        del self.files[key]
        return f"<Deleted><DeleteMarker>{str(self.versioned).lower()}</DeleteMarker></Deleted>"


@pytest.fixture(autouse=True)
def aws(monkeypatch, tmp_path):
    """Made-up credentials, so that boto3 looks for none, and no retries."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"ACCESS_KEY_ID": "id", "SECRET_ACCESS_KEY": "key", "EC2_METADATA_DISABLED": "true"}
    for name, value in (settings | {"CONFIG_FILE": str(tmp_path / "none")}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)


@pytest.fixture
def bucket():
    return Bucket()


@pytest.fixture
def server(bucket):
    with serving(bucket) as server:
        yield server


@pytest.fixture
def store(server):
    return S3ObjectStore("bucket", server.url, None)


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("bucket", "https://bucket.s3.eu-south-2.amazonaws.com/k?"),
        ("with.dots", "https://s3.eu-south-2.amazonaws.com/with.dots/k?"),
    ],
)
def test_urls_for_amazon_are_signed_for_the_regional_host(monkeypatch, variable, name, start):
    monkeypatch.setenv(variable, "eu-south-2")
    monkeypatch.setattr(S3ObjectStore, "_region", lambda self: None)  # Signing itself is local.
    url = S3ObjectStore(name, None, None).part_url("k", "id", 1, 5, 60).url
    assert url.startswith(start) and "%2Feu-south-2%2Fs3%2F" in url


def test_urls_are_signed_for_the_buckets_own_region(bucket, store):
    bucket.region = "ap-east-1"
    assert "%2Fap-east-1%2Fs3%2F" in store.locate("k", {}, 60).place


@pytest.mark.parametrize(("region", "named"), [("eu-south-2", True), ("us-east-1", False)])
def test_a_new_bucket_names_its_region(monkeypatch, bucket, server, region, named):
    monkeypatch.setenv("AWS_REGION", region)
    bucket.errors["HEAD bucket"] = 404, ""
    S3ObjectStore("bucket", server.url, None).ping()
    [request] = (request for request in server.requests if request.operation == "PUT bucket")
    assert (f"<LocationConstraint>{region}<".encode() in request.body) == named


def test_a_url_promises_no_more_than_its_credentials_last(monkeypatch, server):
    end = datetime.now(UTC) + timedelta(hours=1)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token")
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", end.isoformat())
    signed = S3ObjectStore("bucket", server.url, None).part_url("k", "id", 1, 5, 86_400)
    assert end - timedelta(minutes=7) < signed.expires_at <= end
    assert 3180 < int(parse_qs(signed.url)["X-Amz-Expires"][0]) <= 3600


@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (403, "AccessDenied", StorageRefused),
        (403, "InvalidAccessKeyId", StorageRefused),
        (404, "NoSuchBucket", StorageRefused),
        (400, "KMS.DisabledException", StorageRefused),
        (503, "SlowDown", Unavailable),
        (500, "InternalError", Unavailable),
        (400, "RequestTimeout", Unavailable),
        (400, "ExpiredToken", Unavailable),
    ],
)
def test_errors_are_told_apart_as_lasting_or_passing(bucket, store, tmp_path, status, code, error):
    bucket.errors = dict.fromkeys(("PUT object", "GET object", "GET list-type"), (status, code))
    (tmp_path / "file").write_bytes(b"x")
    for call in (
        lambda: store.put("k", tmp_path / "file"),
        lambda: store.open("k"),
        lambda: store.delete_all("jobs/"),
    ):
        with pytest.raises(error, match=code if error is StorageRefused else None):
            call()


@pytest.mark.parametrize(
    ("code", "error"), [("AccessDenied", StorageRefused), ("SlowDown", Unavailable)]
)
def test_a_file_that_stays_behind_a_200_is_an_error(bucket, store, code, error):
    bucket.files, bucket.undeletable = {"p/a": b"", "p/b": b""}, {"p/a": code}
    with pytest.raises(error):
        store.delete_all("p/")
    assert list(bucket.files) == ["p/a"]


def test_files_and_uploads_go_without_the_right_to_list_uploads_or_versions(bucket, store):
    bucket.errors = dict.fromkeys(("GET uploads", "GET versions"), (403, "AccessDenied"))
    bucket.files["p/file"] = b"x"
    store.begin_upload("p/source")
    assert store.delete_all("p/")
    assert not bucket.files and not bucket.uploads


def test_versions_that_cannot_be_listed_are_an_error_each_time(bucket, store):
    bucket.errors["GET versions"] = 403, "AccessDenied"
    bucket.files, bucket.versioned = {"p/file": b"x"}, True
    for _ in range(2):
        with pytest.raises(StorageRefused, match="ListBucketVersions"):
            store.delete_all("p/")


def test_reading_takes_few_requests_and_little_that_is_not_read(bucket, server, store):
    content = bucket.files["large"] = os.urandom(30 * 2**20)
    bucket.files |= {"small": b"abc", "empty": b""}
    assert (store.open("small").read(), store.open("empty").read()) == (b"abc", b"")
    assert len(server.requests) == 2

    server.requests.clear()
    with store.open("large") as file:
        for _ in range(3):  # As a demuxer goes between its index and its packets.
            for place in (len(content) - 1000, 20_000_000, 100):
                file.seek(place)
                assert file.read(500) == content[place : place + 500]
    spans = [re.findall(r"\d+", request.headers["Range"]) for request in server.requests]
    assert len(spans) == 3 and sum(int(b) - int(a) for a, b in spans) < 2**20

    server.requests.clear()
    with store.open("large") as file:
        assert b"".join(iter(lambda: file.read(32_768), b"")) == content
        assert file.seek(0, io.SEEK_END) == len(content)
    assert len(server.requests) <= 9


def test_a_range_that_breaks_off_is_read_again(bucket, store):
    bucket.files["k"], bucket.breaks = bytes(range(200)), 2
    assert store.open("k").read() == bytes(range(200))
    bucket.breaks = 3
    with pytest.raises(Unavailable):
        store.open("k")
