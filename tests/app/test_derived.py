"""Exports and single frames over HTTP."""

import io
import zipfile

import av
import numpy as np
import pytest
from PIL import Image

from segcore import Result
from segcore.results.exports.spec import parse_spec
from tests.harness.service import problem


@pytest.fixture
def local(api, finished, tiny_video, tmp_path):
    """The finished job's result, downloaded."""
    for artefact in finished["artefacts"]:
        (tmp_path / artefact["name"]).write_bytes(api.get(artefact["url"]).content)
    return Result.open(tmp_path, tiny_video)


def contents(data):
    """A zip's members without their dates, or any other file as it is."""
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def picture(api, job, frame, **query):
    answer = api.get(f"/v1/jobs/{job['id']}/frames/{frame}", params=query).raise_for_status()
    return np.asarray(Image.open(io.BytesIO(answer.content)).convert("RGB")).astype(int)


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "render", "style": "cartoon", "colours": {"1": "#ff0000"}},
        {"kind": "matte", "clicks": [{"x": 40, "y": 30}], "form": "png"},
        {"kind": "labels", "regions": 5, "first_frame": 2, "last_frame": 4},
        {"kind": "coco"},
        {"kind": "svg"},
        {"kind": "tracks"},
    ],
    ids=lambda spec: spec["kind"],
)
def test_an_export_equals_the_librarys(api, finished, local, tmp_path, spec):
    if "colours" in spec:
        spec = spec | {"colours": {str(local.labels(0)[0, 0]): "#ff0000"}}
    url = f"/v1/jobs/{finished['id']}/exports"
    answer = api.post(url, json=spec | {"metadata": {"for": "test"}})
    assert answer.status_code == 202, answer.text
    job, parsed = api.succeeded(answer.json()), parse_spec(spec)
    assert (job["kind"], job["parent_id"], job["lane"]) == ("export", finished["id"], "short")
    [artefact] = job["artefacts"]
    assert (artefact["name"], artefact["media_type"]) == (parsed.file_name, parsed.media_type)
    expected = local.export(parsed, tmp_path / parsed.file_name)
    assert contents(api.get(artefact["url"]).content) == contents(expected.read_bytes())
    assert api.get(url).json()["items"][0] == job


def test_a_bad_export_is_refused_at_submission(api, finished):
    url = f"/v1/jobs/{finished['id']}/exports"
    problem(api.post(url, json={"kind": "coco", "first_frame": 8}), 422, "frame_out_of_range")
    assert "gif" in problem(api.post(url, json={"kind": "gif"}), 422, "invalid_parameters")
    assert "click" in problem(api.post(url, json={"kind": "matte"}), 422, "invalid_parameters")


def test_a_job_without_labels_says_why_it_cannot_export(api, tiny_video):
    job = api.succeeded(api.submit(tiny_video, params={"outputs": ["video"]}))
    export = api.post(f"/v1/jobs/{job['id']}/exports", json={"kind": "coco"})
    assert "outputs" in problem(export, 409, "no_labels")
    problem(api.get(f"/v1/jobs/{job['id']}/frames/0"), 409, "no_labels")


def test_single_frames_match_the_videos(api, finished, local, tiny_video):
    with av.open(local.folder / "labels.mkv") as labels, av.open(tiny_video) as source:
        stored, shown = (
            [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
            for video in (labels, source)
        )
    for index in (7, 0, 3):
        assert np.array_equal(picture(api, finished, index), stored[index])
        assert np.abs(picture(api, finished, index, view="source") - shown[index]).mean() < 2
    coarse = picture(api, finished, 3, regions=4) @ [1, 256, 65536]
    assert np.array_equal(coarse, local.labels(3, 4))
    assert len(np.unique(coarse)) < len(np.unique(local.labels(3)))
    assert picture(api, finished, 3, view="cartoon", format="jpeg").shape == (64, 96, 3)
    problem(api.get(f"/v1/jobs/{finished['id']}/frames/8"), 422, "frame_out_of_range")
