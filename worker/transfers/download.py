"""Downloading a caller's video over HTTP, through broken connections."""

import asyncio
import re
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from typing import BinaryIO

import httpx

from segcore.errors import SegcoreError
from segcore.version import __version__
from worker.errors import TooLarge
from worker.transfers.guard import GuardedTransport, Networks

Report = Callable[[int, int | None], None]
"""Takes the bytes done, and their total if known. It may raise to stop the transfer."""

_REDIRECTS = 10
_PAUSES = (0.1, 0.5, 2.0, 5.0, 10.0)
"""Seconds before each further try. A try that gets further than any before starts them afresh."""
_TIMEOUT = httpx.Timeout(30, connect=5)
_GRACE_SECONDS = 120
_SLOWEST = 32 * 2**10
"""Bytes a second, on average. A trickle would otherwise hold a worker for days."""
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": f"segcore/{__version__}"}


class _Broken(Exception):
    """This try failed, and another may not. Its text names the cause and holds no URL."""


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge("too_large", f"The video is past the limit of {max_bytes} bytes.")


class HttpDownload:
    def __init__(self, url: str, file: BinaryIO, allowed: Networks, max_bytes: int) -> None:
        self._url, self._file, self._allowed, self._max_bytes = url, file, allowed, max_bytes
        self._total: int | None = None
        self._validator: str | None = None
        self._furthest = 0

    def run(self, report: Report) -> None:
        """Fill the file. Raises SegcoreError, or the guard's `AddressRefused`."""
        asyncio.run(self._supervise(report))

    async def _supervise(self, report: Report) -> None:
        transfer, began = asyncio.create_task(self._transfer()), time.monotonic()
        while not transfer.done():
            await asyncio.wait([transfer], timeout=0.5)
            report(self._file.tell(), self._total)
            if time.monotonic() - began > _GRACE_SECONDS + self._furthest / _SLOWEST:
                raise _unreachable(f"it sends less than {_SLOWEST} bytes a second")
        transfer.result()

    async def _transfer(self) -> None:
        transport, pauses = GuardedTransport(self._allowed), iter(_PAUSES)
        async with httpx.AsyncClient(transport=transport, timeout=_TIMEOUT) as client:
            while True:
                before = self._furthest
                try:
                    return await self._try(client)
                except _Broken as error:
                    cause = str(error)
                except (httpx.UnsupportedProtocol, httpx.InvalidURL, UnicodeError, OverflowError):
                    raise _refused("it leads to no valid HTTP address") from None
                except socket.gaierror:
                    cause = "its host name cannot be resolved"
                except httpx.HTTPError as error:
                    if _distrusted(error):
                        raise _refused("its certificate is not trusted") from None
                    cause = f"the connection failed ({type(error).__name__})"
                if self._validator and self._furthest > before:
                    pauses = iter(_PAUSES)
                if (pause := next(pauses, None)) is None:
                    raise _unreachable(cause)
                await asyncio.sleep(pause)

    async def _try(self, client: httpx.AsyncClient) -> None:
        headers = dict(_HEADERS)
        if self._validator and self._file.tell():
            headers |= {"Range": f"bytes={self._file.tell()}-", "If-Range": self._validator}
        async with _open(client, client.build_request("GET", self._url, headers=headers)) as answer:
            self._accept(answer)
            async for chunk in answer.aiter_raw():
                check_size(self._file.tell() + len(chunk), self._max_bytes)
                self._file.write(chunk)
                self._furthest = max(self._furthest, self._file.tell())
        if self._total not in (None, self._file.tell()):
            raise _Broken("it sent less than it announced")

    def _accept(self, answer: httpx.Response) -> None:
        """Decide whether an answer goes on from where we are, or from the start."""
        status = answer.status_code
        if status == 200:
            self._file.seek(0)
            self._file.truncate()
            length = answer.headers.get("content-length", "")
            self._total = int(length) if length.isdecimal() else None
            self._validator = _validator(answer)
        elif status in (206, 416):
            span = _CONTENT_RANGE.fullmatch(answer.headers.get("content-range", ""))
            # Some servers ignore If-Range. Pieces of two versions must never be joined.
            same = _validator(answer) in (None, self._validator)
            fits = (
                span and int(span[1]) == self._file.tell() and self._total in (None, int(span[2]))
            )
            if not (span and fits and same):
                self._validator = None
                raise _Broken("it answered with another range than was asked for")
            self._total = int(span[2])
        elif status >= 500 or status in (408, 429):
            raise _Broken(f"it answered {status}")
        else:
            raise _refused(f"it answered {status}")
        check_size(self._total or 0, self._max_bytes)


@asynccontextmanager
async def _open(client: httpx.AsyncClient, request: httpx.Request) -> AsyncIterator[httpx.Response]:
    """Follow redirects. httpx would read each one's body, however long, into memory."""
    for _ in range(_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True)) as answer:
            if answer.next_request is None:
                yield answer
                return
        request = answer.next_request
        if request.url.scheme not in ("http", "https") or (request.url.port or 0) > 65535:
            raise _refused("it leads to no valid HTTP address")
    raise _refused(f"it redirects more than {_REDIRECTS} times")


def _validator(answer: httpx.Response) -> str | None:
    etag: str = answer.headers.get("etag", "")
    validator: str = etag if etag.startswith('"') else answer.headers.get("last-modified", "")
    return validator if validator and validator.isascii() else None


def _distrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _refused(cause: str) -> SegcoreError:
    return SegcoreError("source_refused", f"source_url cannot be fetched: {cause}.")


def _unreachable(cause: str) -> SegcoreError:
    return SegcoreError("source_unreachable", f"source_url could not be fetched: {cause}.")
