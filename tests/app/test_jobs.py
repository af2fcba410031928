"""A job's life over HTTP, embedded and on Redis with S3."""

import base64
import hashlib
import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from segcore import Params, segment_video
from tests.harness.processes import wait_for
from tests.harness.service import CHEAP, labels_digest, problem

pytestmark = pytest.mark.slow


def events(api, job, **headers):
    with api.stream("GET", f"/v1/jobs/{job['id']}/events", headers=headers) as answer:
        assert answer.headers["content-type"].startswith("text/event-stream")
        event = {}
        for line in answer.iter_lines():
            if line:
                name, _, event[name] = line.partition(": ")
            elif "data" in event:
                yield int(event["id"]), event["event"], json.loads(event.pop("data"))


def test_the_labels_are_those_of_the_library(api, finished, tiny_video, tmp_path):
    segment_video(tiny_video, tmp_path, Params(regions=30))
    assert api.labels(finished) == labels_digest(tmp_path / "labels.mkv")
    assert finished["params"] == Params(regions=30).model_dump(mode="json")
    assert (finished["kind"], finished["attempt"], finished["error"]) == ("segment", 1, None)
    assert finished["progress"]["frames_done"] == finished["progress"]["frames_total"] == 8
    assert finished["created_at"] <= finished["started_at"] <= finished["finished_at"]
    usage, listed = finished["usage"], sum(file["bytes"] for file in finished["artefacts"])
    assert usage["frames"] == 8 and usage["cpu_seconds"] > 0 and usage["stored_bytes"] > listed
    assert (finished["given_params"], finished["warnings"]) == ({"regions": 30}, [])


def test_artefacts_match_their_descriptions_and_honour_ranges(api, finished, tiny_video):
    names = [artefact["name"] for artefact in finished["artefacts"]]
    assert names == ["labels.mkv", "manifest.json", "regions.mp4"]
    for artefact in finished["artefacts"]:
        whole = api.get(artefact["url"])
        assert whole.headers["content-type"] == artefact["media_type"]
        assert len(whole.content) == artefact["bytes"]
        assert hashlib.sha256(whole.content).hexdigest() == artefact["sha256"]
        head = api.head(artefact["url"])
        assert (head.status_code, int(head.headers["content-length"])) == (200, artefact["bytes"])
        part = api.get(artefact["url"], headers={"Range": "bytes=10-99"})
        assert (part.status_code, part.content) == (206, whole.content[10:100])
        assert api.get(artefact["url"], headers={"Range": "bytes=99999999-"}).status_code == 416
    base = f"/v1/jobs/{finished['id']}"
    manifest = api.get(f"{base}/manifest", follow_redirects=False)
    assert manifest.content == api.artefact(finished, "manifest.json")
    source = api.get(f"{base}/source")
    assert (source.content, source.headers["content-type"]) == (
        tiny_video.read_bytes(),
        "video/mp4",
    )
    problem(api.get(f"/v1/jobs/any {finished['id']}"), 404, "job_not_found")
    problem(api.get(f"{base}/artefacts/record.json"), 404, "artefact_not_found")


def test_events_show_progress_and_previews_and_resume(api, long_video):
    job = api.submit(long_video, params=CHEAP)
    seen = []
    for event in events(api, job):
        seen.append(event)
        if event[2]["preview"]:
            break
    seen += events(api, job, **{"Last-Event-ID": str(seen[-1][0])})
    ids, names, states = zip(*seen, strict=True)
    assert list(ids) == sorted(ids)
    assert names == ("progress",) * (len(names) - 1) + ("end",)
    fractions = [state["progress"]["fraction"] for state in states]
    assert fractions == sorted(fractions) and len(set(fractions)) > 2 and fractions[-1] == 1
    preview = next(state["preview"] for state in states if state["preview"])
    picture = Image.open(io.BytesIO(base64.b64decode(preview.partition(",")[2])))
    assert picture.format == "JPEG" and np.asarray(picture).std() > 10
    api.succeeded(
        api.post(f"/v1/jobs/{job['id']}/exports", json={"kind": "coco", "last_frame": 0}).json()
    )
    again = api.get(f"/v1/jobs/{job['id']}/events", headers={"Last-Event-ID": str(ids[-1])})
    assert again.status_code == 204
    problem(api.get("/v1/jobs/none/events"), 404, "job_not_found")


def test_an_urgent_job_goes_first_and_cancelling_stops_the_work(api, long_video, tiny_video):
    with api.deployment.holding("track-0"):
        running = api.submit(long_video, params=CHEAP)
        api.deployment.held(running)
        urgent = api.submit(tiny_video, priority=1)
        api.deployment.hold("render")
        api.deployment.held(urgent)
        begun = api.deployment.events("step started", job_id=running["id"])
        assert begun[-1]["step"] == "track-0"
        assert api.job(running)["progress"]["fraction"] < 0.9
        waiting = api.submit(long_video)
        assert (waiting["lane"], waiting["queue_position"]) == ("short", 3)
        problem(api.get(f"/v1/jobs/{running['id']}/artefacts/labels.mkv"), 409, "no_result")
        for job in (waiting, running, urgent, urgent):
            assert api.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
        wait_for(lambda: api.deployment.events("step revoked", job_id=urgent["id"]))
    wait_for(lambda: not api.deployment.scratch_files())
    wait_for(lambda: not api.deployment.stored(running["id"]) | api.deployment.stored(urgent["id"]))
    assert (api.job(running)["artefacts"], api.job(waiting)["attempt"]) == ([], 0)


