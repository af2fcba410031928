"""Looking at, cancelling and deleting jobs."""

import base64
import logging

from fastapi import APIRouter

from app.api.context import Ctx, Cursor, Id, Limit
from app.api.paging import newest_first
from app.api.problems import documented
from segcore.client.models.jobs import Job, JobPage, Kind, Status
from segcore.client.models.service import WebhookSecret
from worker import webhooks
from worker.jobs import deletion, machine
from worker.jobs.records import JobRecord, job_index

logger = logging.getLogger(__name__)
router = APIRouter(tags=["jobs"])


@router.get("/jobs/{job_id}", responses=documented(404))
def get_job(ctx: Ctx, job_id: Id) -> Job:
    """The job's status, progress and files."""
    return ctx.view(ctx.job(job_id))


@router.get("/jobs")
def list_jobs(
    ctx: Ctx,
    status: Status | None = None,
    kind: Kind | None = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> JobPage:
    """Your jobs, newest first."""
    return _page(ctx, job_index(ctx.tenant, kind, status), cursor, limit)


@router.get("/jobs/{job_id}/exports", responses=documented(404))
def list_exports(ctx: Ctx, job_id: Id, cursor: Cursor = None, limit: Limit = 50) -> JobPage:
    """A segmentation's exports, newest first."""
    return _page(ctx, f"jobs-of:{ctx.job(job_id).id}", cursor, limit)


@router.post("/jobs/{job_id}/cancel", responses=documented(404))
def cancel_job(ctx: Ctx, job_id: Id) -> Job:
    """Stop a queued or running job. The exports and objects that it included stop too.

    A job that has already ended is returned as it is.
    """
    job = machine.cancel(ctx.backend.db, ctx.tenant, job_id)
    logger.info("cancel requested", extra={"job_id": job.id, "status": job.status})
    return ctx.view(job)


@router.delete("/jobs/{job_id}", status_code=204, responses=documented(404))
def delete_job(ctx: Ctx, job_id: Id) -> None:
    """Delete a job in any state, with its files, exports, objects and posted video."""
    deletion.delete_owned(ctx.backend, JobRecord, ctx.tenant, job_id)
    logger.info("job deleted", extra={"job_id": job_id})


@router.get("/webhook-secret")
def get_webhook_secret(ctx: Ctx) -> WebhookSecret:
    """The secret with which your webhooks are signed."""
    key = webhooks.signing_key(ctx.backend, ctx.tenant)
    return WebhookSecret(secret=f"whsec_{base64.b64encode(key).decode()}")


def _page(ctx: Ctx, index: str, cursor: str | None, limit: int) -> JobPage:
    jobs, following = newest_first(ctx.backend.db, JobRecord, index, cursor, limit)
    return JobPage(items=ctx.views(jobs), next_cursor=following)
