"""What the client repeats, and for how long, against a server of the test's own."""

import json
import os
from contextlib import closing
from types import SimpleNamespace

import pytest

from segcore.client import transport as module
from segcore.client.transport import ServiceError, Transport
from tests.harness.loopback import serving

CONTENT = os.urandom(1000)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only in the client's pauses, of a second each."""
    pauses = []
    time = SimpleNamespace(sleep=pauses.append, monotonic=lambda: 1 + sum(pauses))
    monkeypatch.setattr(module, "time", time)


@pytest.mark.parametrize(("code", "tries"), [("storage_refused", 1), ("bad_gateway", 3)])
def test_a_bucket_that_refuses_is_not_asked_again(code, tries):
    texts = dict.fromkeys(("type", "title", "detail", "message"), "")
    body = json.dumps({"status": 502, "code": code, **texts}).encode()
    headers = {"Content-Type": "application/problem+json"}
    with (
        serving(lambda http: http.answer(502, body, headers)) as server,
        closing(Transport(server.url, None, patience=2)) as transport,
        pytest.raises(ServiceError) as caught,
    ):
        transport.request("GET", "v1/jobs")
    assert (caught.value.code, len(server.requests)) == (code, tries)


def test_a_download_that_gets_further_outlasts_the_patience(tmp_path):
    def respond(http):
        if http.path != "/file":
            return http.answer(200)
        first = int(http.headers.get("Range", "bytes=0-")[6:-1])
        return http.answer(206, CONTENT[first:], cut=100)

    with serving(respond) as server, closing(Transport(server.url, None, patience=2)) as transport:
        transport.request("GET", "v1/jobs")
        transport.fetch("/file", tmp_path / "file", None)
    assert (tmp_path / "file").read_bytes() == CONTENT
