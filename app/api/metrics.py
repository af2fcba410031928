"""Prometheus metrics, read from the job store at each scrape."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from segcore.client.models.jobs import Kind, Lane
from worker.jobs import totals
from worker.jobs.steps import LEASES
from worker.jobs.workers import live_workers
from worker.stores.database import Database

_ENDED = ("succeeded", "failed", "cancelled")


class ServiceCollector(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db

    def collect(self) -> Iterator[Metric]:
        yield from self._present()
        yield from _history(totals.read(self._db).counts)

    def _present(self) -> Iterator[Metric]:
        count = self._db.store.count
        depth = GaugeMetricFamily("segcore_queue_depth", "Queued jobs.", labels=["lane"])
        for lane in get_args(Lane):
            depth.add_metric([lane], count(f"queue:{lane}"))
        yield depth
        slots = sum(worker.slots for worker in live_workers(self._db))
        yield GaugeMetricFamily("segcore_worker_slots", "Slots of live workers.", slots)
        running = sum(count(f"running:{lane}") for lane in get_args(Lane))
        yield GaugeMetricFamily("segcore_jobs_running", "Jobs that are running.", running)
        yield GaugeMetricFamily("segcore_steps_running", "Steps that are running.", count(LEASES))
        waiting = count("due:webhook")
        yield GaugeMetricFamily("segcore_webhooks_pending", "Webhooks not yet delivered.", waiting)


def _history(counts: dict[str, float]) -> Iterator[Metric]:
    # A counter that first appears at 1 shows no increase, so an alert would miss that failure.
    outcomes = (f"ended {kind} {status}" for kind in get_args(Kind) for status in _ENDED)
    failures = (f"failures {code}" for code in totals.FAILURE_CODES)
    frames = (f"frames {kind}" for kind in get_args(Kind))
    counts = dict.fromkeys([*outcomes, *failures, *frames], 0.0) | counts
    counters = {
        "ended": ("segcore_jobs", "Jobs that have ended.", ["kind", "status"]),
        "failures": ("segcore_job_failures", "Failed jobs.", ["code"]),
        "frames": ("segcore_frames", "Frames of succeeded jobs.", ["kind"]),
    }
    for measure, (name, text, labels) in counters.items():
        counter = CounterMetricFamily(name, text, labels=labels)
        for key, value in sorted(counts.items()):
            if key.startswith(f"{measure} "):
                counter.add_metric(key.split()[1:], value)
        yield counter
    crashes = counts.get("crashes", 0)
    yield CounterMetricFamily("segcore_attempt_crashes", "Attempts that died or hung.", crashes)

    times = HistogramMetricFamily(
        "segcore_job_duration_seconds", "Computing time of succeeded jobs.", labels=["kind"]
    )
    speed = GaugeMetricFamily(
        "segcore_frames_per_second", "Mean speed of all succeeded jobs.", labels=["kind"]
    )
    for kind in get_args(Kind):
        seconds = counts.get(f"seconds {kind}", 0)
        buckets = [
            (floatToGoString(bound), counts.get(f"within {kind} {bound}", 0))  # type: ignore[no-untyped-call]
            for bound in totals.SECONDS_BUCKETS
        ]
        times.add_metric([kind], buckets, seconds)
        speed.add_metric([kind], counts.get(f"frames {kind}", 0) / seconds if seconds else 0)
    yield times
    yield speed
