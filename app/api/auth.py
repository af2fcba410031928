"""Who may ask: a tenant by its key, a browser by its link, or this machine's own programs."""

import hashlib
import re
from ipaddress import ip_address
from typing import NamedTuple

from anyio import CapacityLimiter, to_thread
from fastapi import Request

from app.api import tokens
from app.api.problems import Refusal
from app.settings import Settings
from worker.backend import Backend

_JOB_PATH = re.compile(r"/v1/jobs/([^/]+)(/.*)?")
_FRAME_PATH = re.compile(r"/v1/jobs/[^/]+/frames/[^/]+")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_PROXY_HEADERS = re.compile(
    r"forwarded|via|x-forwarded-.*|x-original-.*|.*-(real|client|connecting)-ip"
)


class Caller(NamedTuple):
    tenant: str
    link: str | None = None
    """If it has no key: the id of the one job that its link opens."""


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def link_opens(method: str, path: str) -> bool:
    """Whether a link may make this request. Posting for a frame changes nothing."""
    if method == "POST":
        return bool(_FRAME_PATH.fullmatch(path))
    return method in ("GET", "HEAD") and bool(_JOB_PATH.fullmatch(path))


def check_local(request: Request, path: str, settings: Settings) -> None:
    """Without keys, nobody must reach us through the user's browser or through a proxy."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    match = _HOST.fullmatch(host)
    if not match or not is_loopback(match[1] or match[2]):
        message = "Without SEGCORE_API_KEYS the service answers only as localhost."
        raise Refusal(403, "foreign_host", message)
    # With a bare `proxy_pass`, nginx rewrites Host and adds no header, but speaks HTTP/1.0.
    old = request.scope["http_version"] == "1.0" and path.startswith("/v1/")
    if old or any(map(_PROXY_HEADERS.fullmatch, request.headers)):
        message = "This request seems to come through a proxy, which needs SEGCORE_API_KEYS."
        raise Refusal(403, "forwarded_request", message)
    allowed = settings.cors_origins
    if origin not in (None, f"http://{host}", *allowed) and "*" not in allowed:
        raise Refusal(403, "foreign_origin", "SEGCORE_CORS_ORIGINS does not list this origin.")


async def identify(
    request: Request, path: str, settings: Settings, backend: Backend, threads: CapacityLimiter
) -> Caller:
    tenants = settings.tenants
    job, token = _JOB_PATH.fullmatch(path), request.query_params.get("token")
    if token and job and link_opens(request.method, path):
        tenant = await to_thread.run_sync(tokens.tenant_of, backend, token, job[1], limiter=threads)
        if tenant in tenants.values() or not tenants:
            return Caller(tenant, link=job[1])
    if not tenants:
        return Caller("default")
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Refusal(401, "key_missing", "Send an API key as `Authorization: Bearer KEY`.")
    if known := tenants.get(hashlib.sha256(key.strip().encode()).digest()):
        return Caller(known)
    raise Refusal(401, "key_invalid", "The API key is not known.")
