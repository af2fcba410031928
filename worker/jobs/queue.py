"""Who is next: tenants in turn, and each tenant's jobs by priority, then by age.

A queue is an index sorted by tenant first, and a note names the tenant that was served last.
Every queued job is in queue `any`, and short jobs are also in queue `short`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from segcore.params import Params
from segcore.video.metadata import VideoInfo
from worker.jobs.records import JobRecord, Note, read_note
from worker.stores.database import Database, Transaction, id_of

Queue = Literal["any", "short"]

_PRESET_COST = {"fast": 0.5, "balanced": 1.0, "quality": 2.0, "paper": 30.0}
_METHOD_COST = {"regions": 1.0, "layers": 2.0}


def estimated_frames(info: VideoInfo, params: Params) -> float:
    """Roughly how much work a segmentation is, in frames of 854×480 at `balanced`."""
    rate = info.frame_rate
    length = info.duration or (info.frames / rate if info.frames else float("inf"))
    seconds = min(params.end or length, length) - (params.start or 0)
    shrink = min(1.0, (params.max_size or float("inf")) / max(info.width, info.height))
    # Much of the engine works at a fixed size, so cost follows the side rather than the area.
    side = shrink * math.sqrt(info.width * info.height / (854 * 480))
    frames = seconds * min(rate, params.max_fps or rate)
    return frames * side * _PRESET_COST[params.preset] * _METHOD_COST[params.method]


def take_next(txn: Transaction, queue: Queue) -> JobRecord | None:
    """The job whose turn it is. The turn passes on when the transaction commits."""
    index, served = f"queue:{queue}", read_note(txn, f"turn:{queue}")
    for after in (_past(served), ""):
        # More than one, because another worker may take the first between the scan and the read.
        for member in txn.store.scan(index, after, limit=8):
            job = txn.get(JobRecord, id_of(member))
            if job and job.status == "queued":
                txn.put(Note(id=f"turn:{queue}", text=job.tenant))
                return job
    return None


def positions(db: Database, jobs: Sequence[JobRecord]) -> list[int | None]:
    """For each queued job, its place in its lane if nothing else were submitted."""
    turns: dict[str, dict[str, int]] = {}

    def position(job: JobRecord) -> int:
        queue = "short" if job.lane == "short" else "any"
        if queue not in turns:
            turns[queue] = _waiting_in_turn(db, queue)
        ahead = db.store.count(f"queue:{queue}", job.tenant, job.queue_order)
        place, rounds = ahead + 1, ahead + 1
        for tenant, waiting in turns[queue].items():
            if tenant == job.tenant:
                rounds = ahead  # Those who come after us have had one turn fewer.
            else:
                place += min(waiting, rounds)
        return place

    return [position(job) if job.status == "queued" else None for job in jobs]


def _waiting_in_turn(db: Database, queue: str) -> dict[str, int]:
    index, served = f"queue:{queue}", read_note(db, f"turn:{queue}")
    tenants = sorted(_tenants(db, index), key=lambda tenant: tenant <= served)
    return {tenant: db.store.count(index, tenant, _past(tenant)) for tenant in tenants}


def _tenants(db: Database, index: str) -> Iterator[str]:
    tenant = ""
    while members := db.store.scan(index, _past(tenant), limit=1):
        tenant = members[0].partition(" ")[0]
        yield tenant


def _past(tenant: str) -> str:
    """Sorts after a tenant's members and before any other's: "!" follows the space."""
    return f"{tenant}!"
