"""A job's progress as server-sent events."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Header, Response
from fastapi.sse import EventSourceResponse, format_sse_event

from app.api.context import Context, Ctx, Id
from app.api.problems import documented
from segcore.client.models.jobs import Job, JobEvent
from worker.errors import NotFound, Unavailable
from worker.jobs.records import JobRecord, read_note

router = APIRouter(tags=["jobs"])

_POLL_SECONDS = 0.2
_KEEP_ALIVE_SECONDS = 15
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {"schema": {"description": "Server-sent events."}}}},
    204: {"description": "You have had the last event."},
}


@router.get("/jobs/{job_id}/events", response_class=Response, responses=_ANSWERS | documented(404))
def follow_job(
    ctx: Ctx, job_id: Id, last_event_id: Annotated[int | None, Header()] = None
) -> Response:
    """An event `progress` for each change, then one `end`. The data of each is a `JobEvent`.

    Each event holds the whole job, so a stream that resumes from `Last-Event-ID` goes straight to
    the present state.
    """
    job = ctx.job(job_id)
    if job.ended and last_event_id is not None and last_event_id >= job.revision:
        return Response(status_code=204)  # This stops an EventSource from reconnecting.
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return EventSourceResponse(_events(ctx, job_id, last_event_id), headers=headers)


async def _events(ctx: Context, job_id: str, last_id: int | None) -> AsyncIterator[bytes]:
    shown: Job | None = None
    shown_preview, spoke = "", time.monotonic()

    def look() -> tuple[JobRecord, Job, str]:
        job = ctx.job(job_id)
        view = ctx.view(job)
        return job, view, read_note(ctx.backend.db, f"preview:{job_id}") if view != shown else ""

    yield format_sse_event(comment="open")
    with suppress(NotFound):  # The job was deleted.
        while not ctx.closing.is_set():
            with suppress(Unavailable):  # The stream outlasts an outage.
                job, view, preview = await ctx.run(look)
                if shown is None and job.revision == last_id:
                    shown = view
                if view != shown:
                    fresh = preview not in ("", shown_preview)
                    picture = f"data:image/jpeg;base64,{preview}" if fresh else None
                    data = JobEvent(**dict(view), preview=picture).model_dump_json()
                    name = "end" if job.ended else "progress"
                    yield format_sse_event(data_str=data, event=name, id=str(job.revision))
                    shown, shown_preview, spoke = view, preview, time.monotonic()
                if job.ended:
                    return
            if time.monotonic() - spoke > _KEEP_ALIVE_SECONDS:
                yield format_sse_event(comment="ping")
                spoke = time.monotonic()
            await anyio.sleep(_POLL_SECONDS)
