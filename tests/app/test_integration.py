"""One request: fetch the video, segment it, track, export, deliver, and send one webhook."""

import hashlib
import json
import subprocess
import sys
import threading

import pytest

from tests.harness.loopback import serving
from tests.harness.processes import wait_for
from tests.harness.service import Deployment, problem

pytestmark = pytest.mark.slow

LOOPBACK = "127.0.0.1/32"
CAT = {"cat": {"boxes": [{"left": 20, "top": 16, "width": 40, "height": 32}]}}


@pytest.fixture(scope="module")
def service(tmp_path_factory, s3_server):
    s3_server.client.create_bucket(Bucket="theirs")
    settings = {
        "source_allow": LOOPBACK,
        "webhook_allow": LOOPBACK,
        "s3_sources": "default:s3://theirs/in/",
        "s3_destinations": "default:s3://theirs/out/",
        "previewers": 0,
    }
    with Deployment(tmp_path_factory.mktemp("integration"), s3_server, **settings) as deployment:
        deployment.worker()
        yield deployment.serve()


def post(api, **body):
    return api.post("/v1/jobs", json=body).raise_for_status().json()


def test_one_request_and_one_webhook_do_it_all(service, s3_server, tiny_video):
    def respond(exchange):
        exchange.answer(body=tiny_video.read_bytes() if exchange.command == "GET" else b"")

    exports = [{"kind": "matte", "objects": ["cat"]}, {"kind": "labels", "first_frame": 8}]
    with serving(respond) as server:
        job = post(
            service,
            source_url=f"{server.url}/takes/one.mp4?signature=hush",
            destination="s3://theirs/out/one",
            webhook_url=f"{server.url}/hook",
            objects=CAT,
            exports=exports,
        )
        wait_for(lambda: service.job(job)["webhook_status"] == "delivered")
    fetch, hook = server.requests
    assert fetch.path == "/takes/one.mp4?signature=hush"
    told = json.loads(hook.body)["data"]
    assert (told["source_url"], told["video_name"]) == (f"{server.url}/takes/one.mp4", "one.mp4")
    matte, labels = told["exports"]
    assert [each["status"] for each in (told, told["objects"]["cat"], matte)] == ["succeeded"] * 3
    assert labels["error"]["code"] == "frame_out_of_range"

    places = [file["delivered_to"] for file in told["artefacts"] + matte["artefacts"]]
    names = ["labels.mkv", "manifest.json", "regions.mp4", f"exports/{matte['id']}/matte.mkv"]
    assert places == [f"s3://theirs/out/one/{name}" for name in names]
    for name, file in zip(names, told["artefacts"] + matte["artefacts"], strict=True):
        content = s3_server.client.get_object(Bucket="theirs", Key=f"out/one/{name}")["Body"].read()
        assert hashlib.sha256(content).hexdigest() == file["sha256"]
    assert service.get(f"/v1/jobs/{job['id']}/source").content == tiny_video.read_bytes()
    assert service.get(f"/v1/jobs/{job['id']}/frames/0?view=source").status_code == 200

    deployment = service.deployment
    written = [process.log.read_text() for process in deployment.processes]
    written += [str(deployment.redis.client.mget(deployment.redis.client.keys("segcore:record:*")))]
    assert not any("hush" in text for text in written)
    service.delete(f"/v1/jobs/{job['id']}")
    assert not deployment.stored(job["id"]) | deployment.stored(job["video_id"])
    assert s3_server.client.list_objects_v2(Bucket="theirs", Prefix="out/one/")["KeyCount"] == 4


def test_a_callers_object_is_read_but_never_overwritten(service, s3_server, tiny_video):
    s3_server.client.upload_file(str(tiny_video), "theirs", "in/two.mp4")
    s3_server.client.put_object(Bucket="theirs", Key="out/two/labels.mkv", Body=b"theirs")
    job = post(service, source_url="s3://theirs/in/two.mp4", destination="s3://theirs/out/two/")
    assert service.wait(job)["error"]["code"] == "destination_exists"
    kept = s3_server.client.get_object(Bucket="theirs", Key="out/two/labels.mkv")["Body"].read()
    assert kept == b"theirs"


@pytest.mark.parametrize(("status", "code"), [(403, "source_refused"), (200, "not_a_video")])
def test_a_bad_source_fails_the_job_and_its_exports_and_leaves_nothing(service, status, code):
    with serving(lambda exchange: exchange.answer(status, b"<html>No.</html>")) as server:
        job = service.wait(post(service, source_url=server.url, exports=[{"kind": "svg"}]))
    assert (job["error"]["code"], job["exports"][0]["status"]) == (code, "cancelled")
    wait_for(lambda: service.get(f"/v1/videos/{job['video_id']}").status_code == 404)
    wait_for(lambda: not service.deployment.stored(job["video_id"]))


def test_a_slow_source_holds_up_no_other_job(service, tiny_video):
    over = threading.Event()
    with serving(lambda exchange: over.wait(60)) as server:
        slow = post(service, source_url=server.url)
        service.wait(slow, lambda job: job["progress"]["phase"] == "fetch")
        service.succeeded(service.submit(tiny_video))
        service.post(f"/v1/jobs/{slow['id']}/cancel")
        wait_for(lambda: service.deployment.events("step revoked", job_id=slow["id"]), 20)
        over.set()


def test_what_can_be_checked_is_refused_at_submission(service, tiny_video):
    matte = json.dumps([{"kind": "matte", "objects": ["dog"]}])
    for fields, code in [
        ({"destination": "s3://theirs/in/"}, "destination_not_granted"),
        ({"objects": CAT, "exports": matte}, "no_object"),
        ({"objects": CAT, "params": {"outputs": ["video"]}}, "invalid_parameters"),
        ({"source_url": "s3://theirs/in/two.mp4"}, "video_missing"),
    ]:
        problem(service.post_video(tiny_video, **fields), 422, code)
    answer = service.post("/v1/jobs", json={"source_url": "s3://theirs/out/one/regions.mp4"})
    problem(answer, 422, "source_not_granted")


def test_celery_shows_the_running_step(service, tiny_video):
    deployment = service.deployment
    command = [sys.executable, "-m", "celery", "-b", deployment.redis.url, "inspect", "active"]
    with deployment.holding("track"):
        job = service.submit(tiny_video)
        deployment.held(job)
        shown = subprocess.run([*command, "--json", "-t5"], capture_output=True, check=True)
    [[active]] = json.loads(shown.stdout).values()
    assert (active["name"], active["kwargs"]["job_id"]) == ("segcore.run_step", job["id"])
    assert active["kwargs"]["step_id"].endswith("/track-0")
    service.succeeded(job)
