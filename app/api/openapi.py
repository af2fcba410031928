"""The OpenAPI document. `python -m app.api.openapi PATH` writes it."""

import json
import sys
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.api.auth import link_opens
from segcore.client.models.jobs import JobEvent, JobRequest
from segcore.client.models.service import Problem
from segcore.client.models.videos import UploadRequest
from segcore.version import __version__

_REF = "#/components/schemas/{model}"
_DESCRIPTION = """\
Splits a video into regions that keep their identity and outline over time.

Post a video to `/v1/jobs`, poll the job or follow its events, then download its artefacts.
Errors are `application/problem+json` with a stable `code`."""

_FILE = {"type": "string", "format": "binary"}
_VIDEO = _FILE | {"description": "A video, a still image, or a zip of numbered images."}
_FORMS: dict[str, dict[str, Any]] = {
    "JobForm": {
        "params": "Parameters as JSON text, or a JSON file.",
        "parameter_set": "The name of a stored set.",
        "objects": "A JSON object, as text: each object's prompts, by its name.",
        "exports": "A JSON array of exports, as text.",
        "priority": {"type": "integer", "examples": [0]},
        "metadata": "A JSON object, as text.",
        "webhook_url": "Gets a signed POST when the job ends.",
        "destination": "An `s3://bucket/prefix/` to copy the files to.",
    },
    "VideoForm": {"keep": {"type": "boolean", "examples": [True]}},
}
_EXPIRY = {"type": "string", "format": "date-time", "examples": [""]}
_CLICKS = [{"frame": 0, "x": 40, "y": 30}]
_EXAMPLES = {
    "create_job": {"video_id": "the id of an uploaded video", "params": {"regions": 60}},
    "create_export": {"kind": "render", "style": "cartoon"},
    "create_video": {"name": "take.mov", "bytes": 1_000_000},
    "create_links": {"expires_in": 600},
    "draw_frame": {"view": "cartoon", "lines": 0.7},
    "put_object": {"clicks": _CLICKS},
    "preview_object": {"frame": 0, "clicks": _CLICKS},
    "put_parameter_set": {"preset": "fast", "regions": 60},
}
"""What "Try it out" starts from. It would otherwise make up a value for every field."""


def form_or_json(form: str, model: type[BaseModel]) -> dict[str, Any]:
    """Describes the body of a route that reads it by itself."""
    names = {"multipart/form-data": form, "application/json": model.__name__}
    content = {kind: {"schema": {"$ref": _REF.format(model=name)}} for kind, name in names.items()}
    return {"requestBody": {"required": True, "content": content}}


def binary(*media_types: str) -> dict[str, Any]:
    """Client generators return bytes only for application/octet-stream, so that always leads."""
    kinds = "application/octet-stream", *media_types
    return {"content": {kind: {"schema": _FILE} for kind in kinds}}


def document(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(
        title="segcore",
        version=__version__,
        description=_DESCRIPTION,
        routes=app.routes,
        separate_input_output_schemas=False,
    )
    unseen = (Problem, JobRequest, UploadRequest, JobEvent)
    _, extra = models_json_schema([(model, "validation") for model in unseen], ref_template=_REF)
    schemas = extra["$defs"] | spec["components"]["schemas"]
    for name, fields in _FORMS.items():
        described = {key: _text_field(f) if isinstance(f, str) else f for key, f in fields.items()}
        schemas[name] = {
            "title": name,
            "type": "object",
            "required": ["video"],
            "properties": {"video": _VIDEO, **described, "expires_at": _EXPIRY},
        }
    _describe_defaults(schemas, "Params")
    spec["components"]["schemas"] = dict(sorted(schemas.items()))
    spec["components"]["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "If the service has API keys."},
        "token": {"type": "apiKey", "in": "query", "name": "token", "description": "A job's link."},
    }
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            if path.startswith("/v1/"):
                readable = link_opens(method.upper(), path)
                operation["security"] = [{"key": []}, *([{"token": []}] if readable else []), {}]
            if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                body["example"] = _EXAMPLES.get(operation["operationId"], {})
    return spec


def _text_field(description: str) -> dict[str, Any]:
    """It starts empty in "Try it out", and an empty field counts as left out."""
    return {"type": "string", "description": description, "examples": [""]}


def _describe_defaults(schemas: dict[str, Any], name: str) -> None:
    """Generated clients send every `default`, which would override presets and parameter sets."""
    for field in schemas[name].get("properties", {}).values():
        default = field.pop("default", None)
        if "$ref" in field:
            _describe_defaults(schemas, field["$ref"].rpartition("/")[2])
        elif default is not None:
            field["description"] = f"{field.get('description', '')} Default: {json.dumps(default)}."


if __name__ == "__main__":
    from app.api.application import bare_app

    Path(sys.argv[1]).write_text(json.dumps(document(bare_app()), indent=1) + "\n")
