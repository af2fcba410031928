"""Objects, previews and regrouping over HTTP."""

import base64
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from segcore import Params, segment_video
from tests.harness.processes import wait_for
from tests.harness.service import labels_digest, problem

pytestmark = pytest.mark.slow

BOX = {"frame": 0, "left": 20, "top": 16, "width": 40, "height": 32}


def png(array):
    file = io.BytesIO()
    Image.fromarray(array).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def picture(answer):
    assert answer.status_code == 200, answer.text
    return np.asarray(Image.open(io.BytesIO(answer.content)).convert("L"))


def square(value=255, left=10):
    mask = np.zeros((64, 96), np.uint8)
    mask[20:40, left : left + 20] = value
    return mask


def tracked(api, url):
    def look():
        found = api.get(url).json()
        assert found["state"] in ("tracking", "tracked"), found
        return found["state"] == "tracked" and found

    return wait_for(look)


@pytest.fixture
def job(api, finished):
    """A job of the test's own, to put objects on."""
    job = api.post("/v1/jobs", json={"video_id": finished["video_id"], "params": {"regions": 30}})
    yield api.succeeded(job.json())
    api.delete(f"/v1/jobs/{job.json()['id']}")


def test_an_object_is_the_librarys_and_can_be_corrected_and_deleted(api, job, local, tmp_path):
    base, prompts = f"/v1/jobs/{job['id']}", {"masks": [{"frame": 2, "png": png(square())}]}
    url = f"{base}/objects/cat"

    def matte(frame):
        query = {"view": "matte", "object": "cat", "edge": "hard"}
        return api.get(f"{base}/frames/{frame}", params=query)

    empty = api.put(url, json={"track": False}).json()
    assert (empty["state"], empty["revision"], empty["job"]) == ("untracked", 0, None)
    problem(matte(2), 422, "no_object")
    problem(api.get(f"{url}/file"), 409, "not_tracked")

    tracking = api.put(url, json=prompts).json()["job"]
    assert (tracking["kind"], tracking["object_name"]) == ("object", "cat")
    first = tracked(api, url)
    assert (first["tracker"], first["prompts"]["tracker"]) == ("graph", "auto")
    assert first["prompts"]["masks"][0]["png"] == prompts["masks"][0]["png"]
    assert first["job"]["progress"]["fraction"] == 1
    assert api.put(url, json=prompts).json() == first
    assert np.array_equal(picture(matte(2)), square())

    (tmp_path / "objects").mkdir()
    (tmp_path / "objects" / "cat.zip").write_bytes(api.get(first["file"]["url"]).content)
    shown = [frame for frame in range(8) if local.object_mask("cat", frame).any()]
    assert shown == [frame for a, b in first["frames"] for frame in range(a, b + 1)]
    assert np.array_equal(picture(matte(5)) > 0, local.object_mask("cat", 5))

    prompts["masks"].append({"frame": 5, "png": png(square(left=60))})
    with api.deployment.holding("job_store"):
        assert api.put(url, json=prompts).json()["state"] == "tracking"
        spec = {"kind": "matte", "objects": ["cat"], "form": "png", "edge": "hard"}
        export = api.post(f"{base}/exports", json=spec).json()
        assert api.get(url).json()["revision"] == first["revision"]
    with zipfile.ZipFile(io.BytesIO(api.artefact(api.succeeded(export), "matte.zip"))) as archive:
        fifth = Image.open(archive.open(sorted(archive.namelist())[5]))
        assert np.array_equal(np.asarray(fifth.convert("L")), square(left=60))
    assert np.array_equal(picture(matte(5)), square(left=60))
    assert tracked(api, url)["revision"] > first["revision"]
    assert [item["id"] for item in api.get(f"{base}/exports").json()["items"]] == [export["id"]]

    api.put(url, json=prompts | {"boxes": [BOX], "track": False})
    [warning] = api.succeeded(api.post(f"{base}/exports", json=spec).json())["warnings"]
    assert "'cat' has prompts that were not tracked" in warning

    stale = {"If-Match": '"of earlier prompts"'}
    problem(api.delete(url, headers=stale), 412, "precondition_failed")
    assert api.delete(url, headers={"If-Match": api.get(url).headers["etag"]}).status_code == 204
    problem(api.get(url), 404, "object_not_found")
    problem(matte(2), 422, "no_object")
    assert not api.deployment.stored(f"{job['id']}/objects/")


