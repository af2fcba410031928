"""Submitting segmentations and exports."""

import hashlib
import json
import logging
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Body, Header, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api import reading
from app.api.context import Context, Ctx, Id
from app.api.forms import Upload, read_body
from app.api.openapi import form_or_json
from app.api.problems import documented
from app.api.schemas import ExportRequest
from app.routes.files import location_of
from app.routes.parameter_sets import find_set
from segcore.client.models import Job, JobOptions, JobRequest
from segcore.errors import SegcoreError
from segcore.params import Params
from segcore.results.exports.spec import parse_spec
from segcore.video.metadata import VideoInfo
from worker import webhooks
from worker.broker import wake_workers
from worker.errors import Conflict, Unavailable
from worker.jobs import submit, videos
from worker.jobs.records import JobRecord, VideoRecord, owned

logger = logging.getLogger(__name__)
router = APIRouter(tags=["jobs"], responses=documented(400, 404, 409, 413, 415, 429))

IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="For a day, the same request with the same key returns the same job.",
    ),
]


@router.post(
    "/jobs",
    status_code=202,
    responses=documented(408, 507),
    openapi_extra=form_or_json("JobForm", JobRequest),
)
async def create_job(
    ctx: Ctx,
    request: Request,
    response: Response,
    background: BackgroundTasks,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Segment a video: a file in a multipart form, or an uploaded one by its `video_id`."""
    await run_in_threadpool(submit.check_admission, ctx.backend, ctx.tenant, idempotency_key)
    async with read_body(request, ctx.backend, ("params", "metadata")) as (fields, upload):
        body = JobRequest.model_validate(fields)

        def work() -> Job:
            order = _order(ctx, body, idempotency_key, upload=upload)
            job = _replay(ctx, order, response) or _segment(ctx, order, body, upload)
            return _accepted(ctx, job, response, background)

        return await run_in_threadpool(work)


@router.post("/jobs/{job_id}/exports", status_code=202)
def create_export(
    ctx: Ctx,
    job_id: Id,
    body: Annotated[ExportRequest, Body()],
    response: Response,
    background: BackgroundTasks,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Derive a file from a finished segmentation. The export is a job like any other."""
    order = _order(ctx, body, idempotency_key, parent_id=job_id)
    if not (job := _replay(ctx, order, response)):
        parent = submit.finished_segmentation(ctx.backend.db, ctx.tenant, job_id)
        spec = parse_spec(body.model_dump(exclude=set(JobOptions.model_fields)))
        ctx.read(reading.check_export, location_of(parent), spec)
        job = submit.submit_export(ctx.backend, order, job_id, spec.kind, spec.model_dump_json())
    return _accepted(ctx, job, response, background)


def _segment(
    ctx: Context, order: submit.Order, body: JobRequest, upload: Upload | None
) -> JobRecord:
    if (upload is None) == (body.video_id is None):
        raise SegcoreError("video_missing", "Send either a `video` file or a `video_id`.")
    base = find_set(ctx, body.parameter_set).params if body.parameter_set else {}
    params = Params.layered(base, body.params or {})
    if upload is None:
        video = owned(ctx.backend.db, VideoRecord, ctx.tenant, body.video_id or "")
        if video.info is None:
            raise Conflict("video_not_ready", f"The video's status is {video.status}.")
        _check_span(video.info, params)
        return submit.submit_segmentation(ctx.backend, order, video, params)
    info = ctx.probe(upload.path)
    _check_span(info, params)
    video = videos.new_video(ctx.tenant, upload.name, upload.path.stat().st_size, None)
    video.posted = True
    with videos.stored(ctx.backend, video, upload.path, info) as ready:
        return submit.submit_segmentation(ctx.backend, order, ready, params)


def _check_span(info: VideoInfo, params: Params) -> None:
    if params.start and info.duration and params.start >= info.duration:
        raise SegcoreError(
            "invalid_parameters",
            f"start ({params.start:g}) is past the video's end at {info.duration:g} seconds.",
        )


def _order(
    ctx: Context,
    body: JobOptions,
    key: str | None,
    upload: Upload | None = None,
    parent_id: str | None = None,
) -> submit.Order:
    webhook_url = str(body.webhook_url) if body.webhook_url else None
    if webhook_url:
        webhooks.check_url(webhook_url, ctx.backend.settings.webhook_allow)
    content = json.dumps([parent_id, body.model_dump()], sort_keys=True, default=str)
    digest = hashlib.sha256(content.encode())
    if key and upload:
        with upload.path.open("rb") as file:
            digest = hashlib.file_digest(file, digest.copy)
    return submit.Order(
        tenant=ctx.tenant,
        priority=body.priority,
        metadata=body.metadata,
        webhook_url=webhook_url,
        expires_at=body.expires_at,
        idempotency_key=key,
        fingerprint=digest.hexdigest(),
    )


def _replay(ctx: Context, order: submit.Order, response: Response) -> JobRecord | None:
    if job := submit.replay(ctx.backend.db, order):
        response.headers["Idempotent-Replayed"] = "true"
    return job


def _accepted(ctx: Context, job: JobRecord, response: Response, background: BackgroundTasks) -> Job:
    logger.info("job accepted", extra={"job_id": job.id, "kind": job.kind, "tenant": job.tenant})
    response.headers["Location"] = ctx.url(f"/v1/jobs/{job.id}")
    background.add_task(wake_workers, ctx.celery)
    try:
        return ctx.view(job)
    except Unavailable:  # The job is accepted all the same, and the caller must learn its id.
        return job.view()
