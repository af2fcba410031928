"""Whose preview is drawn next, and by which worker."""

import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest

from segcore.errors import SegcoreError
from segcore.objects.prompts import Prompts
from worker.errors import QueueFull
from worker.jobs import previews
from worker.jobs.records import Presence
from worker.jobs.results import ResultLocation
from worker.run import previewer, reading
from worker.settings import WorkerSettings
from worker.stores.database import now


def ask(backend, id, tenant="a", worker_id="ours", tracker="graph"):
    fields = {"tenant": tenant, "worker_id": worker_id, "tracker": tracker, "name": "cat"}
    fields |= {"location": ResultLocation("", "", ()), "due": now() + timedelta(minutes=1)}
    prompts = Prompts(clicks=[{"x": 1, "y": 1}])
    previews.ask(backend.db, previews.Preview(id=id, prompts=prompts, frame=0, **fields))


def served(backend):
    registration = SimpleNamespace(id="ours", has_sam2=False)
    worker = previewer.Previewers(backend, registration, threading.Event())
    return [previews.take(backend.db, id).id for id in iter(worker._next, None)]


def test_a_flood_is_capped_and_delays_another_tenant_by_one_preview(backend):
    with pytest.raises(QueueFull):
        for number in range(9):
            ask(backend, f"a{number}")
    ask(backend, "b0", "b"), ask(backend, "b1", "b")
    previews.forget(backend.db, "a1")  # Its caller has left.
    assert served(backend) == ["a0", "b0", "a2", "b1", "a3", "a4", "a5", "a6", "a7"]


def test_another_workers_preview_is_taken_late_and_only_with_its_tracker(backend, monkeypatch):
    ask(backend, "theirs", worker_id="theirs"), ask(backend, "learned", tracker="sam2")
    assert served(backend) == []
    monkeypatch.setattr(previewer, "_PREFERENCE_SECONDS", -1)
    assert served(backend) == ["theirs"]


def test_a_job_keeps_its_worker_when_others_leave():
    facts = {"slots": 1, "warm": True, "previews": True, "due": now()}
    workers = [Presence(id=str(number), **facts) for number in range(8)]
    chosen = {job: previews.preferred_worker(workers, job, "graph") for job in "abcdefgh"}
    staying = [worker for worker in workers if worker.id in chosen.values()]
    assert 1 < len(staying) < len(workers)
    assert chosen == {job: previews.preferred_worker(staying, job, "graph") for job in chosen}


def test_a_tracker_without_weights_does_not_keep_a_previewer_from_starting(
    tmp_path, monkeypatch, caplog
):
    def warm():
        raise SegcoreError("no_weights", "They could not be fetched.")

    monkeypatch.setattr("segcore.objects.preview.warm", warm)
    reading.warm_previews(WorkerSettings(data_dir=tmp_path))
    assert [record.cause for record in caplog.records] == ["They could not be fetched."]
