"""One contract, on both job stores and both object stores."""

import io
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.harness.servers import RedisServer
from worker.errors import NotFound, Unavailable
from worker.jobs.records import Note, read_note
from worker.stores.folder import FolderObjectStore
from worker.stores.job_store import Change
from worker.stores.redis import RedisJobStore
from worker.stores.s3 import S3ObjectStore

pytestmark = pytest.mark.slow


@pytest.fixture
def store(backend):
    return backend.db.store


@pytest.fixture
def objects(backend):
    return backend.objects


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / os.urandom(8).hex()
        path.write_bytes(content)
        return path

    return write


def test_values_come_back_as_written(store):
    text = 'ż "日本" \\ \n 🎬'
    assert store.commit(Change(values={"a": text, "b": "2"}))
    assert store.commit(Change(expected={"a": text}, values={"b": None}))
    assert store.get(["b", "a", "never"]) == [None, text, None]


@pytest.mark.parametrize("expected", [{"a": "other"}, {"a": None}, {"a": "1", "absent": "1"}])
def test_a_change_on_stale_values_does_nothing(store, expected):
    store.commit(Change(values={"a": "1"}, added=[("i", "kept")]))
    assert not store.commit(Change(expected, {"a": "2", "b": "2"}, [("i", "kept")], [("i", "new")]))
    assert (store.get(["a", "b"]), store.scan("i")) == (["1", None], ["kept"])


def test_indexes_sort_as_bytes_between_open_bounds(store):
    members = ["B", "a 1", "a 2", "a-b 1", "b"]
    store.commit(Change(added=[*(("i", m) for m in reversed(members)), ("other", "a")]))
    assert store.scan("i") == members
    assert store.scan("i", "a 1", "b") == ["a 2", "a-b 1"]
    assert store.scan("i", before="b", limit=2, reverse=True) == ["a-b 1", "a 2"]
    assert (store.count("i"), store.count("i", "a", "a!"), store.count("none")) == (5, 2, 0)


def test_a_watcher_hears_of_a_new_member(store):
    changes = store.watch(["i"])
    next(changes)
    with ThreadPoolExecutor(1) as pool:
        heard = pool.submit(next, changes)
        time.sleep(0.1)
        early = heard.done()
        store.commit(Change(added=[("i", "new")]))
        assert (early, heard.result(10)) == (False, None)
    changes.close()


def test_racing_transactions_lose_no_update(backend):
    def increment(txn):
        txn.put(Note(id="n", text=str(int(read_note(txn, "n") or 0) + 1)))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: backend.db.transact(increment), range(60)))
    assert read_note(backend.db, "n") == "60"


def test_redis_keeps_what_it_acknowledged_through_a_kill(tmp_path):
    server = RedisServer(tmp_path)
    try:
        store = RedisJobStore(server.url)
        store.commit(Change(values={"a": "1"}))
        server.kill()
        with pytest.raises(Unavailable):
            store.get(["a"])
        server.start()
        assert store.get(["a"]) == ["1"]
    finally:
        server.kill()


def test_files_come_back_whole_and_in_ranges(objects, file):
    content = os.urandom(9_000_000)  # Large enough for boto3 to send it in parts.
    objects.put("jobs/a/f", file(content))
    with objects.open("jobs/a/f") as reader:
        assert reader.read() == content == objects.read("jobs/a/f")
        reader.seek(5_000_000)
        assert reader.read(700_000) == content[5_000_000:5_700_000]
        assert reader.seek(-10, io.SEEK_END) == len(content) - 10
        assert (reader.read(), reader.read(1)) == (content[-10:], b"")
    place = objects.locate("jobs/a/f", {"Content-Type": "video/mp4"}, 60).place
    assert (place.read_bytes() if isinstance(place, Path) else httpx.get(place).content) == content


def test_a_missing_file_is_not_found(objects):
    for read in (
        lambda: objects.open("jobs/none"),
        lambda: objects.read("jobs/none"),
        lambda: objects.locate("jobs/none", {}, 60),
    ):
        with pytest.raises(NotFound):
            read()


