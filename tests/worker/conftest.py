"""Each store, and a backend on each pair of them."""

import pytest

from tests.harness.servers import RedisServer
from worker.backend import Backend
from worker.settings import WorkerSettings


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def bucket(s3_server):
    return s3_server.settings()


@pytest.fixture(params=["embedded", pytest.param("redis-s3", marks=pytest.mark.slow)])
def make_backend(request, tmp_path, monkeypatch):
    """Makes backends, with any settings, on one empty pair of stores."""
    stores = {"data_dir": tmp_path / "data"}
    if request.param == "redis-s3":
        redis = request.getfixturevalue("redis_server")
        redis.client.flushall()
        stores["redis_url"] = redis.url
        for name, value in request.getfixturevalue("bucket").items():
            monkeypatch.setenv(name, value)

    def make(**settings):
        return Backend(WorkerSettings(**stores | settings))

    objects = make().objects
    objects.ping()
    for prefix in ("jobs/", "videos/"):
        objects.delete_all(prefix)
    return make


@pytest.fixture
def backend(make_backend):
    return make_backend()
