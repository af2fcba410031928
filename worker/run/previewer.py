"""A worker's processes for previews. They take no steps, so a click never waits for one."""

import base64
import logging
import threading
import time
from functools import cache, partial

from segcore.client.models.base import JobError
from segcore.errors import SegcoreError
from worker.backend import Backend
from worker.errors import Unavailable
from worker.jobs import previews
from worker.jobs.leases import INTERNAL_ERROR
from worker.periodic import repeat, wake_on_change
from worker.run import reading
from worker.run.child import Child, Crashed
from worker.run.registration import Registration
from worker.stores.database import now

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_PREFERENCE_SECONDS = 1.5
"""A request that its preferred worker has left this long is anyone's."""
_CALL_SECONDS = 30


class Previewers:
    def __init__(
        self, backend: Backend, registration: Registration, stopping: threading.Event
    ) -> None:
        self._backend, self._registration, self._stopping = backend, registration, stopping
        self._children: list[Child | None] = [None] * backend.settings.previewers
        self._seen: dict[str, float] = {}
        self._served = ""
        self.start = cache(self._start)

    @property
    def any_warm(self) -> bool:
        return any(child and child.alive for child in self._children)

    @property
    def all_warm(self) -> bool:
        return all(self._children)

    def _start(self) -> None:
        asked = threading.Event()
        if self._children:
            wake_on_change(self._backend.db.store, [previews.INDEX], self._stopping, asked)
        for number in range(len(self._children)):
            repeat(partial(self._serve, number), _POLL_SECONDS, self._stopping, sooner=asked)

    def _serve(self, number: int) -> None:
        db, child = self._backend.db, self._children[number]
        if not (child and child.alive):
            child = self._children[number] = self._new_child()
        while child.alive and (id := self._next()):
            if preview := previews.take(db, id):
                self._answer(child, preview)

    def _new_child(self) -> Child:
        child = Child()
        try:
            child.call(reading.warm_previews, self._backend.settings)
        except Exception:
            child.kill()
            self._stopping.wait(5)
            raise
        return child

    def _next(self) -> str | None:
        """The oldest request of the tenant whose turn it is."""
        waiting, clock = previews.waiting(self._backend.db), time.monotonic()
        self._seen = seen = {request.id: self._seen.get(request.id, clock) for request in waiting}
        for request in sorted(waiting, key=lambda request: request.tenant <= self._served):
            ours = request.worker_id in (self._registration.id, "-")
            able = request.tracker != "sam2" or self._registration.has_sam2
            if able and (ours or clock - seen[request.id] > _PREFERENCE_SECONDS):
                self._served = request.tenant
                return request.id
        return None

    def _answer(self, child: Child, preview: previews.Preview) -> None:
        deadline = time.monotonic() + _CALL_SECONDS
        answer = previews.PreviewAnswer(id=preview.id, due=now() + previews.PATIENCE)

        def watch() -> None:
            if child.memory() > self._backend.settings.max_job_memory_bytes:
                raise Crashed("it needed too much memory")
            if time.monotonic() > deadline:
                raise Crashed(f"it took more than {_CALL_SECONDS} seconds")

        try:
            order = preview.location, preview.name, preview.prompts, preview.frame
            answer.png = base64.b64encode(child.call(reading.preview, *order, watch=watch)).decode()
        except SegcoreError as error:
            answer.error = JobError(code=error.code, message=error.message, retryable=False)
        except (Unavailable, Crashed, MemoryError) as error:
            logger.warning("a preview failed", extra={"cause": repr(error)})
            answer.error = JobError(code="unavailable", message=str(error), retryable=True)
        except Exception:
            logger.exception("a preview failed")
            answer.error = INTERNAL_ERROR
        self._backend.db.transact(lambda txn: txn.put(answer))