def test_deleting_a_prefix_spares_its_neighbours(objects, file):
    for key in ("jobs/a/1", "jobs/a/deep/2", "jobs/ab/3"):
        objects.put(key, file(b"x"))
    assert objects.delete_all("jobs/a/")
    assert not objects.delete_all("jobs/a/")
    assert list(objects.keys("jobs/")) == ["jobs/ab/3"]


def test_parts_can_be_repeated_until_the_upload_is_finished(objects, file):
    key, first = "videos/v/source", os.urandom(5 * 2**20)
    upload = objects.begin_upload(key)
    objects.put_part(key, upload, 2, file(b"wrong"))
    time.sleep(1)  # S3 servers time their parts to the second.
    for number, content in ((2, b"end"), (1, first), (2, b"end")):
        objects.put_part(key, upload, number, file(content))
    assert objects.part_sizes(key, upload) == {1: len(first), 2: 3}
    assert list(objects.keys("videos/")) == []
    objects.finish_upload(key, upload)
    with pytest.raises(NotFound):
        objects.put_part(key, upload, 2, file(b"new"))
    with pytest.raises(NotFound):
        objects.finish_upload(key, upload)
    with objects.open(key) as reader:
        assert reader.read() == first + b"end"


def test_deleting_a_prefix_ends_its_uploads(objects, file):
    upload = objects.begin_upload("videos/v/source")
    objects.put_part("videos/v/source", upload, 1, file(b"x"))
    assert objects.delete_all("videos/v/")
    with pytest.raises(NotFound):
        objects.put_part("videos/v/source", upload, 2, file(b"x"))


def test_of_racing_requests_one_joins_the_parts(tmp_path, file):
    objects, key, content = FolderObjectStore(tmp_path / "objects"), "v/source", os.urandom(2**20)
    upload = objects.begin_upload(key)
    for number in range(1, 5):
        objects.put_part(key, upload, number, file(content))
    with ThreadPoolExecutor(4) as pool:
        outcomes = [pool.submit(objects.finish_upload, key, upload) for _ in range(4)]
    assert sum(isinstance(outcome.exception(), NotFound) for outcome in outcomes) == 3
    assert [path.read_bytes() for path in (tmp_path / "objects/v").iterdir()] == [content * 4]


def test_a_copy_outlives_its_original(objects, file):
    objects.put("jobs/a/f", file(b"content"))
    objects.copy("jobs/a/f", "jobs/b/deep/f")
    objects.delete_all("jobs/a/")
    with objects.open("jobs/b/deep/f") as reader:
        assert reader.read() == b"content"
    with pytest.raises(NotFound):
        objects.copy("jobs/a/f", "jobs/b/other")


def test_one_change_can_hold_a_long_videos_steps(store):
    keys = [f"step:{number}" for number in range(40_000)]
    values = dict.fromkeys(keys, "x")
    assert store.commit(Change(dict.fromkeys(keys), values, added=[("i", key) for key in keys]))
    assert (store.get(keys), store.count("i")) == (list(values.values()), len(keys))


def test_a_versioned_bucket_keeps_nothing_that_was_deleted(s3_server, monkeypatch, file):
    settings = s3_server.settings()
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    bucket = settings["SEGCORE_S3_BUCKET"]
    objects = S3ObjectStore(bucket, s3_server.url, None)
    objects.ping()
    objects.put("jobs/a/older", file(b"x"))
    versioning = {"Status": "Enabled"}
    s3_server.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration=versioning)
    for key in ("jobs/a/1", "jobs/a/1", "jobs/b/20"):
        objects.put(key, file(b"x"))
    objects.delete_all("jobs/a/")
    left = s3_server.client.list_object_versions(Bucket=bucket)
    assert [item["Key"] for item in left["Versions"] + left.get("DeleteMarkers", [])] == [
        "jobs/b/20"
    ]
