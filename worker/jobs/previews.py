"""Previews of an object's mask, which the API asks of the workers through the job store."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from typing import ClassVar, NamedTuple

from segcore.client.models.base import JobError
from segcore.errors import SegcoreError
from segcore.objects.prompts import Prompts, Tracker
from worker.errors import QueueFull
from worker.jobs.records import Presence, Timed
from worker.jobs.results import ResultLocation
from worker.stores.database import Database, Transaction, stamp
from worker.stores.job_store import Entry

PATIENCE = timedelta(seconds=60)
INDEX = "previews"
_MOST_WAITING = 8
_MOST_CLICKS, _MOST_OUTLINES = 250, 8
"""On the frame. They bound a preview to about two seconds, which is what others wait for it."""


class Preview(Timed):
    """A request that no worker has taken yet."""

    table: ClassVar[str] = "preview"
    tenant: str
    worker_id: str
    tracker: Tracker
    location: ResultLocation
    name: str
    prompts: Prompts
    frame: int

    def entries(self) -> Iterator[Entry]:
        yield from super().entries()
        yield INDEX, f"{self.tenant} {stamp(self.due)} {self.worker_id} {self.tracker}"


class Waiting(NamedTuple):
    """What the index says of a request."""

    tenant: str
    due: str
    worker_id: str
    tracker: str
    id: str


class PreviewAnswer(Timed):
    """It has its request's id."""

    table: ClassVar[str] = "preview-answer"
    png: str = ""
    """In base64."""
    error: JobError | None = None


def preferred_worker(workers: list[Presence], job_id: str, tracker: Tracker) -> str:
    """Always the same for one job, since it keeps what it has worked out about the frame."""
    able = [worker.id for worker in workers if worker.previews and tracker in worker.trackers]
    return max(able, key=lambda id: hashlib.sha256(f"{id}{job_id}".encode()).digest(), default="-")


def ask(db: Database, preview: Preview) -> None:
    said = preview.prompts.by_frame().get(preview.frame)
    if said and (len(said.clicks) > _MOST_CLICKS or len(said.boxes + said.masks) > _MOST_OUTLINES):
        most = f"{_MOST_CLICKS} clicks, and {_MOST_OUTLINES} boxes and masks"
        raise SegcoreError("too_many_prompts", f"The frame of a preview can have {most}.")
    if db.store.count(INDEX, preview.tenant, f"{preview.tenant}!") >= _MOST_WAITING:
        raise QueueFull("too_many_previews", f"You already have {_MOST_WAITING} previews waiting.")
    db.transact(lambda txn: txn.put(preview))


def waiting(db: Database) -> list[Waiting]:
    return [Waiting(*member.split()) for member in db.store.scan(INDEX)]


def take(db: Database, id: str) -> Preview | None:
    def change(txn: Transaction) -> Preview | None:
        if preview := txn.get(Preview, id):
            txn.delete(Preview, id)
        return preview

    return db.transact(change)


def forget(db: Database, id: str) -> None:
    def change(txn: Transaction) -> None:
        txn.delete(Preview, id)
        txn.delete(PreviewAnswer, id)

    db.transact(change)
