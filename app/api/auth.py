"""What every request passes before its body is read: who may ask, and how much they may send."""

import hashlib
import logging
import re
import time
from ipaddress import ip_address

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import problems, tokens
from app.api.context import Caller
from app.api.forms import is_form
from app.api.problems import Refusal
from app.settings import Settings
from worker.backend import Backend
from worker.errors import Unavailable

logger = logging.getLogger(__name__)

_JSON_BYTES = 2**20
_EXPORT_BYTES = 64 * 2**20
_HEADERS = [(b"x-content-type-options", b"nosniff")]
_PAGE_HEADERS = [
    *_HEADERS,
    (b"cache-control", b"no-cache"),  # Or an upgrade would mix old scripts with new.
    (b"content-security-policy", b"frame-ancestors 'none'"),
]
_JOB_PATH = re.compile(r"/v1/jobs/([^/]+)(/.*)?")
_PART_PATH = re.compile(r"/v1/videos/[^/]+/parts/[^/]+")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AuthMiddleware:
    """ASGI middleware. It leaves the caller in `request.state`, and logs the outcome."""

    def __init__(self, app: ASGIApp, settings: Settings, backend: Backend) -> None:
        self._app, self._settings, self._backend = app, settings, backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, began, status = Request(scope), time.perf_counter(), 0
        is_api = scope["path"].startswith("/v1/")
        added = _HEADERS if is_api else _PAGE_HEADERS
        facts = {"method": request.method, "path": scope["path"]}

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            if not self._settings.api_keys:
                self._check_local(request)
            if is_api:
                request.state.caller = await self._caller(request)
            await self._app(scope, self._limited(request, receive), send_noting_status)
        except Exception as error:
            if status:
                raise
            if isinstance(error, Unavailable):
                facts |= {"store": error.store, "cause": error.cause}
            await problems.respond(error)(scope, receive, send_noting_status)
        # Polling would drown the log. The query is left out, because it can hold a token.
        if status >= 400 or request.method not in ("GET", "HEAD"):
            seconds = round(time.perf_counter() - began, 3)
            logger.info("request", extra=facts | {"status": status, "seconds": seconds})

    def _check_local(self, request: Request) -> None:
        """Without keys, a web page must not reach us through the user's browser."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        match = _HOST.fullmatch(host)
        if not match or not is_loopback(match[1] or match[2]):
            message = "Without SEGCORE_API_KEYS the service answers only as localhost."
            raise Refusal(403, "foreign_host", message)
        allowed = self._settings.cors_origins
        if origin not in (None, f"http://{host}", *allowed) and "*" not in allowed:
            raise Refusal(403, "foreign_origin", "SEGCORE_CORS_ORIGINS does not list this origin.")

    async def _caller(self, request: Request) -> Caller:
        tenants = self._settings.tenants
        job = _JOB_PATH.fullmatch(request.scope["path"])
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        token = request.query_params.get("token")
        if token and job and request.method in ("GET", "HEAD"):
            tenant = await run_in_threadpool(tokens.tenant_of, self._backend, token, job[1])
            if tenant in tenants.values() or not tenants:
                return Caller(tenant, by_link=True)
        if not tenants:
            return Caller("default")
        if scheme.lower() != "bearer":
            raise Refusal(401, "key_missing", "Send an API key as `Authorization: Bearer KEY`.")
        if known := tenants.get(hashlib.sha256(key.strip().encode()).digest()):
            return Caller(known)
        raise Refusal(401, "key_invalid", "The API key is not known.")

    def _limited(self, request: Request, receive: Receive) -> Receive:
        path, most = request.scope["path"], self._settings.max_upload_bytes
        if (path in ("/v1/jobs", "/v1/videos") and is_form(request)) or _PART_PATH.fullmatch(path):
            limit, stated = most + _JSON_BYTES, most
        else:
            limit = stated = _EXPORT_BYTES if path.endswith("/exports") else _JSON_BYTES
        received = 0

        def check(size: int) -> None:
            if size > limit:
                raise Refusal(413, "too_large", f"The body is past the limit of {stated} bytes.")

        async def receive_counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        check(int(request.headers.get("content-length", 0)))
        return receive_counting
