"""A segmentation's named objects: their prompts, their tracking, and previews of their masks."""

import base64
import logging
from typing import Annotated
from uuid import uuid4

import anyio
from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from app.api import reading
from app.api.conditions import check_conditions
from app.api.context import Context, Ctx, Id
from app.api.openapi import binary
from app.api.problems import Refusal, documented
from app.routes.files import FILE_ANSWERS, file_headers, serve
from segcore.client.models.objects import (
    DraftPrompts,
    ObjectRequest,
    PreviewRequest,
    TrackedObject,
    TrackedObjects,
)
from segcore.objects.prompts import NAME_PATTERN, Prompts, Tracker
from worker.errors import Conflict, Unavailable
from worker.jobs import deletion, objects, previews, submit
from worker.jobs.records import JobRecord, ObjectRecord
from worker.jobs.results import finished_segmentation, locate_result
from worker.jobs.workers import best_tracker, live_workers, queue_for
from worker.stores.database import Database, Transaction, now

logger = logging.getLogger(__name__)
router = APIRouter(prefix="/jobs/{job_id}/objects", tags=["objects"], responses=documented(404))

Name = Annotated[str, Path(pattern=NAME_PATTERN)]

_POLL_SECONDS = 0.01
_WITH_BODY = documented(400, 408, 409, 413, 415, 507)


@router.get("")
def list_objects(ctx: Ctx, job_id: Id) -> TrackedObjects:
    """The job's objects, oldest first."""
    records = objects.of_job(ctx.backend.db, ctx.job(job_id).id)
    return TrackedObjects(items=[_view(ctx, record) for record in records])


@router.put("/{name}", responses=_WITH_BODY | documented(412))
def put_object(
    ctx: Ctx, job_id: Id, name: Name, body: ObjectRequest, request: Request, response: Response
) -> TrackedObject:
    """Save an object's prompts, and start a job that tracks what they change.

    A mask that is a label map of several things makes the objects `NAME-INDEX` instead.
    """
    db = ctx.backend.db
    parent = finished_segmentation(db, ctx.tenant, job_id)
    drafts = {name: body.as_type(DraftPrompts)}
    if body.track:
        body.as_type(Prompts)  # Refuses prompts that show nothing to track.
    if body.shown_frames:
        drafts = ctx.read(reading.split_objects, locate_result(db, parent), drafts)
    queues = {each: queue_for(db, body.tracker, _tracker(db, job_id, each)) for each in drafts}
    markings = {n: submit.Marking(p, queues[n] if body.track else None) for n, p in drafts.items()}

    def change(txn: Transaction) -> list[ObjectRecord]:
        check_conditions(request, _etag(txn.get(ObjectRecord, f"{job_id}/{name}")))
        return submit.save_objects(ctx.backend, txn, ctx.tenant, job_id, markings)

    first, *others = db.transact(change)
    logger.info("object saved", extra={"job_id": job_id, "tracking_job_id": first.job_id})
    response.headers["ETag"] = _etag(first) or ""
    return _view(ctx, first).model_copy(update={"split_into": list(drafts) if others else []})


@router.get("/{name}")
def get_object(ctx: Ctx, job_id: Id, name: Name, response: Response) -> TrackedObject:
    """An object's prompts and state. Its `ETag` follows the prompts, for `If-Match` on changes."""
    record = objects.find(ctx.backend.db, ctx.job(job_id), name)
    response.headers.update({"ETag": _etag(record) or "", "Cache-Control": "no-store"})
    return _view(ctx, record)


@router.delete("/{name}", status_code=204, responses=documented(412))
def delete_object(ctx: Ctx, job_id: Id, name: Name, request: Request) -> None:
    """Delete an object with its masks, and stop its tracking. Finished exports stay."""
    if record := ctx.backend.db.get(ObjectRecord, f"{ctx.job(job_id).id}/{name}"):
        check_conditions(request, _etag(record))
    deletion.delete_object(ctx.backend, ctx.tenant, job_id, name)


@router.get("/{name}/file", response_class=Response, responses=FILE_ANSWERS | documented(409))
def get_object_file(ctx: Ctx, job_id: Id, name: Name, request: Request) -> Response:
    """The object's masks and prompts. Save it as `objects/NAME.zip` in a downloaded result."""
    masks = objects.find(ctx.backend.db, ctx.job(job_id), name).masks
    if masks is None:
        raise Conflict("not_tracked", f"The object {name!r} has not been tracked yet.")
    headers = file_headers(masks.file.name, masks.file.media_type) | {"Cache-Control": "no-cache"}
    return serve(ctx, request, masks.key, headers, masks.file.sha256)


@router.post(
    "/{name}/preview", response_class=Response, responses={200: binary("image/png")} | _WITH_BODY
)
async def preview_object(ctx: Ctx, job_id: Id, name: Name, body: PreviewRequest) -> Response:
    """The object's mask on one frame, white on black. Nothing is saved, and nothing is tracked."""
    db = ctx.backend.db
    preview = await run_in_threadpool(_ask, ctx, job_id, name, body)
    asked = anyio.current_time()
    try:
        async with ctx.waiting():
            while not (answer := await ctx.run(db.get, previews.PreviewAnswer, preview.id)):
                if await ctx.gone():
                    raise ClientDisconnect
                if now() > preview.due or ctx.closing.is_set():
                    raise Unavailable("worker for previews")
                await anyio.sleep(max(_POLL_SECONDS, (anyio.current_time() - asked) / 10))
    finally:
        with anyio.CancelScope(shield=True):
            await ctx.run(previews.forget, db, preview.id)
    if error := answer.error:
        status = 503 if error.retryable else 500 if error.code == "internal_error" else 422
        raise Refusal(status, error.code, error.message)
    headers = {"Cache-Control": "no-store"}
    return Response(base64.b64decode(answer.png), headers=headers, media_type="image/png")


def _ask(ctx: Context, job_id: str, name: str, body: PreviewRequest) -> previews.Preview:
    db = ctx.backend.db
    parent = finished_segmentation(db, ctx.tenant, job_id)
    prompts = body.over(objects.prompts_of(db, parent.id, name))
    if not (workers := live_workers(db)):
        raise Unavailable("worker for previews")
    tracker = best_tracker(workers, prompts.tracker, _tracker(db, job_id, name))
    preview = previews.Preview(
        id=uuid4().hex,
        due=now() + previews.PATIENCE,
        tenant=ctx.tenant,
        worker_id=previews.preferred_worker(workers, parent.id, tracker),
        tracker=tracker,
        location=locate_result(db, parent),
        name=name,
        prompts=prompts,
        frame=body.frame,
    )
    previews.ask(db, preview)
    return preview


def _tracker(db: Database, job_id: str, name: str) -> Tracker | None:
    """The one that made the object's masks."""
    record = db.get(ObjectRecord, f"{job_id}/{name}")
    return record.masks.tracker if record and record.masks else None


def _etag(record: ObjectRecord | None) -> str | None:
    return f'"{record.prompts_digest[:32]}"' if record else None


def _view(ctx: Context, record: ObjectRecord) -> TrackedObject:
    job = ctx.backend.db.get(JobRecord, record.job_id) if record.job_id else None
    view = objects.view(ctx.backend.db, record, job and ctx.view(job))
    if view.file:
        view.file = view.file.model_copy(update={"url": ctx.url(view.file.url)})
    return view
