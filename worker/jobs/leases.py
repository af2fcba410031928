"""Every change of a step's status.

    waiting ──▶ ready ──claim──▶ running ──finish──▶ done
                  ▲──hand back, crash──┘

A claim gives the attempt a token, and every later write of that attempt checks it.
"""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, Field

from segcore.client.models.base import JobError
from segcore.pipeline.steps import Step
from segcore.version import __version__
from segcore.video.metadata import VideoInfo
from worker.jobs import machine, queue, steps, totals
from worker.jobs.records import JobRecord, Tombstone, VideoRecord, owned
from worker.jobs.steps import StepRecord, StoredFile
from worker.jobs.tombstones import bury
from worker.stores.database import Database, Transaction, id_of, now

logger = logging.getLogger(__name__)

MAX_CRASHES = 3
MAX_LOSSES = 6
INTERNAL_ERROR = JobError(
    code="internal_error",
    message="The job met a fault in the service. The worker's log has the details.",
    retryable=False,
)

_T = TypeVar("_T")
Write = Callable[[Transaction, JobRecord, StepRecord], _T]


class Revoked(Exception):
    """The attempt no longer holds its step: the job is over, or another attempt has the step."""


@dataclass(frozen=True)
class Claim:
    """One attempt at a step, with the records as they were when it began."""

    job: JobRecord
    step: StepRecord
    token: str


class Outcome(BaseModel):
    """What a step that ran to its end has made."""

    planned: list[Step] = Field([])
    files: dict[str, StoredFile] = Field({})
    warnings: list[str] = Field([])
    fetched_bytes: int | None = None
    video_info: VideoInfo | None = None
    """Of a fetched video, once it has been checked."""
    stored: machine.Stored | None = None


def claim(db: Database, claimant: queue.Claimant, after: JobRecord | None = None) -> Claim | None:
    """Begin an attempt at the step whose turn it is, or go on with the turn that `after` had."""

    def change(txn: Transaction) -> Claim | None:
        for job in queue.candidates(txn, claimant, after):
            if job.run.engine_version not in (None, __version__):
                machine.start(txn, job)
                job.attempt += 1
                return None
            for name in claimant.queues:
                if job.run.ready.get(name) and (step := steps.take(txn, job, name)):
                    if not after:
                        queue.pass_turn(txn, claimant, job)
                    if job.queue == "auto" and "sam2" in claimant.queues:
                        job.queue = "sam2"
                    return _begin(txn, job, step)
        return None

    return db.transact(change)


def _begin(txn: Transaction, job: JobRecord, step: StepRecord) -> Claim:
    token = secrets.token_hex(8)
    first = job.status == "queued"
    job.attempt += first or step.interrupted
    job.status, job.started_at = "running", job.started_at or now()
    job.run.engine_version = __version__
    if step.stage == "begin":
        job.run.timed_from = now()
    if step.stage == "store":
        job.spent_tokens += (token,)
    step.token, step.interrupted = token, False
    renew(txn, job, step)
    if first:
        machine.tell_parent(txn, job)
    return Claim(job, step, token)


def as_holder(db: Database, held: Claim, write: Write[_T]) -> _T:
    """Run a transaction on the current records, if the attempt still holds its step."""

    def change(txn: Transaction) -> _T:
        job, step = txn.get(JobRecord, held.job.id), txn.get(StepRecord, held.step.id)
        if not (job and step and _is_live(job, step) and step.token == held.token):
            raise Revoked
        return write(txn, job, step)

    return db.transact(change)


def _is_live(job: JobRecord, step: StepRecord) -> bool:
    return not job.ended and step.run_id == steps.run_id(job) and step.status == "running"


def renew(txn: Transaction, job: JobRecord, step: StepRecord) -> None:
    step.revision += 1
    txn.put(step)
    machine.save(txn, job)


def finish(txn: Transaction, job: JobRecord, step: StepRecord, outcome: Outcome) -> None:
    job.warnings += [warning for warning in outcome.warnings if warning not in job.warnings]
    if outcome.stored:
        if txn.get(Tombstone, job.results_prefix(step.token)):
            raise Revoked
        return machine.succeed(txn, job, outcome.stored)
    if outcome.fetched_bytes or outcome.video_info:
        video = owned(txn, VideoRecord, job.tenant, job.video_id)
        if outcome.fetched_bytes:
            video.bytes, video.file = outcome.fetched_bytes, f"{step.token}/source"
        else:
            video.status, video.info, video.held = "ready", outcome.video_info, False
        txn.put(video)
    step.files = outcome.files
    steps.finish(txn, job, step, outcome.planned)
    if job.run.running or any(job.run.ready.values()):
        machine.save(txn, job)
    else:
        logger.error("steps wait for others that never run", extra={"job_id": job.id})
        machine.fail(txn, job, INTERNAL_ERROR)


def fail(txn: Transaction, job: JobRecord, step: StepRecord, error: JobError) -> None:
    machine.fail(txn, job, error)


def hand_back(txn: Transaction, job: JobRecord, step: StepRecord, began: bool = True) -> None:
    step.interrupted = began
    steps.put_back(txn, job, step)
    machine.save(txn, job)


def redo(txn: Transaction, job: JobRecord, step: StepRecord) -> None:
    """An earlier step's file is gone, as when the job store comes from an old backup."""
    if job.run.number < MAX_CRASHES:
        job.attempt += 1
        machine.start(txn, job)
    else:
        message = "The job's files keep vanishing from storage."
        machine.fail(txn, job, JobError(code="file_missing", message=message, retryable=True))


def crash(
    txn: Transaction, job: JobRecord, step: StepRecord, cause: str, lost: bool = False
) -> None:
    """Run the step again, unless it keeps dying."""
    step.losses += lost
    step.crashes += not lost
    totals.count_crash(txn)
    if step.crashes < MAX_CRASHES and step.losses < MAX_LOSSES:
        hand_back(txn, job, step)
    else:
        times = step.crashes + step.losses
        message = f"A step of the job crashed {times} times in a row. The last time, {cause}."
        machine.fail(txn, job, JobError(code="crashed", message=message, retryable=False))


def expire(db: Database, member: str) -> None:
    """Take a step from its silent worker, unless it has been renewed since `member` was seen."""

    def change(txn: Transaction) -> StepRecord | None:
        step = txn.get(StepRecord, id_of(member))
        job = step and txn.get(JobRecord, step.job_id)
        if not (job and step and _is_live(job, step) and member == f"{step.revision} {step.id}"):
            return None
        crash(txn, job, step, "its worker stopped answering", lost=True)
        return step

    if step := db.transact(change):
        logger.warning("lease ran out", extra={"job_id": step.job_id, "step": step.step.name})


def abandon(db: Database, held: Claim) -> list[str]:
    """Mark for deletion what an attempt that did not finish has stored. Returns prefixes.

    It may have finished after all, with only the store's answer lost.
    """

    def change(txn: Transaction) -> list[str]:
        job, prefixes = txn.get(JobRecord, held.job.id), []
        if job is None or job.ended:
            prefixes.append(held.job.work_prefix)
        if held.step.stage == "store" and not (job and job.token == held.token):
            prefixes += [held.job.results_prefix(held.token), held.job.objects_prefix(held.token)]
        if held.step.stage == "fetch":
            video = txn.get(VideoRecord, held.job.video_id)
            if not (video and video.file.startswith(held.token)):
                prefixes.append(f"videos/{held.job.video_id}/{held.token}/")
        return [bury(txn, prefix) for prefix in prefixes]

    return db.transact(change)
