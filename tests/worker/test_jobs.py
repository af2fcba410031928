"""Submitting, ending, deleting and rebuilding jobs, on both pairs of stores."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import timedelta
from itertools import chain

import pytest

from segcore.client.models.base import JobError
from segcore.client.models.jobs import Artefact
from segcore.client.models.objects import DraftPrompts
from segcore.params import Params
from segcore.results.exports.spec import parse_spec
from tests.worker.support import (
    claim,
    current,
    drain,
    finish,
    last_step,
    lose_lease,
    step,
    store_result,
    submit,
    succeed,
    write,
)
from worker import webhooks
from worker.errors import Conflict, NotFound, QueueFull
from worker.jobs import deletion, leases, machine, objects, tombstones, videos
from worker.jobs.rebuild import rebuild
from worker.jobs.records import (
    COPY_NAME,
    JobRecord,
    Masks,
    ObjectCopy,
    RecordCopy,
    Tombstone,
    VideoRecord,
)
from worker.jobs.submit import (
    Export,
    Marking,
    Order,
    Segmentation,
    save_objects,
    submit_export,
    submit_segmentation,
)
from worker.stores.database import now
from worker.stores.object_store import StorageRefused, refused
from worker.sweeper import Sweeper

MATTE = Export(parse_spec({"kind": "matte", "objects": ["cat"]}))
LABELS = Export(parse_spec({"kind": "labels"}))


def clicked(*xs, queue="engine"):
    return {"cat": Marking(DraftPrompts(clicks=[{"x": x, "y": 0} for x in xs]), queue)}


def mark(backend, job, markings):
    [record] = backend.db.transact(lambda txn: save_objects(backend, txn, "a", job.id, markings))
    return record


def track(backend):
    held = last_step(backend)
    file = Artefact(name="cat.zip", url="", bytes=1, sha256="", media_type="")
    key = f"{held.job.objects_prefix(held.token)}cat/object.zip"
    masks = Masks(key=key, file=file, tracker="graph", frames=[(0, 1)])
    copy = ObjectCopy(name="cat", masks=masks, prompts="{}", created_at=now(), tracked_at=now())
    backend.put_json(masks.prefix + COPY_NAME, copy)
    return succeed(backend, held, objects=[copy])


def state(backend, job):
    record = objects.find(backend.db, job, "cat")
    tracking = backend.db.get(JobRecord, record.job_id or "")
    view = objects.view(backend.db, record, tracking and tracking.view())
    return view.state, view.revision


def sources(backend):
    return [key for key in backend.objects.keys("videos/") if key.endswith("/source")]


def test_racing_submissions_respect_the_limit_and_leave_no_video(make_backend):
    backend = make_backend(max_queued_jobs=3)
    with ThreadPoolExecutor(8) as pool:
        outcomes = [pool.submit(submit, backend) for _ in range(8)]
    assert sum(isinstance(outcome.exception(), QueueFull) for outcome in outcomes) == 5
    assert len(sources(backend)) == 3
    assert submit(backend, "b").status == "queued"


def test_racing_retries_make_one_job(backend):
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: submit(backend, idempotency_key="k").id, range(6)))
    assert len(ids) == len(sources(backend)) == 1


def test_of_two_attempts_at_storing_only_the_winner_keeps_its_files(backend):
    job = submit(backend)
    stale = last_step(backend)
    lose_lease(backend)
    winner = succeed(backend, claim(backend))
    before = current(backend, job)
    with pytest.raises(leases.Revoked):
        succeed(backend, stale)
    for held in (stale, winner):  # The winner may never have heard of its success.
        tombstones.purge(backend, leases.abandon(backend.db, held))
    assert current(backend, job) == before
    assert list(backend.objects.keys("jobs/")) == [before.results_prefix() + COPY_NAME]


def test_included_jobs_run_in_order_and_share_one_webhook(backend):
    included = {"objects": clicked(1), "exports": [MATTE, LABELS]}
    job = submit(backend, included=included, webhook_url="http://receiver.test")
    cat, matte, labels = (each.id for each in job.included)
    succeed(backend)
    assert track(backend).job.id == cat
    assert succeed(backend).job.id == matte
    assert current(backend, job).webhook_status is None
    error = JobError(code="frame_out_of_range", message="", retryable=False)
    write(backend, claim(backend), leases.fail, error=error)
    job = current(backend, job)
    assert [each.status for each in (job, *job.included)] == [*["succeeded"] * 3, "failed"]
    assert (job.exports[1].id, job.exports[1].error) == (labels, error)
    assert len(backend.db.store.scan("due:webhook")) == 1


@pytest.mark.parametrize("segmented", [False, True])
def test_cancelling_takes_included_jobs_along(backend, segmented):
    included = {"objects": clicked(1), "exports": [MATTE]}
    job = submit(backend, included=included, webhook_url="http://receiver.test")
    if segmented:
        succeed(backend)
    job = machine.cancel(backend.db, "a", job.id)
    assert {each.status for each in job.included} == {"cancelled"}
    assert (job.webhook_status, drain(backend)) == ("pending", [])


def test_new_prompts_replace_the_tracking_that_an_export_waits_for(backend):
    job = submit(backend)
    succeed(backend)
    first = mark(backend, job, clicked(1))
    assert mark(backend, job, clicked(1)).job_id == first.job_id
    export = submit_export(backend, Order("a"), job.id, MATTE)
    overtaken = claim(backend)
    second = mark(backend, job, clicked(1, 2))
    with pytest.raises(leases.Revoked):
        finish(backend, overtaken)
    assert state(backend, job) == ("tracking", 0) and current(backend, export).blocked
    assert track(backend).job.id == second.job_id
    assert succeed(backend).job.id == export.id
    assert state(backend, job) == ("tracked", 1)

    mark(backend, job, clicked(1, 2, 3, queue=None))
    assert state(backend, job) == ("untracked", 1)
    mark(backend, job, clicked(1, 2))  # An undo needs no tracking.
    assert (state(backend, job), drain(backend)) == (("tracked", 1), [])


def test_deleting_an_object_removes_all_its_masks_and_frees_a_waiting_export(backend):
    job = submit(backend)
    succeed(backend)
    for x in (1, 2):
        mark(backend, job, clicked(x)), track(backend)
    mark(backend, job, clicked(3))
    export = submit_export(backend, Order("a"), job.id, MATTE)
    deletion.delete_object(backend, "a", job.id, "cat")
    assert list(backend.objects.keys(f"{job.prefix}objects/")) == []
    assert current(backend, job).object_files == {}
    assert [held.job.id for held in drain(backend)] == [export.id]


def test_a_jobs_objects_are_limited_in_number_and_size(backend):
    job = submit(backend)
    succeed(backend)
    large = Marking(DraftPrompts(masks=[{"png": "A" * 21 * 2**20}]), None)
    for markings in ({"a": large, "b": large}, {f"n{n}": clicked()["cat"] for n in range(101)}):
        with pytest.raises(Conflict, match="100 objects"):
            mark(backend, job, markings)
    assert objects.of_job(backend.db, job.id) == []


def test_a_deletion_that_leaves_files_fails_until_they_are_gone(backend, monkeypatch):
    job = submit(backend)
    succeed(backend)

    def refuse(prefix):
        raise refused("AccessDenied")

    with monkeypatch.context() as patch:
        patch.setattr(backend.objects, "delete_all", refuse)
        for _ in range(2):
            with pytest.raises(StorageRefused):
                deletion.delete_owned(backend, JobRecord, "a", job.id)
        with pytest.raises(NotFound):
            deletion.delete_owned(backend, JobRecord, "b", job.id)
        Sweeper(backend).revisit_tombstones()
        assert backend.db.get(Tombstone, job.prefix).due > now()
    deletion.delete_owned(backend, JobRecord, "a", job.id)
    assert [*backend.objects.keys("jobs/"), *backend.objects.keys("videos/")] == []
    with pytest.raises(NotFound):
        deletion.delete_owned(backend, JobRecord, "a", job.id)


def test_deleting_a_job_reads_no_other_job_on_its_video(backend, monkeypatch):
    first = submit(backend)
    wanted = Segmentation(backend.db.get(VideoRecord, first.video_id), Params())
    others = [submit_segmentation(backend, Order("a"), wanted) for _ in range(3)]
    read, get = [], backend.db.store.get
    monkeypatch.setattr(backend.db.store, "get", lambda keys: read.extend(keys) or get(keys))
    deletion.delete_owned(backend, JobRecord, "a", first.id)
    assert {key for key in read if key.startswith("job:")} == {f"job:{first.id}"}
    for job in others:
        assert sources(backend)
        deletion.delete_owned(backend, JobRecord, "a", job.id)
    assert not sources(backend)


def test_a_tombstone_catches_a_late_writer_and_then_goes(make_backend):
    backend = make_backend(lease_seconds=0.01)
    job = submit(backend)
    held = last_step(backend)
    copy = RecordCopy(job=held.job, video=backend.db.get(VideoRecord, job.video_id))
    deletion.delete_owned(backend, JobRecord, "a", job.id)
    backend.put_json(job.results_prefix(held.token) + COPY_NAME, copy)
    assert not rebuild(backend)
    old = Tombstone(id=job.prefix, created_at=now() - timedelta(hours=2), due=now())
    backend.db.transact(lambda txn: txn.put(old))
    Sweeper(backend).revisit_tombstones()
    assert [*backend.objects.keys("jobs/"), *backend.objects.keys("videos/")] == []
    assert backend.db.get(Tombstone, job.prefix)
    tombstones.revisit(backend, job.prefix)  # It is not due, as a second sweeper would find.
    assert backend.db.get(Tombstone, job.prefix)
    backend.db.transact(lambda txn: txn.put(old))
    tombstones.revisit(backend, job.prefix)
    assert backend.db.get(Tombstone, job.prefix) is None


def test_nothing_is_deleted_unless_asked(make_backend):
    backend = make_backend()
    kept = submit(backend)
    expiring = submit(backend, expires_at=now() + timedelta(milliseconds=1))
    succeed(backend), succeed(backend)
    waiting = submit(backend)
    Sweeper(backend).expire_records()
    assert [bool(current(backend, job)) for job in (kept, expiring, waiting)] == [True, False, True]

    sweeper = Sweeper(make_backend(retention_seconds=0.001))
    sweeper.expire_records()
    sweeper.revisit_tombstones()
    assert [bool(current(backend, job)) for job in (kept, waiting)] == [False, True]
    assert list(backend.objects.keys("jobs/")) == []
    assert sources(backend) == [f"videos/{waiting.video_id}/source"]


def test_an_abandoned_upload_goes_after_a_day(backend):
    old, new = (videos.new_video("a", "clip", 10, None) for _ in range(2))
    old.created_at -= timedelta(hours=25)
    for video in (old, new):
        videos.begin_upload(backend, video)
    Sweeper(backend).expire_records()
    assert backend.db.load(VideoRecord, [old.id, new.id]) == [new]


def test_a_video_that_is_not_kept_goes_after_a_day_unless_a_job_has_come(backend):
    used = backend.db.get(VideoRecord, submit(backend).video_id)
    unused = used.model_copy(update={"id": "unused", "unused": True})
    for video in (used, unused):
        video.used_at -= timedelta(hours=25)
        backend.db.transact(lambda txn, video=video: txn.put(video))
    Sweeper(backend).expire_records()
    assert backend.db.load(VideoRecord, [used.id, unused.id]) == [used]


def test_a_stale_store_deletes_no_result_and_a_rebuild_mends_it(backend):
    job = submit(backend)
    held = last_step(backend)
    store_result(backend, held)  # It succeeded, but the store is a backup from just before.
    lose_lease(backend)
    write(backend, claim(backend), leases.redo)
    Sweeper(backend).revisit_tombstones()
    assert rebuild(backend) == {"job": 1}
    assert (current(backend, job).status, current(backend, job).token) == ("succeeded", held.token)
    assert drain(backend) == []
    assert not rebuild(backend)


def test_a_rebuild_lists_every_video_and_accounts_for_unfinished_work(make_backend, tmp_path):
    backend = make_backend()
    done = submit(backend, included={"objects": clicked(1), "exports": [MATTE]})
    succeed(backend), track(backend)
    machine.cancel(backend.db, "a", done.id)
    running, queued = submit(backend), submit(backend)
    held = finish(backend, claim(backend), step("track"))
    copy = RecordCopy(job=held.job, video=backend.db.get(VideoRecord, running.video_id))
    backend.put_json(f"{running.work_prefix}{held.token}/{COPY_NAME}", copy)
    backend.put_json(f"jobs/0/results/1/{COPY_NAME}", queued.progress)

    empty = make_backend(data_dir=tmp_path / "empty", redis_url=None)
    empty.objects = backend.objects
    assert rebuild(empty)["video"] == len(empty.db.store.scan("videos:a")) == 3
    assert current(empty, running).error.code == "lost" and current(empty, queued) is None
    assert [each.status for each in current(empty, done).included] == ["succeeded", "failed"]
    assert state(empty, done) == ("tracked", 1)
    Sweeper(empty).expire_records(), Sweeper(empty).revisit_tombstones()
    assert list(backend.objects.keys(running.prefix)) == [] and len(sources(backend)) == 3


def test_cancelling_removes_what_a_dead_worker_stored(backend):
    job = submit(backend)
    store_result(backend, last_step(backend))
    machine.cancel(backend.db, "a", job.id)
    Sweeper(backend).revisit_tombstones()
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
