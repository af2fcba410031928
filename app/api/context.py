"""What routes are given."""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path as FilePath
from typing import Annotated, TypeVar

from anyio import from_thread, to_thread
from fastapi import Depends, Path, Query, Request

from app.api import reading
from app.api.readers import Gone, Readers
from app.api.turns import Turn
from segcore.client.models.jobs import Job
from segcore.video.metadata import VideoInfo
from worker.backend import Backend
from worker.jobs.queue import positions
from worker.jobs.records import JobRecord, owned
from worker.jobs.showing import for_link, with_prefix

_T = TypeVar("_T")


@dataclass(frozen=True)
class Context:
    """The process's resources, as one request's tenant sees them."""

    tenant: str
    link: str | None
    """If the caller has no key: the id of the one job that its link opens."""
    backend: Backend
    closing: threading.Event
    turn: Turn
    gone: Gone
    """Whether the caller has left. Ask only once the body has been read."""
    _readers: Readers

    def job(self, id: str) -> JobRecord:
        return owned(self.backend.db, JobRecord, self.tenant, id)

    def views(self, jobs: Sequence[JobRecord]) -> list[Job]:
        places = positions(self.backend.db, jobs)
        return [self.shown(job.view(place)) for job, place in zip(jobs, places, strict=True)]

    def view(self, job: JobRecord) -> Job:
        return self.views([job])[0]

    def shown(self, job: Job) -> Job:
        """A job as this caller may see it, and can follow its URLs."""
        job = with_prefix(job, self.backend.settings.path_prefix)
        return job if self.link is None else for_link(job, own=job.id == self.link)

    def url(self, path: str) -> str:
        """The URL that callers use for one of our paths."""
        return self.backend.settings.path_prefix + path

    def waiting(self) -> AbstractAsyncContextManager[None]:
        """Let the tenant's other requests go ahead, for a wait that holds no thread."""
        return self.turn.waiting()

    async def run(self, function: Callable[..., _T], *args: object) -> _T:
        """Make a short blocking call on one of the tenant's few threads."""
        return await to_thread.run_sync(function, *args, limiter=self.turn.share.threads)

    async def ask_reader(self, topic: Hashable, function: Callable[..., _T], *args: object) -> _T:
        """Call a function of `reading` in a helper process, in the tenant's turn."""
        async with self.waiting():
            return await self._readers.call(self.tenant, topic, self.gone, function, *args)

    def read(self, function: Callable[..., _T], *args: object) -> _T:
        """Like `ask_reader`, from a route's thread."""
        call = partial(self._readers.call, self.tenant, function, self.gone, function, *args)
        return from_thread.run(call)

    def probe(self, video: FilePath | str) -> VideoInfo:
        """Check a local file, or a stored one by its key. Call it from a route's thread."""
        return self.read(reading.probe, video)


async def _context(request: Request) -> Context:
    app, own = request.app.state, request.state
    tenant, link = own.caller
    gone = own.body.abandoned
    return Context(tenant, link, app.backend, app.closing, own.turn, gone, app.readers)


Ctx = Annotated[Context, Depends(_context)]
Id = Annotated[str, Path(max_length=200)]
Limit = Annotated[int, Query(ge=1, le=200)]
Cursor = Annotated[
    str | None,
    Query(pattern=r"^[A-Za-z0-9_.~-]{1,200}$", description="The last page's `next_cursor`."),
]
