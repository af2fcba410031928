"""A worker's entry among the live ones."""

from datetime import timedelta
from uuid import uuid4

from segcore.objects.trackers import available_trackers
from segcore.version import __version__
from worker.backend import Backend
from worker.jobs.records import Presence
from worker.jobs.workers import live_workers
from worker.stores.database import now


class Registration:
    def __init__(self, backend: Backend, slots: int) -> None:
        self.id = uuid4().hex
        self.has_sam2 = "sam2" in available_trackers()
        self.other_versions: set[str | None] | None = None
        """Of the live workers. None until the first look at them."""
        self._backend = backend
        self._entry = Presence(
            id=self.id,
            slots=slots,
            warm=False,
            trackers=available_trackers(),
            engine_version=__version__,
            due=now(),
        )

    def renew(self, warm: bool, previews: bool) -> None:
        db, term = self._backend.db, timedelta(seconds=self._backend.settings.lease_seconds)
        versions = {worker.engine_version for worker in live_workers(db)}
        self.other_versions = versions - {__version__, None}
        entry = self._entry.model_copy(update={"warm": warm, "previews": previews})
        if entry != self._entry or entry.due - now() < term / 2:
            entry.due = now() + term
            db.transact(lambda txn: txn.put(entry))
            self._entry = entry

    def leave(self) -> None:
        self._backend.db.transact(lambda txn: txn.delete(Presence, self.id))
