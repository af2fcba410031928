"""The committed OpenAPI document is current, usable and true."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from schemathesis import checks
from schemathesis.specs.openapi import checks as openapi

from app.api.application import bare_app
from app.api.openapi import document
from tests.harness.processes import wait_for
from tests.harness.servers import ROOT
from tests.harness.service import Deployment

SPEC = ROOT / "openapi" / "openapi.json"
ADDRESSES = ("webhook_url", "source_url", "destination")
EXAMPLES = 20
CHECKS = [
    checks.not_a_server_error,
    openapi.status_code_conformance,
    openapi.content_type_conformance,
    openapi.response_schema_conformance,
]


def test_the_document_is_current():
    current = json.loads(json.dumps(document(bare_app())))
    assert json.loads(SPEC.read_text()) == current, "run `make openapi`"


@pytest.mark.slow
def test_a_generated_client_does_the_main_job(embedded, tiny_video, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    generator = Path(sys.executable).with_name("openapi-python-client")
    options = [
        "--meta=none",
        "--output-path=generated",
        "--config=config.json",
        "--fail-on-warning",
    ]
    subprocess.run([generator, "generate", f"--path={SPEC}", *options], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)

    def module(name):
        return importlib.import_module(f"generated.{name}")

    models, client = module("models"), module("client").Client(embedded.url)

    def call(name, *arguments, **body):
        return module(f"api.{name}").sync(*arguments, client=client, **body)

    def finish(job):
        wait_for(lambda: call("jobs.get_job", job.id).status not in ("queued", "running"))
        return call("jobs.get_job", job.id)

    with tiny_video.open("rb") as file:
        video = module("types").File(file, "clip.mp4", "video/mp4")
        job = finish(call("jobs.create_job", body=models.JobForm(video, params='{"regions": 20}')))
    assert (job.status, job.params.regions) == ("succeeded", 20)
    labels = call("results.get_artefact", job.id, "labels.mkv")
    assert labels.payload.read() == embedded.artefact({"id": job.id}, "labels.mkv")

    embedded.put("/v1/parameter-sets/generated", json={"regions": 33})
    params = models.Params(preset=models.ParamsPreset.FAST)
    body = models.JobRequest(video_id=job.video_id, params=params, parameter_set="generated")
    again = finish(call("jobs.create_job", body=body))
    assert (again.status, again.params.preset, again.params.regions) == ("succeeded", "fast", 33)
    export = finish(call("jobs.create_export", job.id, body=models.CocoExportRequest()))
    assert [artefact.name for artefact in export.artefacts] == ["coco.json"]
    assert call("jobs.get_job", "none").code == "job_not_found"


@pytest.mark.slow
@pytest.mark.parametrize("part", ["objects", "the rest"])
def test_schemathesis_finds_nothing(tmp_path, tiny_video, part):
    spec = json.loads(json.dumps(document(bare_app())))
    for schema in spec["components"]["schemas"].values():
        for name in ADDRESSES:  # Nothing must be sent to a generated one.
            schema.get("properties", {}).pop(name, None)
    results = schemathesis.openapi.from_dict(spec).get_all_operations()
    operations = [r.ok() for r in results if ("/objects" in r.ok().path) == (part == "objects")]

    with Deployment(tmp_path, api_keys="ann:key") as deployment:
        worker, api = deployment.worker(), deployment.serve(key="key")
        marked = {"thing": {"clicks": [{"x": 40, "y": 30}]}}
        job = api.submit(tiny_video, objects=marked)
        wait_for(lambda: api.job(job)["objects"]["thing"]["status"] == "succeeded")
        if part != "objects":  # Previews need a worker. Generated jobs would only keep it busy.
            worker.kill()
        upload = api.post("/v1/videos", json={"bytes": 4}).json()
        real = {"job_id": job["id"], "video_id": upload["id"], "frame": 1, "number": 1}
        real |= {"name": "thing" if part == "objects" else "labels.mkv"}

        for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
            modes = [operation.as_strategy(generation_mode=m) for m in schemathesis.GenerationMode]

            @settings(
                max_examples=EXAMPLES,
                derandomize=True,
                deadline=None,
                database=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(
                st.one_of(modes) if operation.path.startswith("/v1/") else modes[0], st.booleans()
            )
            def probe(case, existing):
                if existing:
                    known = real.keys() & (case.path_parameters or {}).keys()
                    case.path_parameters = case.path_parameters | {k: real[k] for k in known}
                    for name, id in (("video_id", job["video_id"]), ("from_job", job["id"])):
                        if isinstance(case.body, dict) and name in case.body:
                            case.body[name] = id
                assume(not any(name in str(case.body) for name in ADDRESSES))
                headers = {"Authorization": "Bearer key"}
                case.call_and_validate(base_url=api.url, headers=headers, checks=CHECKS)

            probe()
