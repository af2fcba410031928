"""Requests that outlast restarts, outages and a full queue."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urljoin

import httpx
from pydantic import BaseModel

from segcore.client.models.service import Problem
from segcore.errors import SegcoreError

TransferCallback = Callable[[int, int], None]
"""Takes the bytes that have been moved, and the bytes in all."""

_Model = TypeVar("_Model", bound=BaseModel)
_PASSING = (408, 429, 502, 503, 504)


class ServiceError(SegcoreError):
    """The service refused a request, or a job failed. `status` is that of a refusal."""

    status: int | None = None


class Transport:
    """Only requests that are safe to repeat may go through it."""

    def __init__(self, url: str, api_key: str | None, patience: float) -> None:
        self.url = url.rstrip("/") + "/"
        self._key = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._patience = patience
        self._reached = False
        self._http = httpx.Client(follow_redirects=True, timeout=120)

    def close(self) -> None:
        self._http.close()

    def call(self, answer: type[_Model], method: str, url: str, **options: Any) -> _Model:
        return answer.model_validate_json(self.request(method, url, **options).content)

    def request(
        self, method: str, url: str, headers: dict[str, str] | None = None, **options: Any
    ) -> httpx.Response:
        """An absolute `url` is a signed one, which gets no API key."""
        headers = (headers or {}) | (self._key if httpx.URL(url).is_relative_url else {})
        address = urljoin(self.url, url)
        return self._patiently(
            lambda: self._http.request(method, address, headers=headers, **options)
        )

    def fetch(self, url: str, path: Path, progress: TransferCallback | None) -> None:
        """Download a file, carrying on where a broken transfer stopped."""

        def get() -> httpx.Response:
            rest = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
            address = urljoin(self.url, url)
            with self._http.stream("GET", address, headers=self._key | rest) as answer:
                if answer.is_error:
                    answer.read()
                    return answer
                if answer.status_code != httpx.codes.PARTIAL_CONTENT:
                    file.truncate(file.seek(0))
                size = file.tell() + int(answer.headers.get("Content-Length", 0))
                for chunk in answer.iter_bytes():
                    file.write(chunk)
                    if progress:
                        progress(file.tell(), max(size, file.tell()))
            return answer

        with path.open("wb") as file:
            self._patiently(get, file.tell)

    def _patiently(
        self, send: Callable[[], httpx.Response], moved: Callable[[], int] = lambda: 0
    ) -> httpx.Response:
        """Patience starts afresh whenever a try has `moved` more bytes than any before it."""
        deadline, furthest = None, 0
        while True:
            pause = ""
            try:
                answer = send()
            except (httpx.TransportError, httpx.InvalidURL) as error:
                message = f"Cannot reach a service at {self.url} ({error})."
                failure = ServiceError("unreachable", message)
                # At first, a refused connection more likely means a wrong address than an outage.
                if not self._reached:
                    raise ServiceError(
                        "unreachable", f"{message} Is `segcore serve` running?"
                    ) from None
            else:
                self._reached = True
                if not answer.is_error:
                    return answer
                failure, pause = _refusal(answer), answer.headers.get("Retry-After", "")
                if answer.status_code not in _PASSING or failure.code == "storage_refused":
                    raise failure
            if moved() > furthest:
                deadline, furthest = None, moved()
            deadline = deadline or time.monotonic() + self._patience
            if time.monotonic() >= deadline:
                raise failure
            time.sleep(int(pause) if pause.isdigit() else 1)


def _refusal(answer: httpx.Response) -> ServiceError:
    error = ServiceError("http_error", f"The server answered {answer.status_code}.")
    if answer.headers.get("content-type") == "application/problem+json":
        problem = Problem.model_validate_json(answer.content)
        error = ServiceError(problem.code, problem.detail)
    error.status = answer.status_code
    return error
