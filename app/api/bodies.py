"""Limits on a request's body, checked as it arrives and before any of it is parsed."""

import codecs
import json
import re

import anyio
from fastapi import Request
from starlette.types import Message, Receive

from app.api.problems import Refusal
from app.api.turns import Turn

JSON_BYTES = 2**20
_IMAGES_BYTES = 64 * 2**20
_WITH_IMAGES = re.compile(r"/v1/jobs/[^/]+/(exports|frames/.+|objects/.+)")
_PART = re.compile(r"/v1/videos/[^/]+/parts/[^/]+")
STALL_SECONDS = 120

_MAX_VALUES = 300_000
_MAX_GROUPS = 30_000
_MAX_TEXT = 4 * 2**20
IMAGE_START = re.compile(r'(?:png|image)"\s{0,9}:\s{0,9}"')
"""How the fields end that hold an image in base64."""
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_WIDE = re.compile(r"\\u(?!00)")
_FREE_VALUES = 1000


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


class JsonGauge:
    """Refuses JSON that would be costly to parse. What a request can really use stays well within.

    Python spends about a hundred bytes on a value, and up to four on each character of a string
    that holds a single one beyond Latin-1. pydantic copies a long name into its errors many times.
    """

    def __init__(self, what: str = "The body") -> None:
        self._what = what
        self._decoder: codecs.IncrementalDecoder | None = None
        self._bytes = self._values = self._groups = 0
        self._text, self._last_text, self._in_image = 0, "", False

    async def paced(self, turn: Turn) -> None:
        """Wait until this JSON may be parsed. Most needs less than a millisecond, and no wait."""
        if self._bytes > JSON_BYTES:
            await turn.share.large_json.wait(turn)
        elif self._values + self._groups + self._bytes / 256 > _FREE_VALUES:
            await turn.share.small_json.wait(turn)

    def feed(self, chunk: bytes) -> None:
        """Count a further piece. Commas and brackets inside strings count too, which is quick."""
        self._bytes += len(chunk)
        self._values += chunk.count(b",")
        self._groups += chunk.count(b"{") + chunk.count(b"[")
        if self._values > _MAX_VALUES or self._groups > _MAX_GROUPS:
            most = f"{_MAX_VALUES} values, and {_MAX_GROUPS} objects and arrays"
            raise Refusal(422, "invalid_json", f"{self._what} is past the limit of {most}.")

    def escaped(self, chunk: bytes, last: bool) -> bytes:
        """A piece of a large body in ASCII, so that one emoji cannot widen the whole text."""
        if not (chunk or self._decoder):
            return chunk
        self._decoder = self._decoder or codecs.getincrementaldecoder(json.detect_encoding(chunk))()
        try:
            text = self._decoder.decode(chunk, last)
        except UnicodeError as error:
            raise Refusal(422, "invalid_json", f"The body is not valid JSON: {error}.") from None
        if not text.isascii():
            text, runs = _NOT_ASCII.subn(lambda run: json.dumps(run[0])[1:-1], text)
            self._values += runs
        self._count_text(text)
        return text.encode()

    def _count_text(self, text: str) -> None:
        """Count all that is not an image."""
        self._text -= len(self._last_text)
        text, place, self._last_text = self._last_text + text, 0, ""
        may_start = "png" in text or "image" in text  # Ten times quicker than the pattern.
        while place < len(text):
            if self._in_image:
                quote = text.find('"', place)
                end, self._in_image = (len(text), True) if quote < 0 else (quote, False)
                if text.find("\\", place, end) >= 0 and _WIDE.search(text, place, end):
                    raise Refusal(422, "invalid_json", "An image must be a file in base64.")
            elif may_start and (start := IMAGE_START.search(text, place)):
                end, self._in_image = start.end(), True
                self._text += end - place
            else:
                end, self._last_text = len(text), text[place:][-32:]
                self._text += end - place
            place = end
        if self._text > _MAX_TEXT:
            most = f"the limit of {_MAX_TEXT} bytes beside its images"
            raise Refusal(422, "invalid_json", f"The body is past {most}.")


class Body:
    """One request's body. The application reads it through `receive`."""

    def __init__(self, request: Request, path: str, receive: Receive, max_upload: int) -> None:
        self._receive, self._received = receive, 0
        self._gauge: JsonGauge | None = None
        if (path in ("/v1/jobs", "/v1/videos") and is_form(request)) or _PART.fullmatch(path):
            self._limit, self._stated = max_upload + JSON_BYTES, max_upload
        else:
            self._limit = self._stated = (
                _IMAGES_BYTES if _WITH_IMAGES.fullmatch(path) else JSON_BYTES
            )
            self._gauge = JsonGauge()
        length = int(request.headers.get("content-length", 0))
        self._check(length)
        most = self._limit if "transfer-encoding" in request.headers else length
        self._ended = not most
        self.memory = most if self._gauge and most > JSON_BYTES else 0
        """Bytes, if so many may have to be kept that they count."""

    async def receive(self, turn: Turn) -> Message:
        if self._ended:  # There is no body, or a response is listening for the caller's leaving.
            return await self._receive()
        async with turn.waiting():
            try:
                with anyio.fail_after(STALL_SECONDS):
                    message = await self._receive()
            except TimeoutError:
                text = f"Nothing arrived for {STALL_SECONDS} seconds."
                raise Refusal(408, "upload_stalled", text) from None
        chunk, self._ended = message.get("body", b""), not message.get("more_body")
        self._received += len(chunk)
        self._check(self._received)
        if self._gauge and message["type"] == "http.request":
            if self.memory:
                message["body"] = self._gauge.escaped(chunk, self._ended)
            self._gauge.feed(message.get("body", b""))
            if self._ended:
                await self._gauge.paced(turn)
        return message

    async def abandoned(self) -> bool:
        """Whether the caller has left. What is still unread of the body is lost."""
        with anyio.CancelScope() as scope:
            scope.cancel()  # So nothing is waited for.
            return bool((await self._receive())["type"] == "http.disconnect")
        return False

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise Refusal(413, "too_large", f"The body is past the limit of {self._stated} bytes.")
