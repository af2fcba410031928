"""Submitting segmentations and exports."""

import hashlib
import json
import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Body, Header, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api import reading
from app.api.context import Context, Ctx, Id
from app.api.forms import Upload, read_body
from app.api.openapi import form_or_json
from app.api.problems import documented
from app.api.schemas import ExportRequest
from app.routes.parameter_sets import find_set
from segcore.client.models.jobs import Job, JobOptions, JobRequest
from segcore.client.models.objects import DraftPrompts
from segcore.errors import SegcoreError
from segcore.params import Params, overlay
from segcore.results.exports.spec import ExportSpec, parse_spec
from worker import webhooks
from worker.errors import Conflict, Unavailable
from worker.jobs import submit, videos
from worker.jobs.records import JobRecord, VideoRecord, owned
from worker.jobs.results import finished_segmentation, locate_result
from worker.jobs.workers import queue_for
from worker.transfers import buckets, sources

logger = logging.getLogger(__name__)
router = APIRouter(tags=["jobs"], responses=documented(400, 404, 409, 413, 415, 429, 507))

IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="For a day, the same request with the same key returns the same job.",
    ),
]

_JSON_FIELDS = ("params", "metadata", "objects", "exports", "object_regions")


@router.post(
    "/jobs",
    status_code=202,
    responses=documented(408),
    openapi_extra=form_or_json("JobForm", JobRequest),
)
async def create_job(
    ctx: Ctx, request: Request, response: Response, idempotency_key: IdempotencyKey = None
) -> Job:
    """Segment a video: a file in a multipart form, an uploaded one, or one at a URL.

    With `from_job`, regroup that job's result instead.
    """
    await run_in_threadpool(submit.check_admission, ctx.backend, ctx.tenant, idempotency_key)
    async with read_body(request, ctx.backend, _JSON_FIELDS) as (fields, upload):
        body = JobRequest.model_validate(fields)

        def work() -> Job:
            order = _order(ctx, body, idempotency_key, upload=upload)
            job = _replay(ctx, order, response) or _segment(ctx, order, body, upload)
            return _accepted(ctx, job, response)

        return await run_in_threadpool(work)


