"""Every error becomes a problem document (RFC 9457) here."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from json import JSONDecodeError
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.inputs import describe, field_errors
from segcore.client.models.service import FieldError, Problem
from segcore.errors import SegcoreError
from worker.errors import Conflict, NotFound, QueueFull, TooLarge, Unavailable, is_disk_full
from worker.stores.object_store import StorageRefused

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_STATUSES = {NotFound: 404, Conflict: 409, TooLarge: 413, QueueFull: 429, StorageRefused: 502}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "10"},
    503: {"Retry-After": "2"},
}
_MEANINGS = {
    400: "The request is malformed or broke off.",
    401: "The API key or the link's token is missing, wrong or expired.",
    403: "A link does not open this, or a service without keys was reached from outside.",
    404: "There is no such thing for this tenant.",
    408: "The upload stalled.",
    409: "The request does not suit the present state.",
    412: "A condition in If-Match or If-None-Match does not hold.",
    413: "The body is past the limit on size.",
    415: "The body is of the wrong media type.",
    416: "The range lies outside the file.",
    422: "A value or the video is not acceptable.",
    429: "The tenant has too many queued jobs or open requests. See Retry-After.",
    502: "The object store refuses the service. Its operator must act.",
    503: "A store is unavailable. See Retry-After.",
    507: "The service's disk is full.",
}


class Refusal(HTTPException):
    """An error that belongs to HTTP itself, and not to jobs or videos."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.code = code


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for the problems that a route can answer with."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def respond(error: Exception) -> Response:
    match error:
        case Refusal():
            return _problem(error.status_code, error.code, error.detail, error.headers)
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return _problem(error.status_code, code, error.detail, error.headers)
        case SegcoreError():
            return _problem(_STATUSES.get(type(error), 422), error.code, error.message)
        case RequestValidationError():
            return _bad_request(error)
        case ValidationError():
            return _invalid(error.errors(include_url=False))
        case ClientDisconnect():
            return _problem(400, "incomplete_upload", "The request broke off.")
        case Unavailable():
            return _problem(503, "unavailable", f"{error} Try again shortly.")
        case _ if is_disk_full(error):
            return _problem(507, "disk_full", "The service's disk is full. Nothing was stored.")
    logger.error("request failed", exc_info=error)
    return _problem(500, "internal_error", "The service met a fault. Its log has the details.")


def install(app: FastAPI) -> None:
    """Replace FastAPI's own two handlers. All other exceptions reach the middleware."""

    async def handle(request: Request, error: Exception) -> Response:
        return respond(error)

    app.add_exception_handler(HTTPException, handle)
    app.add_exception_handler(RequestValidationError, handle)


def _bad_request(error: RequestValidationError) -> Response:
    if isinstance(error.__cause__, JSONDecodeError):
        return _problem(422, "invalid_json", f"The body is not valid JSON: {error.__cause__}.")
    if isinstance(error.body, bytes):  # FastAPI leaves any other media type unparsed.
        message = "Send JSON, with the header `Content-Type: application/json`."
        return _problem(415, "unsupported_media_type", message)
    # Each location starts with the part of the request, such as "body" or "query".
    return _invalid(
        [{**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()]
    )


def _invalid(errors: Sequence[Mapping[str, Any]]) -> Response:
    fields = [
        FieldError(field=_text(name), message=_text(text)) for name, text in field_errors(errors)
    ]
    return _problem(422, "invalid_parameters", describe(errors), errors=fields)


def _text(message: str) -> str:
    return message.encode(errors="replace").decode()  # It may quote half a surrogate pair.


def _problem(
    status: int,
    code: str,
    message: str,
    headers: Mapping[str, str] | None = None,
    errors: Sequence[FieldError] = (),
) -> Response:
    problem = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=_text(message),
        message=_text(message),
        errors=list(errors),
    )
    content = problem.model_dump_json(exclude_defaults=True)
    return Response(content, status, headers or _HEADERS.get(status), MEDIA_TYPE)
