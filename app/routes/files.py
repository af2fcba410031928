"""A job's files and pictures, and the links by which a browser reads them."""

import base64
import gzip
import math
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import fastapi
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from app.api import reading, tokens
from app.api.context import Context, Ctx, Id
from app.api.openapi import binary
from app.api.problems import Refusal, documented
from segcore.client.models import Links, LinksRequest
from segcore.results.exports.spec import View
from worker.errors import Conflict, NotFound
from worker.jobs.records import JobRecord, VideoRecord, owned, read_note, source_key
from worker.jobs.submit import finished_segmentation

router = APIRouter(tags=["results"], responses=documented(404))

_SIGNED_SECONDS = 900
_SOURCE_TYPES = {
    "mov": "video/mp4",
    "matroska": "video/webm",
    "ogg": "video/ogg",
    "gif": "image/gif",
}
_JSON: dict[str, Any] = {"content": {"application/json": {"schema": {"type": "object"}}}}
_FILE: dict[int | str, dict[str, Any]] = {
    200: binary("*/*"),
    206: {"description": "The range that was asked for."} | binary("*/*"),
    307: {"description": "On S3: a signed URL that lasts 15 minutes."},
} | documented(400, 416)


@router.get(
    "/jobs/{job_id}/artefacts/{name}", response_class=Response, responses=_FILE | documented(409)
)
def get_artefact(ctx: Ctx, job_id: Id, name: Id, request: Request) -> Response:
    """One of a succeeded job's files. `Range` is honoured."""
    job = ctx.job(job_id)
    if job.status != "succeeded":
        raise Conflict("no_result", f"The job has no files: its status is {job.status}.")
    for artefact in job.artefacts:
        if artefact.name == name:
            key = job.results_prefix() + name
            return _serve(ctx, request, key, name, artefact.media_type, artefact.bytes)
    names = ", ".join(artefact.name for artefact in job.artefacts)
    raise NotFound("artefact_not_found", f"The job has no file {name!r}. It has {names}.")


@router.get(
    "/jobs/{job_id}/manifest", response_class=Response, responses={200: _JSON} | documented(409)
)
def get_manifest(ctx: Ctx, job_id: Id, request: Request) -> Response:
    """A segmentation's manifest.json, never by a redirect, so that a page can `fetch` it."""
    job = finished_segmentation(ctx.backend.db, ctx.tenant, job_id, needs_labels=False)
    with ctx.backend.objects.open(f"{job.results_prefix()}manifest.json") as file:
        content = file.read()
    headers = {"Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["Content-Encoding"] = gzip.compress(content, compresslevel=1), "gzip"
    return Response(content, headers=headers, media_type="application/json")


@router.get("/jobs/{job_id}/source", response_class=Response, responses=_FILE)
def get_source(ctx: Ctx, job_id: Id, request: Request) -> Response:
    """The job's video as it was uploaded. `Range` is honoured."""
    video = owned(ctx.backend.db, VideoRecord, ctx.tenant, ctx.job(job_id).video_id)
    container = video.info.container if video.info else ""
    media_type = _SOURCE_TYPES.get(container, "application/octet-stream")
    return _serve(ctx, request, video.key, video.name, media_type, video.bytes)


@router.get(
    "/jobs/{job_id}/frames/{frame}",
    response_class=Response,
    responses={200: binary("image/png", "image/jpeg")} | documented(409),
)
def get_frame(
    ctx: Ctx,
    job_id: Id,
    frame: Annotated[int, fastapi.Path(ge=0, lt=2**31, description="Counted from 0.")],
    view: Annotated[
        View, Query(description="`labels` (id = R + 256 G + 65536 B), `source`, or a style.")
    ] = "labels",
    regions: Annotated[
        int | None, Query(ge=1, le=100_000, description="A coarser level of the hierarchy.")
    ] = None,
    format: Literal["png", "jpeg"] = "png",
) -> Response:
    """One frame of a finished segmentation, at the result's size."""
    job = finished_segmentation(ctx.backend.db, ctx.tenant, job_id)
    picture = ctx.readers.call(reading.still, location_of(job), frame, view, regions, format)
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(picture, headers=headers, media_type=f"image/{format}")


@router.get(
    "/jobs/{job_id}/preview", response_class=Response, responses={200: binary("image/jpeg")}
)
def get_preview(ctx: Ctx, job_id: Id) -> Response:
    """A small picture of the latest frame's regions, while the job runs."""
    if not (preview := read_note(ctx.backend.db, f"preview:{ctx.job(job_id).id}")):
        raise NotFound("no_preview", "The job has no preview: it has not started, or has ended.")
    headers = {"Cache-Control": "no-store"}
    return Response(base64.b64decode(preview), headers=headers, media_type="image/jpeg")


@router.post("/jobs/{job_id}/links", responses=documented(400, 413, 415))
def create_links(ctx: Ctx, job_id: Id, body: LinksRequest | None = None) -> Links:
    """Expiring URLs for `<video>`, `<img>` and `EventSource`, which cannot send a key."""
    job = ctx.job(job_id)
    expires = math.ceil(time.time()) + (body or LinksRequest()).expires_in
    token = tokens.issue(ctx.backend, ctx.tenant, job.id, expires)
    base, query = f"/v1/jobs/{job.id}", f"?token={token}"
    return Links(
        token=token,
        expires_at=datetime.fromtimestamp(expires, UTC),
        job=base + query,
        events=f"{base}/events{query}",
        preview=f"{base}/preview{query}",
        source=f"{base}/source{query}",
        artefacts={artefact.name: artefact.url + query for artefact in job.artefacts},
    )


def location_of(job: JobRecord) -> reading.Location:
    return job.results_prefix(), source_key(job.video_id)


def _serve(
    ctx: Context, request: Request, key: str, name: str, media_type: str, size: int
) -> Response:
    headers = {
        "Content-Type": media_type,
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
    }
    place = ctx.backend.objects.locate(key, headers, _SIGNED_SECONDS)
    if isinstance(place, Path):
        return _RangedFile(place, headers=headers)
    if request.method == "HEAD":  # The URL is signed for GET alone.
        return Response(headers=headers | {"Content-Length": str(size), "Accept-Ranges": "bytes"})
    return RedirectResponse(place, headers={"Cache-Control": "no-store"})


class _RangedFile(FileResponse):
    """Starlette refuses a bad range in plain text. This makes it a problem like any other."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def checked(message: Message) -> None:
            if message.get("status", 200) >= 400:
                size = Headers(raw=message["headers"]).get("content-range")
                text = "The Range header is malformed, or lies outside the file."
                headers = {"Content-Range": size} if size else None
                raise Refusal(message["status"], "bad_range", text, headers)
            await send(message)

        await super().__call__(scope, receive, checked)
