"""Keys, tenants, links and limits. These services have no worker, so their jobs stay queued."""

import re
import socket

import httpx
import pytest

from segcore.evaluation.sample import write_sample
from tests.harness.processes import wait_for
from tests.harness.service import Client, Deployment, problem

pytestmark = pytest.mark.slow

KEYS = "ann:ann-key-1,ann:ann-key-2,bob:bob-key,cy:cy-key"
PAGE = "https://studio.example"


@pytest.fixture(scope="module")
def ann(tmp_path_factory):
    limits = {"max_upload_bytes": 500_000, "max_pixels": 96 * 64, "max_video_seconds": 1}
    limits |= {"max_queued_jobs": 6, "webhook_allow": "127.0.0.1/32"}
    folder = tmp_path_factory.mktemp("keys")
    with Deployment(folder, api_keys=KEYS, cors_origins=PAGE, **limits) as d:
        yield d.serve(key="ann-key-1")


def answer_to_headers(api, *headers):
    """Announce an upload, send none of it, and read the status."""
    lines = ["POST /v1/jobs HTTP/1.1", "Host: localhost", *headers]
    lines.append("Content-Type: multipart/form-data; boundary=b")
    with socket.create_connection(("127.0.0.1", api.base_url.port), timeout=30) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        return int(connection.recv(4096).split()[1])


def test_keys_are_checked_before_the_body_is_read(ann):
    assert answer_to_headers(ann, "Content-Length: 1000") == 401
    missing = Client(ann.url).get("/v1/jobs")
    problem(missing, 401, "key_missing")
    assert missing.headers["www-authenticate"] == "Bearer"
    problem(Client(ann.url, "ann").get("/v1/jobs"), 401, "key_invalid")
    for path in ("/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"):
        assert Client(ann.url).get(path).status_code == 200


def test_a_tenant_sees_only_its_own(ann, tiny_video):
    key, bob = {"Idempotency-Key": "same"}, Client(ann.url, "bob-key")
    job = ann.submit(tiny_video, headers=key)
    ann.put("/v1/parameter-sets/mine", json={}).raise_for_status()
    assert Client(ann.url, "ann-key-2").job(job)["id"] == job["id"]

    base, video = f"/v1/jobs/{job['id']}", f"/v1/videos/{job['video_id']}"
    reads = (
        "",
        "/manifest",
        "/events",
        "/source",
        "/preview",
        "/exports",
        "/frames/0",
        "/artefacts/labels.mkv",
    )
    answers = [bob.get(base + path) for path in reads]
    answers += [bob.post(url) for url in (f"{base}/cancel", f"{base}/links", f"{video}/complete")]
    answers += [bob.post(f"{base}/exports", json={"kind": "coco"}), bob.get(f"{video}/parts")]
    answers += [bob.post("/v1/jobs", json={"video_id": job["video_id"]})]
    for url in (base, video, "/v1/parameter-sets/mine"):
        answers += [bob.get(url), bob.delete(url)]
    assert {answer.status_code for answer in answers} == {404}
    for kind in ("jobs", "videos", "parameter-sets"):
        assert bob.get(f"/v1/{kind}").json()["items"] == []
    assert bob.submit(tiny_video, headers=key)["id"] != job["id"]
    assert bob.get("/v1/webhook-secret").json() != ann.get("/v1/webhook-secret").json()
    assert ann.job(job)["status"] == "queued"


def test_a_link_reads_one_job_for_a_while(ann, tiny_video):
    # No worker runs here, so the job never ends and nothing is sent to this address.
    job = ann.submit(tiny_video, webhook_url="http://127.0.0.1:9/hush")
    other, browser = ann.submit(tiny_video), Client(ann.url)
    base = f"/v1/jobs/{job['id']}"
    links = ann.post(f"{base}/links").json()
    assert browser.get(links["source"]).content == tiny_video.read_bytes()
    assert "hush" in ann.job(job)["webhook_url"] and "hush" not in browser.get(links["job"]).text
    with browser.stream("GET", links["events"]) as stream:
        assert "event: progress" in stream.iter_lines()

    token = {"token": links["token"]}
    problem(browser.get(f"/v1/jobs/{other['id']}", params=token), 401, "invalid_token")
    tenant, expiry, signature = links["token"].split(".")
    for forged in (f"{tenant}.{expiry}0.{signature}", f"bob.{expiry}.{signature}", "é.1.é", "x"):
        problem(browser.get(base, params={"token": forged}), 401, "invalid_token")
    for method, url in (("GET", "/v1/jobs"), ("DELETE", base), ("POST", f"{base}/links")):
        problem(browser.request(method, url, params=token), 401, "key_missing")

    brief = ann.post(f"{base}/links", json={"expires_in": 1}).json()
    wait_for(lambda: browser.get(brief["job"]).is_error)
    problem(browser.get(brief["job"]), 401, "token_expired")
    log = ann.process.log.read_text()
    assert job["id"] in log and signature not in log and "ann-key" not in log


