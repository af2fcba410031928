"""What routes are given."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from celery import Celery
from fastapi import Depends, Path, Query, Request

from app.api.readers import Readers
from segcore.client.models import Job
from worker.backend import Backend
from worker.jobs.queue import positions
from worker.jobs.records import JobRecord, owned


class Caller(NamedTuple):
    tenant: str
    by_link: bool = False
    """It holds a link to one job, and no key."""


@dataclass(frozen=True)
class Context:
    """The process's resources, as one request's tenant sees them."""

    tenant: str
    by_link: bool
    backend: Backend
    readers: Readers
    celery: Celery
    closing: threading.Event

    def job(self, id: str) -> JobRecord:
        return owned(self.backend.db, JobRecord, self.tenant, id)

    def views(self, jobs: Sequence[JobRecord]) -> list[Job]:
        places = positions(self.backend.db, jobs)
        views = [job.view(place) for job, place in zip(jobs, places, strict=True)]
        if self.by_link:  # Links go to end users, and a receiver's URL can hold its password.
            for view in views:
                view.webhook_url = None
        return views

    def view(self, job: JobRecord) -> Job:
        return self.views([job])[0]


async def _context(request: Request) -> Context:
    state = request.app.state
    tenant, by_link = request.state.caller
    return Context(tenant, by_link, state.backend, state.readers, state.celery, state.closing)


Ctx = Annotated[Context, Depends(_context)]
Id = Annotated[str, Path(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=200)]
Cursor = Annotated[
    str | None,
    Query(pattern=r"^[A-Za-z0-9_.~-]{1,200}$", description="The last page's `next_cursor`."),
]
