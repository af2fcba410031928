"""The state machine, the queue and the sweeper, on both pairs of stores."""

import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial
from itertools import chain

import pytest

from segcore.params import Params
from segcore.video.metadata import VideoInfo
from worker import webhooks
from worker.errors import QueueFull, Unavailable
from worker.jobs import deletion, machine, videos
from worker.jobs.queue import positions
from worker.jobs.rebuild import rebuild
from worker.jobs.records import COPY_NAME, Checkpoint, JobRecord, RecordCopy, Tombstone, VideoRecord
from worker.jobs.submit import Order, submit_segmentation
from worker.stores.database import now
from worker.sweeper import Sweeper

FACTS = {"codec": "h264", "container": "mp4", "has_audio": False, "has_alpha": False}


def submit(backend, tenant="a", seconds=5, params=None, **order):
    info = VideoInfo(width=854, height=480, duration=seconds, frames=None, frame_rate=30, **FACTS)
    video = videos.new_video(tenant, "clip", 1, None).model_copy(update={"posted": True})
    with backend.scratch() as folder:
        (folder / "v").write_bytes(b"v")
        with videos.stored(backend, video, folder / "v", info) as ready:
            return submit_segmentation(backend, Order(tenant, **order), ready, params or Params())


def current(backend, job):
    return backend.db.get(JobRecord, job.id)


def write(backend, held, change, **arguments):
    machine.as_holder(backend.db, held, partial(change, **arguments))


def store_result(backend, held):
    video = backend.db.get(VideoRecord, held.video_id)
    copy = RecordCopy(job=machine.as_succeeded(held, []), video=video)
    backend.put_json(held.results_prefix() + COPY_NAME, copy)


def finish(backend):
    held = machine.claim(backend.db, "any")
    store_result(backend, held)
    write(backend, held, machine.succeed, artefacts=[])
    return held


def lose_lease(backend):
    [lease] = backend.db.store.scan("leases")
    machine.expire_lease(backend.db, lease)


def drain(backend, queue="any"):
    return [job.id for job in iter(lambda: machine.claim(backend.db, queue), None)]


def test_tenants_take_turns_and_priority_orders_each_one(backend):
    a1, a2 = submit(backend, "a"), submit(backend, "a")
    urgent = submit(backend, "a", priority=5)
    low, b1 = submit(backend, "b", priority=-1), submit(backend, "b")
    assert drain(backend) == [job.id for job in (urgent, b1, a1, low, a2)]


def test_positions_foretell_the_order_of_claims(backend):
    rng = random.Random(0)
    tenants = ["a", "a-b", "B", "c"]
    for _ in range(16):
        submit(backend, rng.choice(tenants), seconds=3600, priority=rng.randint(-1, 1))
    machine.claim(backend.db, "any")
    machine.claim(backend.db, "any")
    waiting = backend.db.load(JobRecord, backend.db.store.scan("queue:any"))
    places = dict(zip((job.id for job in waiting), positions(backend.db, waiting), strict=True))
    assert [places[id] for id in drain(backend)] == list(range(1, 15))


def test_the_short_lane_holds_only_what_is_cheap(backend):
    submit(backend, seconds=3600)
    submit(backend, seconds=None)
    submit(backend, params=Params(preset="paper"))
    cheap = [submit(backend), submit(backend, seconds=3600, params=Params(start=60, end=65))]
    assert drain(backend, "short") == [job.id for job in cheap]


def test_racing_workers_claim_each_job_once(backend):
    ids = [submit(backend).id for _ in range(12)]
    with ThreadPoolExecutor(4) as pool:
        claimed = [id for mine in pool.map(drain, [backend] * 4) for id in mine]
    assert sorted(claimed) == sorted(ids)


def test_racing_submissions_respect_the_limit_and_leave_no_video(make_backend):
    backend = make_backend(max_queued_jobs=3)
    with ThreadPoolExecutor(8) as pool:
        outcomes = [pool.submit(submit, backend) for _ in range(8)]
    assert sum(isinstance(outcome.exception(), QueueFull) for outcome in outcomes) == 5
    assert len(list(backend.objects.keys("videos/"))) == 3
    assert submit(backend, "b").status == "queued"


def test_racing_retries_make_one_job(backend):
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: submit(backend, idempotency_key="k").id, range(6)))
    assert len(ids) == len(list(backend.objects.keys("videos/"))) == 1


def test_an_attempt_that_lost_its_lease_can_write_nothing(backend):
    job = submit(backend)
    stale = machine.claim(backend.db, "any")
    lose_lease(backend)
    winner = finish(backend)
    before = current(backend, job)
    store_result(backend, stale)
    with pytest.raises(machine.Revoked):
        write(backend, stale, machine.succeed, artefacts=[])
    deletion.purge(backend, machine.abandon(backend.db, stale))
    assert current(backend, job) == before
    assert list(backend.objects.keys("jobs/")) == [winner.results_prefix() + COPY_NAME]


def test_an_attempt_that_never_heard_of_its_success_keeps_its_files(backend):
    submit(backend)
    assert machine.abandon(backend.db, finish(backend)) == []


def test_only_crashes_without_a_new_checkpoint_count(backend):
    job = submit(backend)
    for step in range(5):
        held = machine.claim(backend.db, "any")
        checkpoint = Checkpoint(id=job.id, engine_version="1", files={"state": str(step)})
        write(backend, held, machine.record_checkpoint, checkpoint=checkpoint)
        lose_lease(backend)
    for _ in range(5):
        write(backend, machine.claim(backend.db, "any"), machine.hand_back)
    for status in ("queued", "failed"):
        held = machine.claim(backend.db, "any")
        write(backend, held, machine.record_checkpoint, checkpoint=checkpoint)
        lose_lease(backend)
        assert current(backend, job).status == status
    assert current(backend, job).error.code == "crashed"


