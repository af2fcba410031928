"""What release 1.0.0 stored goes on working.

data-1.0.0.zip is a data folder that it wrote, with its own list of the jobs in it. Each job's
metadata names the state that it was left in.
"""

import json
import zipfile
from pathlib import Path

import pytest

from tests.harness.processes import wait_for
from tests.harness.service import Deployment

pytestmark = pytest.mark.slow


def test_stored_jobs_and_parameter_sets_open_finish_export_and_regroup(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("data-1.0.0.zip")) as archive:
        archive.extractall(tmp_path)
    old = {job["metadata"]["role"]: job for job in json.loads((tmp_path / "jobs.json").read_text())}
    with Deployment(tmp_path, previewers=0) as deployment:
        api, done = deployment.serve(workers=1), old["done"]
        for job in (done, old["exported"]):
            shown = api.job(job)
            for artefact in shown["artefacts"]:
                assert artefact.pop("delivered_to") is None
                assert len(api.get(artefact["url"]).content) == artefact["bytes"]
            assert job.items() <= shown.items()
        assert api.job(done)["usage"]["frames"] == 8
        assert api.get(f"/v1/jobs/{done['id']}/frames/3?view=cartoon").status_code == 200

        body = {
            "from_job": done["id"],
            "params": {"regions": 15},
            "objects": {"cat": {"clicks": [{"x": 40, "y": 30}]}},
        }
        requests = [
            ("/v1/jobs", body),
            ("/v1/jobs", {"video_id": done["video_id"], "parameter_set": "whole"}),
            (f"/v1/jobs/{done['id']}/exports", {"kind": "render", "style": "cartoon"}),
        ]
        new = [api.post(url, json=body).raise_for_status().json() for url, body in requests]
        for job in (old["running"], old["queued"], old["queued export"], *new):
            assert api.succeeded(job)["artefacts"]
        api.succeeded(new[0]["objects"]["cat"])
        assert new[1]["params"]["regions"] == 20
        assert api.job(old["running"])["attempt"] == 2
        assert "segcore_jobs_running 0" in api.get("/metrics").text
        assert api.get("/v1/jobs", params={"status": "queued"}).json()["items"] == []

        for job in api.get("/v1/jobs", params={"kind": "segment"}).json()["items"]:
            assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
        wait_for(lambda: not deployment.stored())
