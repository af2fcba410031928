"""Tokens that let a browser read one job for a while, without the API key."""

import hmac
import time

from app.api.problems import Refusal
from worker.backend import Backend
from worker.jobs.signing import derive


def issue(backend: Backend, tenant: str, job_id: str, expires: int) -> str:
    signature = derive(backend, "read", tenant, job_id, str(expires))
    return f"{tenant}.{expires}.{signature.hex()}"


def tenant_of(backend: Backend, token: str, job_id: str) -> str:
    """The tenant to whom a valid token for this job was issued."""
    try:
        tenant, expires, _ = token.rsplit(".", 2)
        genuine = hmac.compare_digest(token, issue(backend, tenant, job_id, int(expires)))
    except (ValueError, TypeError):
        genuine = False
    if not genuine:
        raise Refusal(401, "invalid_token", "This link is not valid for this job.")
    if int(expires) < time.time():
        raise Refusal(401, "token_expired", "This link has expired. Ask for new links.")
    return tenant
