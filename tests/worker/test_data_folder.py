"""The data folder: who can read it, and what happens when its disk is full."""

import errno
import shutil
import stat
from types import SimpleNamespace

import pytest

from tests.worker.support import current, submit
from worker.backend import Backend
from worker.jobs import deletion, machine
from worker.jobs.records import JobRecord
from worker.jobs.signing import derive
from worker.settings import WorkerSettings
from worker.stores.sqlite import SqliteJobStore


def test_a_folder_made_beforehand_shows_others_nothing(tmp_path):
    (tmp_path / "objects").mkdir()
    for path in (tmp_path, tmp_path / "objects"):
        path.chmod(0o777)
    backend = Backend(WorkerSettings(data_dir=tmp_path))
    derive(backend, "links"), submit(backend)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert {"jobs.sqlite", "jobs.sqlite-wal", "objects", "scratch"} <= set(modes)
    assert not any(mode & 0o077 for mode in modes.values()), modes
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o777


def test_a_full_disk_refuses_new_work_and_can_be_emptied(tmp_path, monkeypatch):
    backend = Backend(WorkerSettings(data_dir=tmp_path))
    job = submit(backend)
    backend.disk.keep_ballast()
    usage = SimpleNamespace(free=200 * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(OSError, match="No space"):
        submit(backend)
    assert not backend.disk.is_exhausted()

    commit = SqliteJobStore.commit

    def commit_if_room(store, change):
        if (tmp_path / "ballast").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        return commit(store, change)

    usage.free = 0
    monkeypatch.setattr(SqliteJobStore, "commit", commit_if_room)
    assert machine.cancel(backend.db, "a", job.id).status == "cancelled"
    backend.disk.keep_ballast()
    deletion.delete_owned(backend, JobRecord, "a", job.id)
    assert current(backend, job) is None and list(backend.objects.keys("videos/")) == []
