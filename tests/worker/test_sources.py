"""Fetching a `source_url`. Every connection goes to a server of the test's own, on loopback."""

import os
import socket
import ssl
import subprocess
import time

import pytest

from segcore.errors import SegcoreError
from tests.harness.loopback import serving
from tests.harness.servers import tool
from worker.settings import WorkerSettings
from worker.transfers import download
from worker.transfers.sources import check_source, fetch, file_name, shown

VIDEO = os.urandom(300_000)
OPEN = WorkerSettings(source_allow="127.0.0.1/32", max_upload_bytes=400_000)


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "_PAUSES", (0, 0))

    def get(url, settings=OPEN, **options):
        fetch(settings, "ann", url, tmp_path / "video", **options)
        return (tmp_path / "video").read_bytes()

    return get


def refusal(call, *args):
    with pytest.raises(SegcoreError) as caught:
        call(*args)
    assert "hush" not in caught.value.message
    return caught.value.code


def ranged(http, content=VIDEO, etag='"1"', cut=None, checks=True):
    first = int(http.headers.get("Range", "bytes=0-")[6:-1])
    if first and (http.headers["If-Range"] == etag or not checks):
        span = f"bytes {first}-{len(content) - 1}/{len(content)}"
        return http.answer(206, content[first:], {"ETag": etag, "Content-Range": span}, cut)
    return http.answer(200, content, {"ETag": etag}, cut)


def test_a_signed_url_arrives_as_it_was_given(get):
    path = "/a%2Fb/clip%20one.mp4?X-Sig=hush%2B%3D&x=a+b"
    with serving(ranged) as server:
        assert get(server.url + path) == VIDEO
    assert [request.path for request in server.requests] == [path]


def test_a_url_is_shown_without_its_secrets():
    url = "https://me:hush@cdn.example:8443/in/clip%20one.mp4?sig=hush#hush"
    assert (shown(url), file_name(url)) == (
        "https://cdn.example:8443/in/clip%20one.mp4",
        "clip one.mp4",
    )
    assert file_name("https://cdn.example/") == "video"


def test_a_broken_transfer_goes_on_where_it_stopped(get):
    with serving(lambda http: ranged(http, cut=50_000)) as server:
        assert get(server.url) == VIDEO
    asked = [request.headers["Range"] for request in server.requests]
    assert asked == [None, *(f"bytes={first}-" for first in range(50_000, 300_000, 50_000))]


@pytest.mark.parametrize("checks", [True, False])
def test_pieces_of_two_versions_are_never_joined(get, checks):
    def respond(http):
        if len(server.requests) == 1:
            return ranged(http, cut=100_000)
        return ranged(http, VIDEO[::-1], '"2"', checks=checks)

    with serving(respond) as server:
        assert get(server.url) == VIDEO[::-1]


def test_a_server_without_ranges_is_read_again_from_the_start(get):
    cuts = [None, 9]
    with serving(lambda http: http.answer(200, VIDEO, cut=cuts.pop())) as server:
        assert get(server.url) == VIDEO


@pytest.mark.parametrize(
    ("respond", "code", "tries"),
    [
        (lambda http: http.answer(403), "source_refused", 1),
        (lambda http: http.answer(200, b""), "empty", 1),
        (lambda http: http.answer(503), "source_unreachable", 3),
        (lambda http: http.answer(200, VIDEO, cut=10), "source_unreachable", 3),
        (lambda http: http.answer(302, headers={"Location": "/?hush"}), "source_refused", 11),
        (lambda http: http.answer(302, headers={"Location": "file:///hush"}), "source_refused", 1),
        (lambda http: http.answer(200, b"", {"Content-Length": 10**12}), "too_large", 1),
        (lambda http: http.answer(200, VIDEO * 2, {"Content-Length": None}), "too_large", 1),
    ],
)
def test_a_failure_has_its_code_and_no_query(get, respond, code, tries):
    with serving(respond) as server:
        assert refusal(get, f"{server.url}/clip?hush") == code
    assert len(server.requests) == tries


def test_a_silent_server_can_be_cancelled_and_is_given_up(get, monkeypatch):
    def cancel(done, total):
        raise InterruptedError

    with serving(lambda http: time.sleep(1.5)) as server:
        with pytest.raises(InterruptedError):
            get(server.url, report=cancel)
        monkeypatch.setattr(download, "_GRACE_SECONDS", 0.1)
        assert refusal(get, server.url) == "source_unreachable"
    assert len(server.requests) == 2


def test_the_guard_stands_before_the_first_request_and_each_redirect(get):
    def redirect(http):
        http.answer(307, headers={"Location": inner.url})

    with serving(ranged, host="127.0.0.2") as inner, serving(redirect) as outer:
        assert refusal(get, outer.url, WorkerSettings()) == "source_address_refused"
        assert not outer.requests
        assert refusal(get, outer.url) == "source_address_refused"
        assert not inner.requests
        both = WorkerSettings(source_allow="127.0.0.0/30")
        assert get(outer.url.replace("//", "//me:hush@"), both) == VIDEO
    assert outer.requests[-1].headers["Authorization"]
    assert not inner.requests[-1].headers["Authorization"]


def test_a_name_is_judged_by_the_address_that_is_connected_to(get, monkeypatch):
    resolve, answers = socket.getaddrinfo, []

    def look_up(host, *args, **options):
        if host == "films.test" and not options.get("flags"):
            host = answers.pop(0)
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with serving(ranged) as server:
        url = server.url.replace("127.0.0.1", "films.test")
        answers[:] = ["127.0.0.1"]  # A second look-up would fail.
        assert get(url) == VIDEO
        answers[:] = ["127.0.0.1"]
        assert refusal(get, url, WorkerSettings()) == "source_address_refused"
    assert [request.headers["Host"] for request in server.requests] == [url.removeprefix("http://")]


def test_https_checks_the_certificate_against_the_name(get, tmp_path, monkeypatch):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    names = "-subj", "/CN=test", "-addext", "subjectAltName=DNS:localhost", "-config", "/dev/null"
    command = [tool("openssl"), "req", "-x509", "-nodes", "-keyout", key, "-out", cert, *names]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    with serving(ranged, tls=tls) as server:
        named = server.url.replace("127.0.0.1", "localhost")
        assert refusal(get, named) == "source_refused"
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        assert get(named) == VIDEO
        assert refusal(get, server.url) == "source_refused"


@pytest.mark.parametrize(
    "host", ["localhost", "127.1", "2130706433", "0x7f000001", "[::1]", "10.0.0.1", "[fd00::1]"]
)
def test_private_addresses_are_refused_at_submission_in_any_spelling(host):
    url = f"http://{host}/clip?hush"
    assert refusal(check_source, WorkerSettings(), "ann", url) == "source_address_refused"


@pytest.mark.parametrize(
    "url",
    ["", "clip.mp4", "file:///clip", "ftp://h/hush", "http://", "http://h:99999/", "http://\ud800"],
)
def test_what_is_no_http_url_is_refused(url):
    assert refusal(check_source, OPEN, "ann", url) == "invalid_parameters"