@pytest.mark.parametrize("refused", ["scan", "commit"])
def test_an_outage_starts_every_lease_afresh(make_backend, monkeypatch, refused):
    backend = make_backend(lease_seconds=0.05)
    job, sweeper = submit(backend), Sweeper(backend)
    machine.claim(backend.db, "any")
    sweeper.expire_leases()
    time.sleep(0.06)

    def down(*_):
        raise Unavailable("job store")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(backend.db.store, refused, down)
        sweeper.expire_leases()
    for status in ("running", "queued"):
        time.sleep(0.06)
        sweeper.expire_leases()
        assert current(backend, job).status == status


def test_a_tombstone_catches_a_late_writer_and_then_goes(make_backend):
    backend = make_backend(lease_seconds=0.01)
    job = submit(backend)
    held = machine.claim(backend.db, "any")
    video = backend.db.get(VideoRecord, job.video_id)
    deletion.delete_now(backend, lambda txn: deletion.delete_job(txn, txn.get(JobRecord, job.id)))
    backend.put_json(held.results_prefix() + COPY_NAME, RecordCopy(job=held, video=video))
    assert not rebuild(backend)
    old = Tombstone(id=job.prefix, created_at=now() - timedelta(hours=2), due=now())
    backend.db.transact(lambda txn: txn.put(old))
    Sweeper(backend).empty_tombs()
    assert [*backend.objects.keys("jobs/"), *backend.objects.keys("videos/")] == []
    assert backend.db.get(Tombstone, job.prefix)
    deletion.revisit(backend, job.prefix)
    assert backend.db.get(Tombstone, job.prefix) is None


def test_nothing_is_deleted_unless_asked(make_backend):
    backend = make_backend()
    kept = submit(backend)
    expiring = submit(backend, expires_at=now() + timedelta(milliseconds=1))
    finish(backend), finish(backend)
    waiting = submit(backend)
    Sweeper(backend).expire_records()
    assert [bool(current(backend, job)) for job in (kept, expiring, waiting)] == [True, False, True]

    sweeper = Sweeper(make_backend(retention_seconds=0.001))
    sweeper.expire_records()
    sweeper.empty_tombs()
    assert [bool(current(backend, job)) for job in (kept, waiting)] == [False, True]
    assert list(backend.objects.keys("jobs/")) == []
    assert list(backend.objects.keys("videos/")) == [f"videos/{waiting.video_id}/source"]


def test_an_abandoned_upload_goes_after_a_day(backend):
    old, new = (videos.new_video("a", "clip", 10, None) for _ in range(2))
    old.created_at -= timedelta(hours=25)
    for video in (old, new):
        videos.begin_upload(backend, video)
    Sweeper(backend).expire_records()
    assert backend.db.load(VideoRecord, [old.id, new.id]) == [new]


def test_a_stale_store_deletes_no_result_and_a_rebuild_mends_it(backend):
    job = submit(backend)
    held = machine.claim(backend.db, "any")
    store_result(backend, held)  # It succeeded, but the store is a backup from just before.
    lose_lease(backend)
    Sweeper(backend).empty_tombs()
    assert rebuild(backend) == {"job": 1}
    assert (current(backend, job).status, current(backend, job).token) == ("succeeded", held.token)
    assert drain(backend) == []
    assert not rebuild(backend)


def test_a_rebuild_goes_on_past_a_damaged_copy(backend):
    job = submit(backend)
    store_result(backend, machine.claim(backend.db, "any"))
    backend.put_json(f"jobs/0/{COPY_NAME}", job.progress)
    assert rebuild(backend) == {"job": 1}


def test_cancelling_removes_what_a_dead_worker_stored(backend):
    job = submit(backend)
    store_result(backend, machine.claim(backend.db, "any"))
    machine.cancel(backend.db, "a", job.id)
    Sweeper(backend).empty_tombs()
    assert list(backend.objects.keys("jobs/")) == []


def test_an_expired_video_waits_for_its_job_without_being_polled(make_backend):
    backend = make_backend(retention_seconds=1e-6)
    job, sweeper = submit(backend), Sweeper(backend)
    sweeper.expire_records()
    assert backend.db.get(VideoRecord, job.video_id)
    assert backend.db.store.scan("retained:video") == []
    machine.cancel(backend.db, "a", job.id)
    assert backend.db.store.scan("retained:video")
    sweeper.expire_records()
    assert backend.db.get(VideoRecord, job.video_id) is None


def test_a_trickling_receiver_does_not_hold_a_sender(make_backend, monkeypatch):
    monkeypatch.setattr(webhooks, "_TIMEOUT_SECONDS", 0.2)
    backend = make_backend(webhook_allow="127.0.0.1/32")
    with ThreadPoolExecutor(1) as pool, socket.create_server(("127.0.0.1", 0)) as server:
        job = submit(backend, webhook_url=f"http://127.0.0.1:{server.getsockname()[1]}")
        ended = machine.cancel(backend.db, "a", job.id)
        delivery = pool.submit(webhooks.deliver, backend, job.id)
        server.settimeout(0.02)
        with ExitStack() as stack:
            connection, answer = None, chain(b"HTTP/1.1 200 OK\r\nSlow: ", b"." * 1000)
            while not delivery.done():
                with suppress(OSError):
                    connection = connection or stack.enter_context(server.accept()[0])
                    connection.send(bytes([next(answer)]))
                time.sleep(0.02)
    delivery.result()
    after = current(backend, job)
    assert (after.webhook_status, after.webhook_attempts) == ("pending", 1)
    assert after.revision == ended.revision  # Or an event stream would send `end` again.
