"""One attempt at a toy step, run on a thread, with messages and storage that misbehave."""

import io
import threading
import time
from contextlib import suppress

import pytest

from segcore.params import Params
from tests.harness.loopback import serving
from tests.harness.processes import wait_for
from tests.worker.support import claim, current, submit
from worker.errors import Unavailable
from worker.jobs import leases, machine
from worker.jobs.rebuild import rebuild
from worker.jobs.records import UPLOAD_TIME
from worker.jobs.submit import Order, Segmentation, submit_segmentation
from worker.jobs.videos import new_video
from worker.run import attempt, task, workspace
from worker.stores.object_store import refused
from worker.sweeper import Sweeper


@pytest.fixture
def run(backend, monkeypatch):
    """Runs `work(space)` as a new job's step. `copies` says how often each message arrives."""
    monkeypatch.setattr(attempt, "_RESEND_SECONDS", 0.1)
    monkeypatch.setattr(workspace, "_RETRY_SECONDS", 0)

    def run(work, copies=(1,), threads_allowed=lambda: 1):
        job, copies, threads = submit(backend), iter(copies), []
        monkeypatch.setattr(task, "work", lambda space, step: work(space) or leases.Outcome())

        def launch(order):
            for _ in range(next(copies, 1)):
                arguments = backend, time.thread_time
                threads.append(threading.Thread(target=task.run, args=arguments, kwargs=order))
                threads[-1].start()

        attempt.Attempt(backend, claim(backend), launch, threads_allowed, threading.Event()).run()
        for thread in threads:
            thread.join()
        return current(backend, job)

    return run


def test_a_lost_message_is_sent_again_and_a_repeated_one_does_nothing(run):
    calls = []
    job = run(calls.append, copies=(0, 4))
    assert (len(calls), job.run.stage, job.attempt) == (1, "store", 1)


def test_a_cancelled_step_is_stopped_at_a_report(run, backend):
    def work(space):
        machine.cancel(backend.db, "a", space.job.id)
        while True:
            space.report(0)
            time.sleep(0.01)

    assert run(work).status == "cancelled"


def test_a_running_step_gets_the_cores_that_fall_idle(run):
    seen = []

    def work(space):
        seen.append(space.threads)
        seen.append(wait_for(lambda: space.threads > 1 and space.threads, 10, 0.01))

    run(work, threads_allowed=lambda: 3 if seen else 1)
    assert seen == [1, 3]


def test_a_refusal_by_the_store_fails_the_job_even_if_a_decoder_swallows_it(run, backend):
    def refuse(key):
        raise refused("GetObject answered AccessDenied")

    def work(space):
        backend.objects.open = refuse
        with suppress(Exception):
            space.source()

    error = run(work).error
    assert error.code == "storage_refused" and "AccessDenied" in error.message


def test_a_fetched_video_is_not_forgotten_if_the_job_store_is_lost(make_backend, tmp_path):
    backend = make_backend(source_allow="127.0.0.1/32")

    def launch(order):
        threading.Thread(target=task.run, args=(backend, time.thread_time), kwargs=order).start()

    with serving(lambda http: http.answer(200, b"video")) as server:
        video = new_video("a", "clip", 0, None, keep=False)
        video.created_at -= UPLOAD_TIME
        submit_segmentation(backend, Order("a"), Segmentation(video, Params(), {}, server.url))
        assert attempt.Attempt(backend, claim(backend), launch, lambda: 1, threading.Event()).run()

    empty = make_backend(data_dir=tmp_path / "empty", redis_url=None)
    empty.objects = backend.objects
    assert rebuild(empty)["video"] == 1
    Sweeper(empty).expire_records(), Sweeper(empty).revisit_tombstones()
    assert list(backend.objects.keys("videos/")) == []


@pytest.mark.slow
@pytest.mark.parametrize("make_backend", ["redis-s3"], indirect=True)
def test_a_read_goes_on_at_its_place_after_an_outage(run, backend):
    class Flaky(io.BytesIO):
        calls = 0

        def read(self, size=-1):
            self.calls += 1
            data = super().read(size)
            if self.calls % 2:
                raise Unavailable("object store")
            return data

    def work(space):
        backend.objects.open = lambda key: Flaky(b"0123456789")
        with space.source() as file:
            file.seek(2)
            read.extend([file.read(3), file.read()])

    read = []
    assert run(work).error is None and read == [b"234", b"56789"]
