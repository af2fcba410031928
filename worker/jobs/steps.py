"""A job's graph of steps: one small record each, with the sums in the job's `run`.

Whoever calls these also writes the job. Changes to one graph therefore conflict with each other,
which is what makes it safe for them to scan indexes.
"""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, get_args

from pydantic import BaseModel, Field

from segcore.client.models.jobs import JobProgress
from segcore.pipeline.steps import Step
from segcore.progress import Phase
from worker.jobs.records import JobRecord, Queue, Run, Stage, Timed
from worker.stores.database import Database, Record, Transaction, id_of, now
from worker.stores.job_store import Entry

LEASES = "step-leases"
_BATCH = 500
_LEAST_TIMED = 0.02  # Of the work, before its pace is believed.


class StoredFile(BaseModel):
    bytes: int
    sha256: str


class StepRecord(Record):
    """Its id is the run's and the step's name, joined by a slash."""

    table: ClassVar[str] = "step"
    job_id: str
    step: Step
    stage: Stage | None = None
    """Set for the service's own steps, and None for a workflow's."""
    queue: Queue
    order: int
    status: Literal["waiting", "ready", "running", "done"] = "waiting"
    unmet: list[str] = Field([])
    """Needs that were unfinished at the last look. The next is when the last of them finishes."""
    token: str | None = None
    """Names the attempt that holds the lease, or that wrote the files."""
    revision: int = 0
    """Rises with each renewal. A lease whose revision stands still runs out."""
    interrupted: bool = False
    crashes: int = 0
    losses: int = 0
    """Of its whole worker, which is less often the step's fault than a crash is."""
    frames_done: int = 0
    """The most that any attempt has reported."""
    files: dict[str, StoredFile] = Field({})

    @property
    def run_id(self) -> str:
        return self.id.partition("/")[0]

    def entries(self) -> Iterator[Entry]:
        order = f"{not self.step.urgent:d}{self.order:08}"
        yield f"steps:{self.run_id}", order
        if self.status == "waiting":
            yield f"waiting:{self.run_id}/{self.unmet[-1]}", order
        elif self.status == "ready":
            yield f"ready-steps:{self.run_id}:{self.queue}", order
        elif self.status == "running":
            yield LEASES, str(self.revision)
        elif self.step.output:
            yield f"outputs:{self.run_id}", order


class SpentRun(Timed):
    """Its id is that of a run whose steps the sweeper is to delete."""

    table: ClassVar[str] = "spent-run"


def run_id(job: JobRecord) -> str:
    return f"{job.id}.{job.run.number}"


def find(source: Database | Transaction, job: JobRecord, name: str) -> StepRecord | None:
    return source.get(StepRecord, f"{run_id(job)}/{name}")


def outputs(db: Database, job: JobRecord) -> list[StepRecord]:
    return db.load(StepRecord, db.store.scan(f"outputs:{run_id(job)}"))


def start_afresh(txn: Transaction, job: JobRecord, stage: Stage) -> None:
    discard(txn, job)
    job.run = Run(number=job.run.number + 1)
    _enter(txn, job, stage)


def discard(txn: Transaction, job: JobRecord) -> None:
    """There can be thousands of steps, and a cancellation must not wait for them."""
    if job.run.planned:
        txn.put(SpentRun(id=run_id(job), due=now()))


def delete_spent(db: Database, id: str) -> None:
    def change(txn: Transaction) -> bool:
        members = txn.store.scan(f"steps:{id}", limit=_BATCH)
        for member in members:
            txn.delete(StepRecord, id_of(member))
        if len(members) < _BATCH:
            txn.delete(SpentRun, id)
        return len(members) == _BATCH

    while db.transact(change):
        pass


