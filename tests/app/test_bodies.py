"""Huge and bad JSON is refused cheaply, on every route."""

import json
import re
import threading

import psutil
import pytest
from pydantic import ValidationError

from app.api.application import bare_app
from app.api.bodies import IMAGE_START, JsonGauge
from app.api.openapi import document
from segcore import Params
from segcore._util.bounded import BoundedModel
from segcore.client.models.jobs import JobRequest
from segcore.results.exports.spec import parse_spec
from tests.harness.service import Deployment, problem

AS_JSON = {"content-type": "application/json"}
EXPORTS = "/v1/jobs/none/exports"
MANY = 25_000


def subclasses(kind):
    return {kind}.union(*map(subclasses, kind.__subclasses__()))


def test_every_model_in_a_request_is_bounded():
    spec = document(bare_app())
    schemas, reached = spec["components"]["schemas"], set()

    def reach(part):
        if isinstance(part, dict):
            name = str(part.get("$ref", "")).rpartition("/")[2]
            if name and name not in reached:
                reached.add(name)
                reach(schemas[name])
            part = list(part.values())
        for item in part if isinstance(part, list) else ():
            reach(item)

    reach([op.get("requestBody") for path in spec["paths"].values() for op in path.values()])
    for name in reached:
        for field, schema in schemas[name]["properties"].items():
            if re.search(r'"maxLength": \d{7}', json.dumps(schema)):
                assert IMAGE_START.search(f'"{field}": "'), "a long string must count as an image"
    titles = {schemas[name]["title"] for name in reached if not name.endswith("Form")}
    assert {"JobRequest", "Params", "FrameRequest"} <= titles
    assert titles <= {kind.__name__ for kind in subclasses(BoundedModel)}


@pytest.mark.parametrize(
    ("validate", "given"),
    [
        (parse_spec, {"kind": "matte", "clicks": [{}] * MANY}),
        (parse_spec, {"kind": "render", "colours": dict.fromkeys(range(MANY), 0)}),
        (parse_spec, {"kind": "coco"} | dict.fromkeys(map(str, range(MANY)), 0)),
        (Params.model_validate, {"outputs": [0] * MANY}),
        (Params.model_validate, {"tracking": dict.fromkeys(map(str, range(MANY)), 0)}),
        (JobRequest.model_validate, {"exports": [{"kind": "matte", "ids": [0]}] * MANY}),
        (JobRequest.model_validate, {"objects": {f"a{n}": 0 for n in range(MANY)}}),
    ],
)
def test_few_errors_are_built(validate, given):
    with pytest.raises(ValidationError) as caught:
        validate(given)
    assert caught.value.error_count() <= 10


def test_an_image_is_recognised_wherever_the_body_is_cut():
    start, rest = (
        '{"metadata": {"é": "🎬"}, "masks": [{"png" : "'.encode(),
        b"A" * 5_000_000 + b'"}]}',
    )
    for cut in range(4, len(start) + 1):
        gauge, pieces = JsonGauge(), (start[:cut], start[cut:], rest)
        escaped = b"".join(gauge.escaped(piece, piece is rest) for piece in pieces)
        assert json.loads(escaped[:-5_000_004] + b'"}]}') == json.loads(start + b'"}]}')


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("bodies")) as deployment:
        yield deployment.serve()


def growth(api, request):
    """The answer to a request, and the most that the API's memory grew meanwhile."""
    process, done = psutil.Process(api.process.popen.pid), threading.Event()
    samples = [process.memory_info().rss]

    def sample():
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    threading.Thread(target=sample).start()
    try:
        return request(), max(samples) - samples[0]
    finally:
        done.set()


LONG = "A" * 30_000_000
BODIES = {
    "items": lambda: {"kind": "matte", "clicks": [{}] * 10_000_000},
    "few items": lambda: {"kind": "matte", "clicks": [{}] * 250_000},
    "numbers": lambda: {"kind": "matte", "ids": [0] * 290_000},
    "names": lambda: {"kind": "coco"} | dict.fromkeys(map(str, range(290_000)), 0),
    "tag": lambda: {"kind": LONG},
    "name": lambda: {"kind": "coco", LONG: 0},
    "shorter name": lambda: {"kind": "coco", LONG[:4_000_000]: 0},
    "named like an image": lambda: {"kind": "coco", "metadata": {"png": LONG}},
    "value": lambda: {"kind": "coco", "webhook_url": LONG},
    "metadata": lambda: {"kind": "coco", "metadata": {"a": LONG}},
    "wide": lambda: {"kind": "matte", "masks": [{"png": LONG + "🎬"}]},
    "beside wide": lambda: {"kind": "matte", "masks": [{"png": LONG}], "form": "🎬"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BODIES)
def test_a_bad_body_costs_at_most_five_times_its_size(api, name):
    body = json.dumps(BODIES[name](), ensure_ascii=False, separators=(",", ":")).encode()
    answer, grown = growth(api, lambda: api.post(EXPORTS, content=body, headers=AS_JSON))
    assert answer.status_code == 422 and len(answer.content) < 5000
    assert grown < max(100e6, 5 * len(body))


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_largest_real_requests_pass(api, encoding):
    clicks = [{"frame": 0, "x": 1, "y": 1, "add": True}] * 10_000
    for spec in (
        {"kind": "matte", "clicks": clicks, "ids": list(range(1, 100_001))},
        {"kind": "matte", "masks": [{"png": LONG[:6_000_000]}], "metadata": {"name": "日本 🎬"}},
        {"kind": "render", "colours": dict.fromkeys(range(1, 100_001), "#ff0000")},
    ):
        body = json.dumps(spec, ensure_ascii=False).encode(encoding)
        problem(api.post(EXPORTS, content=body, headers=AS_JSON), 404, "job_not_found")


@pytest.mark.slow
def test_a_refusal_names_its_fields_and_quotes_no_url(api):
    body = {"priority": 101, "webhook_url": "ftp://host/?hush"}
    answer = api.post("/v1/jobs", json=body)
    assert [error["field"] for error in answer.json()["errors"]] == list(body)
    assert "got 101" in answer.text and "hush" not in answer.text
