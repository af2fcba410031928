"""A job's files, and the links by which a browser reads them."""

import base64
import math
import re
import time
import zlib
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from app.api import tokens
from app.api.conditions import CONDITIONAL, RangedFile, not_modified
from app.api.context import Context, Ctx, Id
from app.api.openapi import binary
from app.api.problems import Refusal, documented
from segcore.client.models.jobs import Artefact, Links, LinksRequest
from segcore.formats.manifest import MANIFEST, SUPERVOXELS
from worker.errors import Conflict, NotFound
from worker.jobs.records import JobRecord, VideoRecord, owned, read_note
from worker.jobs.results import finished_segmentation

router = APIRouter(tags=["results"], responses=documented(404))

_SIGNED_SECONDS = 900
_SOURCE_TYPES = {
    "mov": "video/mp4",
    "matroska": "video/webm",
    "ogg": "video/ogg",
    "gif": "image/gif",
}
_JSON: dict[str, Any] = {"content": {"application/json": {"schema": {"type": "object"}}}}
FILE_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: binary("*/*"),
    206: {"description": "The range that was asked for."} | binary("*/*"),
    307: {"description": "On S3: a signed URL that lasts up to 15 minutes."},
    **CONDITIONAL,
    **documented(400, 416),
}


@router.get(
    "/jobs/{job_id}/artefacts/{name}",
    response_class=Response,
    responses=FILE_ANSWERS | documented(409),
)
def get_artefact(ctx: Ctx, job_id: Id, name: Id, request: Request) -> Response:
    """One of a succeeded job's files. `Range` is honoured.

    A segmentation also has `supervoxels.zip` here, unlisted, if its `outputs` include them.
    """
    job = ctx.job(job_id)
    if job.status != "succeeded":
        raise Conflict("no_result", f"The job has no files: its status is {job.status}.")
    for artefact in job.artefacts:
        if artefact.name == name:
            headers = file_headers(download_name(job, artefact), artefact.media_type)
            key = job.results_prefix() + name
            return serve(ctx, request, key, headers, artefact.sha256)
    if name == SUPERVOXELS and job.kind == "segment" and "supervoxels" in job.params["outputs"]:
        headers = file_headers(name, "application/zip")
        return serve(ctx, request, job.results_prefix() + name, headers, f"{job.id}-{name}")
    names = ", ".join(artefact.name for artefact in job.artefacts)
    raise NotFound("artefact_not_found", f"The job has no file {name!r}. It has {names}.")


@router.get(
    "/jobs/{job_id}/manifest",
    response_class=Response,
    responses={200: _JSON, **CONDITIONAL, **documented(409)},
)
def get_manifest(ctx: Ctx, job_id: Id, request: Request) -> Response:
    """A segmentation's manifest.json, never by a redirect, so that a page can `fetch` it."""
    job = finished_segmentation(ctx.backend.db, ctx.tenant, job_id, needs_labels=False)
    [manifest] = (artefact for artefact in job.artefacts if artefact.name == MANIFEST)
    packed = "gzip" in request.headers.get("accept-encoding", "")
    headers = {"Vary": "Accept-Encoding", "ETag": f'"{manifest.sha256}{"-gzip" * packed}"'}
    if answer := not_modified(request, headers):
        return answer
    headers |= {"Content-Encoding": "gzip"} if packed else {"Content-Length": str(manifest.bytes)}
    pieces = _pieces(ctx, ctx.backend.objects.open(job.results_prefix() + manifest.name), packed)
    return StreamingResponse(pieces, headers=headers, media_type="application/json")


@router.get("/jobs/{job_id}/source", response_class=Response, responses=FILE_ANSWERS)
def get_source(ctx: Ctx, job_id: Id, request: Request) -> Response:
    """The job's video as it was uploaded. `Range` is honoured."""
    job = ctx.job(job_id)
    if ctx.link and not _shows_all_of_source(job):
        message = "A link to an export or to an excerpt does not open the whole video."
        raise Refusal(403, "outside_link", message)
    video = owned(ctx.backend.db, VideoRecord, ctx.tenant, job.video_id)
    if video.info is None:
        raise NotFound("file_missing", "The video has not been fetched.")
    media_type = _SOURCE_TYPES.get(video.info.container, "application/octet-stream")
    return serve(ctx, request, video.key, file_headers(video.name, media_type), video.id)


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
    base, query = ctx.url(f"/v1/jobs/{job.id}"), f"?token={token}"
    return Links(
        token=token,
        expires_at=datetime.fromtimestamp(expires, UTC),
        job=base + query,
        events=f"{base}/events{query}",
        preview=f"{base}/preview{query}",
        source=f"{base}/source{query}" if _shows_all_of_source(job) else None,
        artefacts={artefact.name: ctx.url(artefact.url) + query for artefact in job.artefacts},
    )


def download_name(job: JobRecord, artefact: Artefact) -> str:
    """A segmentation's files keep the names by which a folder of them opens as a result."""
    if job.kind == "segment":
        return artefact.name
    video, file = PurePosixPath(job.video_name), PurePosixPath(artefact.name)
    objects = (job.export or {}).get("objects", [])[:3]
    return "-".join([video.stem[:60], *objects, file.stem, job.id[:6]]) + file.suffix


async def _pieces(ctx: Context, file: BinaryIO, packed: bool) -> AsyncIterator[bytes]:
    """A file a little at a time, because a long video's manifest can have hundreds of megabytes."""
    gzip = zlib.compressobj(1, wbits=31)
    with file:
        while piece := await ctx.run(file.read, 2**18):
            yield await ctx.run(gzip.compress, piece) if packed else piece
    if packed:
        yield gzip.flush()


def _shows_all_of_source(job: JobRecord) -> bool:
    return job.kind == "segment" and not (job.params.get("start") or job.params.get("end"))


def file_headers(name: str, media_type: str) -> dict[str, str]:
    plain = re.sub(r"[^A-Za-z0-9._-]+", "_", name)  # curl reads only this one.
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return {"Content-Type": media_type, "Content-Disposition": disposition}


def serve(
    ctx: Context, request: Request, key: str, headers: dict[str, str], version: str
) -> Response:
    place, etag, size = ctx.backend.objects.locate(key, headers, _SIGNED_SECONDS)
    # A client repeats its conditions to the bucket, so there the ETag must be the bucket's.
    headers = headers | {"ETag": etag or f'"{version}"'}
    if answer := not_modified(request, headers):
        return answer
    if isinstance(place, Path):
        return RangedFile(place, headers=headers)
    if request.method == "HEAD":  # The URL is signed for GET alone.
        return Response(headers=headers | {"Content-Length": str(size), "Accept-Ranges": "bytes"})
    return RedirectResponse(place, headers={"Cache-Control": "no-store"})
