"""Telling a caller's server that a job has ended, signed as in Standard Webhooks."""

import asyncio
import base64
import hmac
import json
import logging
import threading
import time
from collections import defaultdict
from datetime import timedelta
from functools import lru_cache

import httpx

from segcore.client.models.jobs import Job
from segcore.errors import SegcoreError
from worker.backend import Backend
from worker.jobs.records import JobRecord
from worker.jobs.showing import with_prefix
from worker.jobs.signing import derive
from worker.stores.database import Transaction, now
from worker.transfers.guard import AddressRefused, GuardedTransport, Networks, check_host

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 15
SENDERS, _SENDERS_A_TENANT = 12, 4
_TIMEOUT_SECONDS = 10
_CONNECT_SECONDS = 4


def check_url(url: str, allowed: Networks) -> None:
    """Refuse at submission what can be seen without a look-up. Delivery checks again."""
    try:
        check_host(httpx.URL(url).host, allowed)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise SegcoreError("invalid_parameters", f"webhook_url: {error}") from None
    except AddressRefused as host:
        raise SegcoreError(
            "webhook_address_refused",
            f"Webhooks may not go to {host}: it is not a public address, "
            "and SEGCORE_WEBHOOK_ALLOW does not list it.",
        ) from None


def signing_key(backend: Backend, tenant: str) -> bytes:
    return derive(backend, "webhook", tenant)


class Senders:
    """Shares out a process's sending threads, so that one tenant's dead receiver holds few."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._places = defaultdict[str, threading.Semaphore](
            lambda: threading.Semaphore(_SENDERS_A_TENANT)
        )
        self._tenant = lru_cache(10_000)(self._find_tenant)  # A backlog is passed over often.

    def offer(self, job_id: str) -> None:
        """Deliver a job's webhook, or leave it for later if its tenant has its share of threads."""
        places = self._places[self._tenant(job_id)]
        if places.acquire(blocking=False):
            try:
                deliver(self._backend, job_id)
            finally:
                places.release()

    def _find_tenant(self, job_id: str) -> str:
        job = self._backend.db.get(JobRecord, job_id)
        return job.tenant if job else ""


def deliver(backend: Backend, job_id: str) -> None:
    """Make the next attempt at a job's webhook, if it is due and nobody else is making it."""
    settings = backend.settings

    def begin(txn: Transaction) -> JobRecord | None:
        job = txn.get(JobRecord, job_id)
        if job is None or job.webhook_due is None or job.webhook_due > now():
            return None
        # If this process dies, another takes over then.
        job.webhook_due = now() + timedelta(seconds=settings.lease_seconds)
        job.webhook_attempts += 1
        txn.put(job)
        return job

    if not (job := backend.db.transact(begin)):
        return
    view = with_prefix(job.view(), settings.path_prefix)
    delivered, retry = False, job.webhook_attempts < MAX_ATTEMPTS
    try:
        status = _post(view, signing_key(backend, job.tenant), settings.webhook_allow)
        delivered, outcome = 200 <= status < 300, f"status {status}"
        retry = retry and not delivered and status != 410
    except AddressRefused:
        retry, outcome = False, "webhook_address_refused"
    except (httpx.HTTPError, OSError, UnicodeError) as error:
        outcome = type(error).__name__  # Its text may hold the URL, and that a secret.
    logger.info("webhook attempted", extra={"job_id": job_id, "outcome": outcome})

    def end(txn: Transaction) -> None:
        current = txn.get(JobRecord, job_id)
        if current is None or current.webhook_status != "pending":
            return
        if retry:
            pause = settings.webhook_retry_seconds * 2 ** (current.webhook_attempts - 1)
            current.webhook_due = now() + timedelta(seconds=pause)
        else:
            current.webhook_due = None
            current.webhook_status = "delivered" if delivered else "failed"
        txn.put(current)

    backend.db.transact(end)


def _post(job: Job, key: bytes, allowed: Networks) -> int:
    data = job.model_dump(mode="json")
    body = json.dumps({"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data})
    message_id, timestamp = f"msg_{job.id}", str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }

    async def send() -> int:
        timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
        async with (
            # One deadline for it all: httpx times each read, which a trickle never exceeds.
            asyncio.timeout(_TIMEOUT_SECONDS),
            httpx.AsyncClient(transport=GuardedTransport(allowed), timeout=timeout) as client,
            client.stream("POST", job.webhook_url or "", content=body, headers=headers) as answer,
        ):
            return answer.status_code

    return asyncio.run(send())