@router.post("/jobs/{job_id}/exports", status_code=202)
def create_export(
    ctx: Ctx,
    job_id: Id,
    body: Annotated[ExportRequest, Body()],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Derive a file from a finished segmentation. The export is a job like any other.

    If it uses objects, it waits for any tracking that is under way.
    """
    order = _order(ctx, body, idempotency_key, parent_id=job_id)
    if not (job := _replay(ctx, order, response)):
        parent = finished_segmentation(ctx.backend.db, ctx.tenant, job_id)
        given = body.model_fields_set - set(JobOptions.model_fields)
        spec = parse_spec(body.model_dump(include=given, by_alias=True, exclude_unset=True))
        if spec.uses_objects and parent.tracking:
            _check_names(spec.object_names, {*parent.tracking, *parent.object_files})
        else:
            ctx.read(reading.check_export, locate_result(ctx.backend.db, parent), spec)
        job = submit.submit_export(ctx.backend, order, job_id, _export(ctx, spec))
    return _accepted(ctx, job, response)


def _segment(
    ctx: Context, order: submit.Order, body: JobRequest, upload: Upload | None
) -> JobRecord:
    origins = upload, body.video_id, body.source_url, body.from_job
    if sum(origin is not None for origin in origins) != 1:
        message = "Send one of a `video` file, `video_id`, `source_url` and `from_job`."
        raise SegcoreError("video_missing", message)
    if body.object_regions and body.from_job is None:
        raise SegcoreError("invalid_parameters", "`object_regions` needs `from_job`.")
    base = find_set(ctx, body.parameter_set).params if body.parameter_set else {}
    given = overlay(base, body.params or {})
    if body.from_job is not None:
        wanted = _regrouping(ctx, body, given)
    else:
        params = Params.model_validate(given)
        video = _video(ctx, body, upload)
        wanted = submit.Segmentation(video, params, given, body.source_url)
        wanted = _with_included(ctx, wanted, body, ())
    if upload is None:
        if wanted.video.info:
            submit.check_span(wanted.video.info, wanted.params)
        return submit.submit_segmentation(ctx.backend, order, wanted)
    info = ctx.probe(upload.path)
    submit.check_span(info, wanted.params)
    with videos.stored(ctx.backend, wanted.video, upload.path, info) as ready:
        return submit.submit_segmentation(ctx.backend, order, replace(wanted, video=ready))


def _video(ctx: Context, body: JobRequest, upload: Upload | None) -> VideoRecord:
    if upload:
        return videos.new_video(ctx.tenant, upload.name, upload.path.stat().st_size, None, False)
    if body.source_url is not None:
        sources.check_source(ctx.backend.settings, ctx.tenant, body.source_url)
        return videos.new_video(ctx.tenant, sources.file_name(body.source_url), 0, None, False)
    video = owned(ctx.backend.db, VideoRecord, ctx.tenant, body.video_id or "")
    if video.info is None:
        raise Conflict("video_not_ready", f"The video's status is {video.status}.")
    return video


def _regrouping(ctx: Context, body: JobRequest, changes: dict[str, object]) -> submit.Segmentation:
    db = ctx.backend.db
    base = finished_segmentation(db, ctx.tenant, body.from_job or "", needs_labels=False)
    names = {*base.tracking, *base.object_files}
    _check_names(body.object_regions, names)
    wanted = submit.Segmentation(
        video=owned(db, VideoRecord, ctx.tenant, base.video_id),
        params=ctx.read(
            reading.regrouped_params, locate_result(db, base), changes, [*body.object_regions]
        ),
        given_params=overlay(base.given_params, changes),
        from_job=base.id,
        regrouping={"changes": changes, "objects": body.object_regions},
    )
    return _with_included(ctx, wanted, body, names)


def _with_included(
    ctx: Context, wanted: submit.Segmentation, body: JobRequest, inherited: Collection[str]
) -> submit.Segmentation:
    """Frames and pixels can only be checked later, when there is a result."""
    if (body.objects or body.exports) and "labels" not in wanted.params.outputs:
        message = "`objects` and `exports` need `labels` among the `outputs`."
        raise SegcoreError("invalid_parameters", message)
    drafts = {name: DraftPrompts(**dict(prompts)) for name, prompts in body.objects.items()}
    if any(prompts.masks for prompts in drafts.values()):
        drafts = ctx.read(reading.split_objects, None, drafts)
    for spec in body.exports:
        _check_names(spec.object_names, {*drafts, *inherited})
    db = ctx.backend.db
    objects = {name: submit.Marking(p, queue_for(db, p.tracker)) for name, p in drafts.items()}
    return replace(wanted, objects=objects, exports=[_export(ctx, spec) for spec in body.exports])


def _export(ctx: Context, spec: ExportSpec) -> submit.Export:
    if spec.kind == "matte" and spec.follow and not spec.uses_objects:
        return submit.Export(spec, queue_for(ctx.backend.db, spec.tracker))
    return submit.Export(spec)


def _check_names(wanted: Collection[str], known: Collection[str]) -> None:
    for name in set(wanted) - set(known):
        others = f"Its objects are {', '.join(sorted(known))}" if known else "It has none"
        raise SegcoreError("no_object", f"The job has no object {name!r}. {others}.")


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
    if body.destination is not None:
        buckets.check_destination(ctx.backend.settings, ctx.tenant, body.destination)
    digest = hashlib.sha256()
    if key:
        content = json.dumps([parent_id, body.model_dump()], sort_keys=True, default=str)
        digest.update(content.encode())
    if key and upload:
        with upload.path.open("rb") as file:
            digest = hashlib.file_digest(file, digest.copy)
    return submit.Order(
        tenant=ctx.tenant,
        priority=body.priority,
        metadata=body.metadata,
        webhook_url=webhook_url,
        expires_at=body.expires_at,
        destination=body.destination,
        idempotency_key=key,
        fingerprint=digest.hexdigest(),
    )


def _replay(ctx: Context, order: submit.Order, response: Response) -> JobRecord | None:
    if job := submit.replay(ctx.backend.db, order):
        response.headers["Idempotent-Replayed"] = "true"
    return job


def _accepted(ctx: Context, job: JobRecord, response: Response) -> Job:
    logger.info("job accepted", extra={"job_id": job.id, "kind": job.kind, "tenant": job.tenant})
    response.headers["Location"] = ctx.url(f"/v1/jobs/{job.id}")
    try:
        return ctx.view(job)
    except Unavailable:  # The job is accepted all the same, and the caller must learn its id.
        return ctx.shown(job.view())