def take(txn: Transaction, job: JobRecord, queue: Queue) -> StepRecord | None:
    """Mark as running the ready step that goes first. The caller writes it."""
    for member in txn.store.scan(f"ready-steps:{run_id(job)}:{queue}", limit=8):
        record = txn.get(StepRecord, id_of(member))
        if record and record.status == "ready":
            record.status = "running"
            job.run.ready[queue] -= 1
            job.run.running += 1
            return record
    return None


def put_back(txn: Transaction, job: JobRecord, record: StepRecord) -> None:
    job.run.running -= 1
    record.token = None
    _make_ready(txn, job, record)


def advance(job: JobRecord, record: StepRecord, frames_done: int) -> None:
    run, step = job.run, record.step
    if (gained := min(frames_done, step.frames) - record.frames_done) > 0:
        record.frames_done += gained
        run.frames_done[step.phase] = run.frames_done.get(step.phase, 0) + gained
        run.fraction += step.weight * gained / step.frames


def finish(txn: Transaction, job: JobRecord, record: StepRecord, planned: Sequence[Step]) -> None:
    """Add the steps that it has planned, and release those that waited only for it."""
    run, step = job.run, record.step
    advance(job, record, step.frames)
    run.fraction += 0 if step.frames else step.weight
    run.running -= 1
    run.unfinished -= 1
    record.status = "done"
    txn.put(record)

    members = txn.store.scan(f"waiting:{record.id}")
    waiting = Database(txn.store).load(StepRecord, members)
    waiting += [_new(job, step, job.queue) for step in planned]
    needed = {name for other in waiting for name in other.unmet} - {step.name for step in planned}
    known = Database(txn.store).load(StepRecord, [f"{run_id(job)}/{name}" for name in needed])
    done = {step.name, *(other.step.name for other in known if other.status == "done")}
    for other in waiting:
        other.unmet = [name for name in other.unmet if name not in done]
        if other.unmet:
            txn.put(other)
        else:
            _make_ready(txn, job, other)

    if not run.unfinished:
        after_work: Stage = "deliver" if job.destination and run.stage == "begin" else "store"
        _enter(txn, job, "begin" if run.stage == "fetch" else after_work)


def progress(job: JobRecord) -> JobProgress:
    run = job.run
    phases = [phase for phase in get_args(Phase) if run.frames_total.get(phase)]
    behind = (p for p in phases if run.frames_done.get(p, 0) < run.frames_total[p])
    phase = next(behind, phases[-1] if phases else "waiting")
    fraction, eta = min(run.fraction, 0.999), None
    if run.stage == "begin" and run.timed_from and fraction > _LEAST_TIMED:
        eta = (now() - run.timed_from).total_seconds() * (1 - fraction) / fraction
    shown = {"begin": phase, "deliver": "store"}.get(run.stage or "", run.stage)
    return JobProgress(
        phase="waiting" if job.status == "queued" else shown,
        frames_done=run.frames_done.get(phase, 0),
        frames_total=run.frames_total.get(phase),
        fraction=fraction,
        eta_seconds=eta,
    )


def _enter(txn: Transaction, job: JobRecord, stage: Stage) -> None:
    job.run.stage = stage
    queue: Queue = "transfer" if stage in ("fetch", "deliver") else job.queue
    record = _new(job, Step(kind=f"job_{stage}", phase="track"), queue)
    record.stage = stage
    _make_ready(txn, job, record)


def _new(job: JobRecord, step: Step, queue: Queue) -> StepRecord:
    run = job.run
    run.planned += 1
    run.unfinished += 1
    if step.frames:
        run.frames_total[step.phase] = run.frames_total.get(step.phase, 0) + step.frames
    return StepRecord(
        id=f"{run_id(job)}/{step.name}",
        job_id=job.id,
        step=step,
        queue=queue,
        order=run.planned,
        unmet=list(step.needs),
    )


def _make_ready(txn: Transaction, job: JobRecord, record: StepRecord) -> None:
    record.status = "ready"
    job.run.ready[record.queue] = job.run.ready.get(record.queue, 0) + 1
    txn.put(record)
