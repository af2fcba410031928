"""Request bodies that may carry a video, streamed to disk."""

import os
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anyio import to_thread
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from app.api.bodies import JSON_BYTES, JsonGauge, is_form
from app.api.problems import Refusal
from app.inputs import json_object, json_value
from segcore.errors import SegcoreError
from worker.backend import Backend
from worker.disk import Disk
from worker.errors import TooLarge, is_disk_full


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str
    """As the caller gave it. It is only ever shown, never used as a path."""


@asynccontextmanager
async def read_body(
    request: Request, backend: Backend, json_fields: Collection[str] = ()
) -> AsyncIterator[tuple[dict[str, Any], Upload | None]]:
    """The fields of a JSON or multipart body, and its `video` file, which lasts for the block."""
    if _content_type(request)[0] == b"application/json":
        yield json_object(await request.body(), "The body"), None
    elif is_form(request):
        with backend.scratch() as folder:
            form = _Form(folder, json_fields, backend.settings.max_upload_bytes)
            try:
                await form.read(request, backend.disk)
            except BaseException:
                # The parser leaves its file open, which would hold the space until collected.
                for path in folder.iterdir():
                    os.truncate(path, 0)
                raise
            yield form.fields, form.upload
    else:
        message = "Send multipart/form-data with a `video` file, or application/json."
        raise Refusal(415, "unsupported_media_type", message)


async def stream_body(request: Request, disk: Disk, write: Callable[[bytes], object]) -> None:
    """Pass a body to a call that stores it, unless that would use up the disk's reserve."""
    disk.check(int(request.headers.get("content-length", 0)))

    def store(chunk: bytes) -> None:
        disk.check(len(chunk))  # Other uploads and jobs are filling it too.
        write(chunk)

    async for chunk in request.stream():
        if chunk:
            await to_thread.run_sync(store, chunk, limiter=request.state.turn.share.threads)


class _Form:
    """Starlette's own parser spools to a nameless file, which would have to be copied again."""

    def __init__(self, folder: Path, json_fields: Collection[str], max_bytes: int) -> None:
        self.fields: dict[str, Any] = {}
        self.upload: Upload | None = None
        self._folder, self._json_fields, self._max_bytes = folder, json_fields, max_bytes

    async def read(self, request: Request, disk: Disk) -> None:
        ended = []
        config = {
            "UPLOAD_DIR": str(self._folder),
            "UPLOAD_DELETE_TMP": False,
            "MAX_FIELD_SIZE": JSON_BYTES,
        }
        try:
            parser = FormParser(
                "multipart/form-data",
                self._on_field,
                self._on_file,
                on_end=lambda: ended.append(True),
                boundary=_content_type(request)[1].get(b"boundary"),
                config=config,
            )
            await stream_body(request, disk, parser.write)
        except (FormParserError, ValueError) as error:
            if is_disk_full(error):
                raise
            raise Refusal(400, "malformed_form", f"The form cannot be read: {error}") from None
        if not ended:
            raise Refusal(400, "incomplete_upload", "The form ends before its closing boundary.")
        for name, value in self.fields.items():
            if name in self._json_fields:
                gauge = JsonGauge(name)
                gauge.feed(value)
                await gauge.paced(request.state.turn)
                self.fields[name] = json_value(value, name)
            else:
                self.fields[name] = value.decode(errors="replace")

    def _on_field(self, field: Field) -> None:
        if field.field_name == b"video":
            raise SegcoreError(
                "video_missing", "`video` must be a file: with curl, -F video=@PATH."
            )
        self._add(field.field_name, field.value or b"")

    def _on_file(self, file: File) -> None:
        if file.field_name != b"video":
            if file.size > JSON_BYTES:
                raise SegcoreError(
                    "video_missing", "Only the part named `video` may be this large."
                )
            file.file_object.seek(0)
            self._add(file.field_name, file.file_object.read())
        elif self.upload:
            raise SegcoreError("invalid_parameters", "Send one `video` in a request.")
        elif file.size > self._max_bytes:
            raise TooLarge("too_large", f"The video is past the limit of {self._max_bytes} bytes.")
        else:
            if file.in_memory:
                file.flush_to_disk()
            path = Path(os.fsdecode(file.actual_file_name or b""))
            self.upload = Upload(path, _file_name(file.file_name or b""))
        file.close()

    def _add(self, raw_name: bytes | None, value: bytes) -> None:
        name = (raw_name or b"").decode(errors="replace")
        if name in self.fields or len(self.fields) > 20:
            raise SegcoreError(
                "invalid_parameters", f"The form has too many parts, at {name[:60]!r}."
            )
        if value.strip():  # An HTML form sends the fields that were left empty.
            self.fields[name] = value


def _file_name(raw: bytes) -> str:
    """Undo the three escapes that browsers and curl apply to a file's name."""
    name = raw.decode(errors="replace")
    return name.replace("%22", '"').replace("%0D", "\r").replace("%0A", "\n")[:1024] or "video"


def _content_type(request: Request) -> tuple[bytes, dict[bytes, bytes]]:
    return parse_options_header(request.headers.get("content-type"))
