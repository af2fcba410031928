"""Running totals for metrics. They change in the same transaction as the job that they count."""

from typing import ClassVar

from pydantic import Field

from worker.jobs.records import JobRecord
from worker.stores.database import Database, Record, Transaction

SECONDS_BUCKETS = (1, 5, 15, 60, 300, 1800, 7200, 28800, float("inf"))
FAILURE_CODES = (
    "crashed",
    "damaged",
    "disk_full",
    "internal_error",
    "memory_limit",
    "storage_refused",
    "time_limit",
    "tracker_unavailable",
)
"""Those that an operator would alert on. Their counters exist before the first failure."""


class Totals(Record):
    table: ClassVar[str] = "totals"
    id: str = "all"
    counts: dict[str, float] = Field({})
    """By a measure's name and its labels, joined by spaces."""


def read(source: Database | Transaction) -> Totals:
    return source.get(Totals, "all") or Totals()


def count_crash(txn: Transaction) -> None:
    _add(txn, {"crashes": 1})


def count_job(txn: Transaction, job: JobRecord) -> None:
    amounts: dict[str, float] = {f"ended {job.kind} {job.status}": 1}
    if job.error:
        amounts[f"failures {job.error.code}"] = 1
    if job.status == "succeeded":
        amounts[f"frames {job.kind}"] = job.usage.frames
        amounts[f"seconds {job.kind}"] = job.run_seconds
        amounts |= {f"within {job.kind} {b}": 1 for b in SECONDS_BUCKETS if job.run_seconds <= b}
    _add(txn, amounts)


def _add(txn: Transaction, amounts: dict[str, float]) -> None:
    totals = read(txn)
    for name, amount in amounts.items():
        totals.counts[name] = totals.counts.get(name, 0) + amount
    txn.put(totals)
