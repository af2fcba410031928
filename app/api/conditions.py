"""Conditional requests and ranges (RFC 9110)."""

import re
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.responses import FileResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from app.api.problems import Refusal, documented

CONDITIONAL = {304: {"description": "You have it already."}} | documented(412)

_TAG = re.compile(r'(?:W/)?"[^"]*"|\*')


def check_conditions(request: Request, etag: str | None) -> bool:
    """Whether the caller's copy is current. `etag` is None if there is no such thing yet.

    Raises 412 if `If-Match` fails, or `If-None-Match` does on a request that is no GET.
    """
    wanted, unwanted = (_tags(request, name) for name in ("if-match", "if-none-match"))
    if "if-match" in request.headers and not (etag and {"*", etag} & wanted):
        raise Refusal(412, "precondition_failed", "If-Match does not name the present ETag.")
    current = bool(etag and {"*", etag, f"W/{etag}"} & unwanted)
    if current and request.method not in ("GET", "HEAD"):
        raise Refusal(412, "precondition_failed", "If-None-Match names the present ETag.")
    return current


def not_modified(request: Request, headers: Mapping[str, str]) -> Response | None:
    """304 if the caller has what these headers describe, among which is an `ETag`."""
    if not check_conditions(request, headers["ETag"]):
        return None
    return Response(None, 304, {k: v for k, v in headers.items() if not k.startswith("Content-")})


class RangedFile(FileResponse):
    """Starlette refuses a bad range in plain text, and an unknown unit where it must ignore it."""

    chunk_size = 2**18

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def checked(message: Message) -> None:
            if message.get("status", 200) >= 400:
                size = Headers(raw=message["headers"]).get("content-range")
                text = "The Range header is malformed, or lies outside the file."
                headers = {"Content-Range": size} if size else None
                raise Refusal(message["status"], "bad_range", text, headers)
            await send(message)

        asked = MutableHeaders(scope=scope)
        unit, equals, _ = asked.get("range", "").partition("=")
        if equals and unit.strip().lower() != "bytes":
            del asked["range"]
        await super().__call__(scope, receive, checked)


def _tags(request: Request, header: str) -> set[str]:
    return set(_TAG.findall(",".join(request.headers.getlist(header))))
