"""Exports over HTTP."""

import io
import zipfile

import pytest

from segcore.results.exports.spec import parse_spec
from tests.harness.service import problem

pytestmark = pytest.mark.slow


def contents(data):
    """A zip's members without their dates, or any other file as it is."""
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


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
