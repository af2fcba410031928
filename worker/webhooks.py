"""Telling a caller's server that a job has ended, signed as in Standard Webhooks."""

import asyncio
import base64
import hmac
import json
import logging
import socket
import time
from collections.abc import Sequence
from datetime import timedelta
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx

from segcore.errors import SegcoreError
from worker.backend import Backend
from worker.jobs.records import JobRecord
from worker.jobs.signing import derive
from worker.stores.database import Transaction, now

logger = logging.getLogger(__name__)

Networks = Sequence[IPv4Network | IPv6Network]

MAX_ATTEMPTS = 15
_TIMEOUT_SECONDS = 10
_CONNECT_SECONDS = 4
_NAT64 = IPv6Network("64:ff9b::/96")


def is_allowed(address: str, allowed: Networks) -> bool:
    """Whether an address is public, or in a network that the operator has allowed."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        # These reach the IPv4 address that they contain.
        translated = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    special = ip.is_multicast or ip.is_reserved or getattr(ip, "is_site_local", False)
    return (ip.is_global and not special) or any(ip in network for network in allowed)


def check_url(url: str, allowed: Networks) -> None:
    """Refuse at submission what can be seen without a look-up. Delivery checks again."""
    try:
        host = httpx.URL(url).host
    except (httpx.InvalidURL, UnicodeError) as error:
        raise SegcoreError("invalid_parameters", f"webhook_url: {error}") from None
    try:
        if is_allowed("127.0.0.1" if host == "localhost" else host, allowed):
            return
    except ValueError:  # A name, and no address.
        return
    raise _refusal(host)


def signing_key(backend: Backend, tenant: str) -> bytes:
    return derive(backend, "webhook", tenant)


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
    delivered, retry = False, job.webhook_attempts < MAX_ATTEMPTS
    try:
        status = _post(job, signing_key(backend, job.tenant), settings.webhook_allow)
        delivered, outcome = 200 <= status < 300, f"status {status}"
        retry = retry and not delivered and status != 410
    except SegcoreError as refusal:
        retry, outcome = False, refusal.code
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


def _post(job: JobRecord, key: bytes, allowed: Networks) -> int:
    data = job.view().model_dump(mode="json")
    body = json.dumps({"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data})
    message_id, timestamp = f"msg_{job.id}", str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    url = httpx.URL(job.webhook_url or "")
    host = url.raw_host.decode()
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    # We connect to the very address that we checked, so a second look-up cannot lead elsewhere.
    # Hence no proxy and no redirects either.
    found = [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    addresses = [address for address in found if is_allowed(address, allowed)]
    if not addresses:
        raise _refusal(host)
    # One deadline for it all: httpx times each read, which a trickling answer never exceeds.
    return asyncio.run(asyncio.wait_for(_send(url, addresses, body, headers), _TIMEOUT_SECONDS))


async def _send(url: httpx.URL, addresses: list[str], body: str, headers: dict[str, str]) -> int:
    """Post to the first address that accepts a connection."""
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(), timeout=timeout) as client:
        while True:
            try:
                async with client.stream(
                    "POST",
                    url.copy_with(host=addresses.pop(0)),
                    content=body,
                    headers=headers,
                    extensions={"sni_hostname": url.raw_host.decode()},
                ) as answer:
                    return answer.status_code
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if not addresses:
                    raise


def _refusal(host: str) -> SegcoreError:
    return SegcoreError(
        "webhook_address_refused",
        f"Webhooks may not go to {host}: it is not a public address, "
        "and SEGCORE_WEBHOOK_ALLOW does not list it.",
    )