def test_limits_refuse_quickly(ann, tiny_video, tmp_path):
    key = "Authorization: Bearer ann-key-1"
    assert answer_to_headers(ann, key, "Content-Length: 9000000000") == 413
    assert "500000" in problem(ann.post_video(bytes(500_001)), 413, "too_large")
    request = ann.build_request("POST", "/v1/jobs", files={"video": ("clip", bytes(3_000_000))})
    form = {"content-type": request.headers["content-type"]}
    problem(ann.post("/v1/jobs", content=iter([request.read()]), headers=form), 413, "too_large")
    problem(ann.post("/v1/videos", json={"bytes": 500_001}), 413, "too_large")
    for size, frames, code in (((128, 64), 2, "too_many_pixels"), ((96, 64), 30, "too_long")):
        write_sample(tmp_path / "clip.mp4", size=size, frames=frames)
        problem(ann.post_video(tmp_path / "clip.mp4"), 422, code)
    assert not ann.deployment.scratch_files()


def test_a_full_queue_refuses_all_but_a_retry(ann, tiny_video):
    cy = Client(ann.url, "cy-key")
    jobs = [cy.submit(tiny_video, headers={"Idempotency-Key": str(n)}) for n in range(6)]
    upload = "Authorization: Bearer cy-key", "Content-Length: 1000"
    assert answer_to_headers(ann, *upload) == 429
    assert answer_to_headers(ann, *upload, "Idempotency-Key: new") == 429
    refused = cy.post_video(tiny_video, headers={"Idempotency-Key": "new"})
    problem(refused, 429, "queue_full")
    assert int(refused.headers["retry-after"]) > 0
    assert cy.submit(tiny_video, headers={"Idempotency-Key": "0"})["id"] == jobs[0]["id"]
    cy.post(f"/v1/jobs/{jobs[0]['id']}/cancel")
    urgent = cy.submit(tiny_video, priority=1)
    assert cy.job(urgent)["queue_position"] < cy.job(jobs[1])["queue_position"]


def test_cors_is_open_only_to_listed_origins(ann, embedded):
    def allowed(api, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        headers["Access-Control-Request-Headers"] = "authorization,idempotency-key"
        answer = httpx.options(f"{api.url}/v1/jobs", headers=headers)
        return answer.headers.get("access-control-allow-origin")

    assert allowed(ann, PAGE) == PAGE
    assert allowed(ann, "https://other.example") is allowed(embedded, PAGE) is None


def test_without_keys_only_this_machines_pages_are_served(embedded):
    for host in ("studio.example", "localhost.studio.example", "127.0.0.1.example:80"):
        problem(embedded.get("/v1/jobs", headers={"Host": host}), 403, "foreign_host")
    for origin in (PAGE, "null", "http://127.0.0.1:1"):
        problem(embedded.post("/v1/jobs", headers={"Origin": origin}), 403, "foreign_origin")
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert embedded.get("/v1/jobs", headers=headers).status_code == 200


def test_without_keys_what_a_proxy_forwards_is_refused(embedded, ann):
    for name in ("X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "Via", "X-Real-IP"):
        problem(embedded.get("/v1/jobs", headers={name: "a"}), 403, "forwarded_request")
        assert ann.get("/v1/jobs", headers={name: "a"}).is_success
    with socket.create_connection(("127.0.0.1", embedded.base_url.port)) as connection:
        connection.sendall(b"GET /v1/jobs HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")  # As nginx does.
        assert connection.recv(4096).split()[1] == b"403"


def test_failure_counters_exist_before_the_first_failure(ann):
    lines = ann.get("/metrics").text.splitlines()
    assert 'segcore_job_failures_total{code="crashed"} 0.0' in lines
    assert 'segcore_jobs_total{kind="export",status="failed"} 0.0' in lines


def test_the_reference_loads_nothing_from_elsewhere(ann):
    sources = re.findall(r'(?:src|href)="([^"]+)"', ann.get("/docs").text)
    assert sources and all(url.startswith("/") and ann.get(url).is_success for url in sources)
