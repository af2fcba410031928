"""Whose step is next: tenants in turn, a tenant's two lanes in turn, then by priority and age.

A job that has a ready step is listed in an index that sorts in just that way. Notes name the
tenant that was served last, and the lane in which each tenant was.
"""

import heapq
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from segcore.client.models.jobs import Lane
from segcore.params import Params
from segcore.video.metadata import VideoInfo
from worker.jobs.records import JobRecord, Note, Queue, read_note
from worker.stores.database import Database, Transaction, id_of
from worker.stores.job_store import JobStore

_SECONDS_PER_SHORT_FRAME = 0.1
_LEAST_JUDGED_SECONDS = 5


@dataclass(frozen=True)
class Claimant:
    """What a worker's slot can take."""

    queues: tuple[Queue, ...]
    other_versions: Collection[str | None] = ()
    """Of live workers. A job that one of these has begun is left to it."""
    skipped_tenants: Collection[str] = ()

    @property
    def turn(self) -> str:
        return "turn:transfer" if self.queues == ("transfer",) else "turn:step"


def first_lane(info: VideoInfo | None, params: Params, short_frames: float) -> Lane:
    """A video of unknown length starts as short, so that its length is soon known."""
    seconds = info and (info.duration or (info.frames or 0) / info.frame_rate)
    if not (info and seconds):
        return "short"
    seconds = min(params.end or seconds, seconds) - (params.start or 0)
    frames = seconds * min(info.frame_rate, params.max_fps or info.frame_rate)
    return "short" if frames <= short_frames else "long"


def review_lane(job: JobRecord, short_frames: float) -> None:
    """Move a job to the long lane once its plan, or its pace, shows that it belongs there."""
    run = job.run
    allowed = max(short_frames * _SECONDS_PER_SHORT_FRAME * run.fraction, _LEAST_JUDGED_SECONDS)
    slow = run.fraction > 0 and job.run_seconds > allowed
    if slow or max(run.frames_total.values(), default=0) > short_frames:
        job.lane = "long"


def candidates(
    txn: Transaction, claimant: Claimant, after: JobRecord | None
) -> Iterator[JobRecord]:
    """The jobs that may have a step for a slot, in turn.

    With `after`, only those that may go on with its turn. A turn belongs to a tenant's lane and
    not to one job, so it never holds up a job of higher priority.
    """
    store = txn.store
    indexes = [f"ready:{queue}" for queue in claimant.queues]
    if not (indexes := [index for index in indexes if store.scan(index, limit=1)]):
        return
    for member in (
        _lanes(store, indexes, after.tenant, after.lane)[0]
        if after
        else _in_turn(txn, claimant, indexes)
    ):
        job = txn.get(JobRecord, id_of(member))
        if job and not job.ended and job.run.engine_version not in claimant.other_versions:
            yield job


def pass_turn(txn: Transaction, claimant: Claimant, job: JobRecord) -> None:
    txn.put(Note(id=claimant.turn, text=job.tenant))
    txn.put(Note(id=f"{claimant.turn}:{job.tenant}", text=job.lane))


def _in_turn(txn: Transaction, claimant: Claimant, indexes: list[str]) -> Iterator[str]:
    store, served = txn.store, read_note(txn, claimant.turn)
    for after, before in ((_past(served), "~"), ("", _past(served))):
        for tenant in heapq.merge(*(_tenants(store, index, after, before) for index in indexes)):
            if tenant not in claimant.skipped_tenants:
                last = read_note(txn, f"{claimant.turn}:{tenant}")
                due: Lane = "long" if last == "short" else "short"
                yield from chain(*_lanes(store, indexes, tenant, due))


def _lanes(
    store: JobStore, indexes: list[str], tenant: str, due: Lane
) -> tuple[list[str], list[str]]:
    """The first ready jobs in a tenant's two lanes, with the lane that goes first in front.

    That is the one whose turn is `due`, but a long job gives way to a short one of higher priority.
    """

    def first_jobs(lane: Lane) -> list[str]:
        place = f"{tenant} {lane}"
        # Several, because another worker may take the first between the scan and the read.
        return [*heapq.merge(*(store.scan(i, place, _past(place), limit=16) for i in indexes))]

    short, long = first_jobs("short"), first_jobs("long")
    outranked = short and long and _rank(short[0]) < _rank(long[0])
    return (short, long) if due == "short" or outranked else (long, short)


def _rank(member: str) -> str:
    """Of a job in a `ready` index. The higher its priority, the earlier this sorts."""
    return member.split()[2]


def positions(db: Database, jobs: Sequence[JobRecord]) -> list[int | None]:
    """For each queued job, its place in its lane if nothing else were submitted.

    The jobs that are running there count as ahead of it.
    """
    lanes: dict[Lane, tuple[int, dict[str, int]]] = {}

    def position(job: JobRecord) -> int:
        if job.lane not in lanes:
            lanes[job.lane] = db.store.count(f"running:{job.lane}"), _waiting_in_turn(db, job.lane)
        running, waiting = lanes[job.lane]
        ahead = db.store.count(f"queue:{job.lane}", job.tenant, job.queue_order)
        place, rounds = running + ahead + 1, ahead + 1
        for tenant, count in waiting.items():
            if tenant == job.tenant:
                rounds = ahead  # Those who come after us have had one turn fewer.
            else:
                place += min(count, rounds)
        return place

    return [position(job) if job.status == "queued" else None for job in jobs]


def _waiting_in_turn(db: Database, lane: Lane) -> dict[str, int]:
    index, served = f"queue:{lane}", read_note(db, "turn:step")
    tenants = sorted(_tenants(db.store, index, "", "~"), key=lambda tenant: tenant <= served)
    return {tenant: db.store.count(index, tenant, _past(tenant)) for tenant in tenants}


def _tenants(store: JobStore, index: str, after: str, before: str) -> Iterator[str]:
    while members := store.scan(index, after, before, limit=1):
        tenant = members[0].partition(" ")[0]
        yield tenant
        after = _past(tenant)


def _past(words: str) -> str:
    """Sorts after the members that start with these words, and before any others."""
    return f"{words}!"
