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
from segcore.client.models import JobEvent, JobRequest, Problem, UploadRequest
from segcore.version import __version__

_REF = "#/components/schemas/{model}"
_DESCRIPTION = """\
Splits a video into regions that keep their identity and outline over time.

Post a video to `/v1/jobs`, poll the job or follow its events, then download its artefacts.
Errors are `application/problem+json` with a stable `code`."""

_FILE = {"type": "string", "format": "binary"}
_VIDEO = _FILE | {"description": "A video, a still image, or a zip of numbered images."}
_EXPIRY = {"type": "string", "format": "date-time"}
_FORMS = {
    "JobForm": {
        "params": {"type": "string", "description": "Params as JSON text, or a JSON file."},
        "parameter_set": {"type": "string"},
        "priority": {"type": "integer"},
        "metadata": {"type": "string", "description": "A JSON object, as text."},
        "webhook_url": {"type": "string", "format": "uri"},
    },
    "VideoForm": {},
}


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
        schemas[name] = {
            "title": name,
            "type": "object",
            "required": ["video"],
            "properties": {"video": _VIDEO, **fields, "expires_at": _EXPIRY},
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
    return spec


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