def test_deleting_a_running_job_leaves_nothing(api, tiny_video):
    with api.deployment.holding("render"):
        job = api.submit(tiny_video)
        api.deployment.held(job)
        assert api.get(f"/v1/jobs/{job['id']}/preview").headers["content-type"] == "image/jpeg"
        assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
        problem(api.get(f"/v1/jobs/{job['id']}"), 404, "job_not_found")
        problem(api.get(f"/v1/videos/{job['video_id']}"), 404, "video_not_found")
        wait_for(lambda: not api.deployment.scratch_files())
    assert not api.deployment.stored(job["id"]) | api.deployment.stored(job["video_id"])


def test_deleting_takes_exports_along_and_spares_a_shared_video(api, tiny_video):
    first = api.succeeded(api.submit(tiny_video))
    second = api.post("/v1/jobs", json={"video_id": first["video_id"]}).json()
    export = api.succeeded(
        api.post(f"/v1/jobs/{first['id']}/exports", json={"kind": "coco"}).json()
    )
    api.delete(f"/v1/jobs/{first['id']}")
    problem(api.get(f"/v1/jobs/{export['id']}"), 404, "job_not_found")
    assert not api.deployment.stored(first["id"]) | api.deployment.stored(export["id"])
    api.succeeded(second)
    assert api.deployment.stored(first["video_id"])
    api.delete(f"/v1/jobs/{second['id']}")
    assert not api.deployment.stored(first["video_id"])


def test_a_job_repeats_its_manifests_warnings(api, tiny_video):
    job = api.succeeded(api.submit(tiny_video, params={"cuts": {"add": [500]}}))
    assert job["warnings"] == json.loads(api.artefact(job, "manifest.json"))["warnings"] != []


def test_a_job_goes_when_it_expires(api, tiny_video):
    job = api.submit(tiny_video, expires_at=datetime.now(UTC) + timedelta(seconds=3))
    wait_for(lambda: api.get(f"/v1/jobs/{job['id']}").status_code == 404)
    wait_for(lambda: not api.deployment.stored(job["id"]) | api.deployment.stored(job["video_id"]))


def test_lists_go_by_cursor_and_status(api, finished):
    metadata = {"shot": "12b", "tags": ["ü", {"n": 1.5}]}
    body = {"video_id": finished["video_id"], "metadata": metadata}
    jobs = [api.succeeded(api.post("/v1/jobs", json=body).json()) for _ in range(3)]
    query = {"limit": 2, "status": "succeeded", "kind": "segment"}
    page = api.get("/v1/jobs", params=query).json()
    api.delete(f"/v1/jobs/{jobs[1]['id']}")
    following = api.get("/v1/jobs", params=query | {"cursor": page["next_cursor"]}).json()
    assert page["items"] + following["items"][:1] == jobs[::-1]
    assert jobs[0]["metadata"] == metadata
    assert api.get("/v1/jobs", params={"status": "queued"}).json()["items"] == []


def test_an_idempotency_key_makes_one_job(api, tiny_video, long_video):
    key = {"Idempotency-Key": "once"}
    first = api.post_video(tiny_video, headers=key, params={"regions": 20, "preset": "fast"})
    again = api.post_video(tiny_video, headers=key, params={"preset": "fast", "regions": 20})
    assert (
        again.headers["location"] == first.headers["location"] == f"/v1/jobs/{first.json()['id']}"
    )
    assert (again.status_code, again.headers["idempotent-replayed"]) == (202, "true")
    for video, regions in ((tiny_video, 21), (long_video, 20)):
        other = api.post_video(video, headers=key, params={"regions": regions, "preset": "fast"})
        problem(other, 422, "idempotency_key_reused")

    url, key = f"/v1/jobs/{api.succeeded(first.json())['id']}/exports", {"Idempotency-Key": "twice"}
    exports = [api.post(url, json={"kind": "labels"}, headers=key).json() for _ in range(2)]
    assert exports[0]["id"] == exports[1]["id"]
    problem(api.post(url, json={"kind": "coco"}, headers=key), 422, "idempotency_key_reused")
    api.succeeded(exports[0])


def test_a_parameter_set_is_overridden_and_frozen_at_submission(api, tiny_video):
    url, given = "/v1/parameter-sets/draft", {"preset": "quality", "regions": 40}
    made = api.put(url, json=given, headers={"If-None-Match": "*"})
    assert made.json()["params"] == given
    assert api.get(url, headers={"If-None-Match": made.headers["etag"]}).status_code == 304
    problem(api.put(url, json={}, headers={"If-Match": '"older"'}), 412, "precondition_failed")
    assert "regions" in problem(api.put(url, json={"regions": 1}), 422, "invalid_parameters")
    assert [item["params"] for item in api.get("/v1/parameter-sets").json()["items"]] == [given]
    job = api.submit(tiny_video, parameter_set="draft", params={"preset": "fast"})
    assert api.delete(url).status_code == 204
    assert api.succeeded(job)["params"] == Params(preset="fast", regions=40).model_dump(mode="json")
    problem(api.post_video(tiny_video, parameter_set="draft"), 404, "parameter_set_not_found")


def test_metrics_count_a_job(api, tiny_video):
    def scrape():
        families = text_string_to_metric_families(api.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    wait_for(lambda: not scrape()["segcore_jobs_running",])
    before = scrape()
    api.succeeded(api.submit(tiny_video))
    after = scrape()
    expected = {
        ("segcore_jobs_total", "segment", "succeeded"): 1,
        ("segcore_frames_total", "segment"): 8,
        ("segcore_job_duration_seconds_count", "segment"): 1,
    }
    assert {key: after[key] - before.get(key, 0) for key in expected} == pytest.approx(expected)
    assert (after["segcore_queue_depth", "short"], after["segcore_worker_slots",]) == (0, 1)
    assert after["segcore_frames_per_second", "segment"] > 0
