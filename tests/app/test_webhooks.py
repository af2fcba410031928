"""Webhooks, received by a server of our own on loopback and checked by the reference library."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from tests.harness.processes import wait_for
from tests.harness.service import Deployment, problem

pytestmark = pytest.mark.slow

QUICK = {"webhook_retry_seconds": 0.1, "lease_seconds": 1}


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.received.append((self.path, dict(self.headers), body))
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 200
        server.url = f"http://localhost:{server.server_port}/hook?secret=hush"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("mode", ["embedded", "scaled"])
def test_a_webhook_is_signed_and_retried_across_a_restart(
    mode, request, receiver, tiny_video, tmp_path
):
    s3 = request.getfixturevalue("s3_server") if mode == "scaled" else None
    with Deployment(tmp_path, s3, webhook_allow="127.0.0.1/32", **QUICK) as deployment:
        api, receiver.status = deployment.serve(workers=0 if s3 else 1), 307
        job = api.submit(tiny_video, webhook_url=receiver.url, metadata={"shot": "é"})
        if s3:
            api.post(f"/v1/jobs/{job['id']}/cancel")
        wait_for(lambda: len(receiver.received) >= 2)
        assert api.job(job)["webhook_status"] == "pending"
        api.process.kill()
        assert "hush" not in api.process.log.read_text()

        receiver.status = 204
        api = deployment.serve()
        wait_for(lambda: api.job(job)["webhook_status"] == "delivered")
        checker = Webhook(api.get("/v1/webhook-secret").json()["secret"])
        status = api.job(job)["status"]
    assert status == {"embedded": "succeeded", "scaled": "cancelled"}[mode]
    assert {path for path, _, _ in receiver.received} == {"/hook?secret=hush"}
    assert len({headers["webhook-id"] for _, headers, _ in receiver.received}) == 1
    for _, headers, body in receiver.received:
        payload = checker.verify(body, headers)
        assert headers["Host"] == f"localhost:{receiver.server_port}"
        assert (payload["type"], payload["data"]["metadata"]) == (f"job.{status}", {"shot": "é"})


def test_loopback_is_refused_at_submission_and_at_delivery(receiver, tiny_video, tmp_path):
    with Deployment(tmp_path, **QUICK) as deployment:
        lenient = deployment.serve(settings={"webhook_allow": "127.0.0.1/32"})
        job = lenient.submit(tiny_video, webhook_url=receiver.url)
        lenient.process.kill()

        strict = deployment.serve()
        for host in ("localhost", "127.0.0.1", "2130706433"):
            answer = strict.post_video(
                tiny_video, webhook_url=receiver.url.replace("localhost", host)
            )
            problem(answer, 422, "webhook_address_refused")
        strict.post(f"/v1/jobs/{job['id']}/cancel")
        wait_for(lambda: strict.job(job)["webhook_status"] == "failed")
    assert receiver.received == []
