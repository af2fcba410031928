"""Work for a tracker that only some workers have."""

import time
from datetime import timedelta

import pytest

from segcore.errors import SegcoreError
from segcore.results.exports.spec import parse_spec
from tests.worker.support import claim, current, drain, finish, step, submit, succeed
from worker.jobs.queue import Claimant
from worker.jobs.records import Presence
from worker.jobs.submit import Export, Order, submit_export
from worker.jobs.workers import queue_for
from worker.stores.database import now
from worker.sweeper import Sweeper

PLAIN, LEARNED = Claimant(("engine", "auto")), Claimant(("engine", "auto", "sam2"))


def only_worker(backend, *trackers):
    due = now() + timedelta(minutes=1)
    worker = Presence(id="w", slots=1, warm=True, trackers=trackers, due=due)
    backend.db.transact(lambda txn: txn.put(worker))


def queued(backend, queue):
    parent = submit(backend)
    succeed(backend)
    export = Export(parse_spec({"kind": "labels"}), queue)
    return submit_export(backend, Order("a"), parent.id, export)


def test_the_queue_follows_the_choice_and_the_live_workers(backend):
    def queues(*choices):
        return [queue_for(backend.db, *choice.split()) for choice in choices]

    assert queues("graph", "auto", "sam2") == ["engine", "auto", "sam2"]
    only_worker(backend, "graph", "sam2")
    assert queues("auto graph", "auto", "sam2") == ["engine", "sam2", "sam2"]
    only_worker(backend, "graph")
    assert queues("auto sam2") == ["auto"]
    with pytest.raises(SegcoreError, match="sam2"):
        queues("sam2")


def test_a_job_that_may_have_chosen_sam2_stays_with_the_workers_that_have_it(backend):
    queued(backend, "auto")
    finish(backend, claim(backend, PLAIN), step("plan"))
    finish(backend, claim(backend, LEARNED), step("follow"))
    assert (len(drain(backend, PLAIN)), len(drain(backend, LEARNED))) == (0, 1)


def test_a_job_fails_once_no_worker_has_had_its_tracker_for_a_long_time(make_backend):
    backend = make_backend(stall_seconds=0.01)
    job, sweeper = queued(backend, "sam2"), Sweeper(backend)

    def status_after_a_sweep():
        time.sleep(0.02)
        sweeper.fail_stranded_jobs()
        return current(backend, job).status

    assert [status_after_a_sweep(), status_after_a_sweep()] == ["queued"] * 2  # No worker at all.
    for trackers in (["graph"], ["graph", "sam2"], ["graph"]):
        only_worker(backend, *trackers)
        assert status_after_a_sweep() == "queued"
    assert status_after_a_sweep() == "failed"
    error = current(backend, job).error
    assert (error.code, error.retryable) == ("tracker_unavailable", True)
