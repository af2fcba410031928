"""What every request passes before its body is read: its key, its limits and its turn."""

import logging
import time
from collections import defaultdict
from functools import partial

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import auth, problems
from app.api.answers import Answer
from app.api.bodies import Body
from app.api.problems import Refusal
from app.api.turns import MAX_OPEN, Share, Turn
from app.settings import Settings
from segcore.errors import SegcoreError
from worker.backend import Backend
from worker.errors import Unavailable
from worker.stores.object_store import StorageRefused

logger = logging.getLogger(__name__)

_HEADERS = [(b"x-content-type-options", b"nosniff")]
_PAGE_HEADERS = [
    *_HEADERS,
    (b"cache-control", b"no-cache"),  # Or an upgrade would mix old scripts with new.
    (b"content-security-policy", b"frame-ancestors 'none'"),
]


class AdmissionMiddleware:
    """It leaves `caller`, `turn` and `body` in `request.state`, and logs the outcome."""

    def __init__(self, app: ASGIApp, settings: Settings, backend: Backend) -> None:
        self._app, self._settings, self._backend = app, settings, backend
        self._shares: defaultdict[str, Share] = defaultdict(Share)
        self._strangers = Share()
        """For all that is done before a key is known, or without one."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path = self._mount(scope)
        request, began, status = Request(scope), time.perf_counter(), 0
        is_api = path.startswith("/v1/")
        facts = {"method": request.method, "path": path}

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *(_HEADERS if is_api else _PAGE_HEADERS)]
            await send(message)

        try:
            if not self._settings.api_keys:
                auth.check_local(request, path, self._settings)
            if path == "/healthz":
                return await self._app(scope, receive, send_noting_status)
            share = self._strangers
            if is_api:
                caller = await auth.identify(
                    request, path, self._settings, self._backend, share.threads
                )
                request.state.caller, share = caller, self._shares[caller.tenant]
            await self._serve(request, path, share, receive, send_noting_status)
        except Exception as error:
            if status:
                raise
            if isinstance(error, Unavailable):
                facts |= {"store": error.store, "cause": error.cause}
            elif isinstance(error, StorageRefused):
                facts |= {"store": "object store", "cause": repr(error.__cause__ or error)}
            await problems.respond(error)(scope, receive, send_noting_status)
        # Polling would drown the log. The query is left out, because it can hold a token.
        if status >= 400 or not (request.method in ("GET", "HEAD") or "/frames/" in path):
            seconds = round(time.perf_counter() - began, 3)
            logger.info("request", extra=facts | {"status": status, "seconds": seconds})

    def _mount(self, scope: Scope) -> str:
        """Apply the path prefix, which a proxy may or may not have removed. Returns the rest."""
        path: str = scope["path"]
        if prefix := self._settings.path_prefix:
            if path == prefix or path.startswith(f"{prefix}/"):
                path = path.removeprefix(prefix)
            scope["root_path"], scope["path"] = prefix, prefix + path
        return path

    async def _serve(
        self, request: Request, path: str, share: Share, receive: Receive, send: Send
    ) -> None:
        request.state.body = body = Body(request, path, receive, self._settings.max_upload_bytes)
        request.state.turn = turn = Turn(share, reads=request.method in ("GET", "HEAD"))
        if share.open >= MAX_OPEN:
            await share.before_refusal()
            message = f"You already have {MAX_OPEN} open requests, which is the limit."
            raise Refusal(429, "too_many_requests", message)
        share.open += 1
        try:
            async with share.json_room(body.memory):
                await turn.take()
                with Answer(turn, send) as answer:
                    await self._app(request.scope, partial(body.receive, turn), answer.send)
        except SegcoreError:
            turn.give_up()
            await share.before_refusal()
            raise
        finally:
            turn.give_up()
            share.open -= 1