def test_bad_prompts_are_refused_at_once_and_save_nothing(api, finished):
    objects = f"/v1/jobs/{finished['id']}/objects"
    for body, code in [
        ({}, "invalid_parameters"),
        ({"clicks": [{"x": 5, "y": 5, "add": False}]}, "invalid_parameters"),
        ({"clicks": [{"x": 5, "y": 5, "frame": 8}]}, "frame_out_of_range"),
        ({"clicks": [{"x": 96, "y": 5}]}, "bad_prompt"),
        ({"masks": [{"png": "bm90IGEgcGljdHVyZQ=="}]}, "bad_mask"),
        ({"boxes": [BOX], "tracker": "sam2"}, "tracker_unavailable"),
    ]:
        message = problem(api.put(f"{objects}/cat", json=body), 422, code)
        problem(api.post(f"{objects}/cat/preview", json=body), 422, code)
    assert "segcore[sam2]" in message
    problem(api.post(f"{objects}/cat/preview", json={"boxes": [BOX] * 9}), 422, "too_many_prompts")
    problem(api.put(f"{objects}/a.b", json={"boxes": [BOX]}), 422, "invalid_parameters")
    assert api.get(objects).json() == {"items": []}


def test_a_preview_does_not_wait_for_a_step(api, finished, tiny_video):
    url = f"/v1/jobs/{finished['id']}/objects/cat/preview"
    with api.deployment.holding("plan"):
        busy = api.submit(tiny_video)
        api.deployment.held(busy)
        mask = picture(api.post(url, json={"boxes": [BOX]}))
        api.delete(f"/v1/jobs/{busy['id']}")
    assert set(np.unique(mask)) == {0, 255}
    assert mask[16:48, 20:60].mean() > 10 * mask[:, 70:].mean()
    assert not picture(api.post(url, json={"boxes": [BOX], "frame": 3})).any()


def test_a_label_map_makes_several_objects_which_a_regrouping_keeps_and_obeys(api, job):
    objects = f"/v1/jobs/{job['id']}/objects"
    both = {"masks": [{"png": png(square(1) + square(2, left=60))}]}
    assert api.put(f"{objects}/cat", json=both).json()["split_into"] == ["cat-1", "cat-2"]
    body = {"from_job": job["id"], "params": {"regions": 12}, "object_regions": {"cat-2": 3}}
    again = api.succeeded(api.post("/v1/jobs", json=body).raise_for_status().json())
    assert (again["from_job"], again["given_params"]) == (job["id"], {"regions": 12})
    api.delete(f"/v1/jobs/{job['id']}")

    kept = api.get(f"/v1/jobs/{again['id']}/objects").json()["items"]
    assert [(item["name"], item["state"]) for item in kept] == [
        ("cat-1", "tracked"),
        ("cat-2", "tracked"),
    ]
    frame = api.get(f"/v1/jobs/{again['id']}/frames/0").content
    labels = np.asarray(Image.open(io.BytesIO(frame)).convert("RGB")) @ [1, 256, 65536]
    inside = square(left=60) > 0
    assert not set(labels[inside]) & set(labels[~inside])
    api.delete(f"/v1/jobs/{again['id']}")


def test_a_regrouping_is_the_librarys(api, finished, tiny_video, tmp_path):
    segment_video(tiny_video, tmp_path / "a", Params(regions=30)).regroup(
        tmp_path / "b", regions=60
    )
    body = {"from_job": finished["id"], "params": {"regions": 60}}
    finer = api.succeeded(api.post("/v1/jobs", json=body).json())
    assert api.labels(finer) == labels_digest(tmp_path / "b" / "labels.mkv") != api.labels(finished)
    assert finer["params"] == finished["params"] | {"regions": 60}
    assert not api.deployment.events("step started", job_id=finer["id"], step="track-0")
    for change, code in [
        ({"params": {"max_size": 32}}, "bad_regroup"),
        ({"params": {"regions": 1}}, "invalid_parameters"),
        ({"object_regions": {"nobody": None}}, "no_object"),
        ({"video_id": finished["video_id"]}, "video_missing"),
    ]:
        problem(api.post("/v1/jobs", json=body | change), 422, code)
