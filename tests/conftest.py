"""Fixtures that every part of the suite may use. Each imports what it needs when it is used."""

import os
from pathlib import Path

import pytest

os.environ.setdefault("SEGCORE_SAM2", "off")  # The tests of that tracker turn it on.
pytest.register_assert_rewrite("tests.harness")

_SLOW_FIXTURES = {"embedded", "s3_server", "footage", "browser"}


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses.
def pytest_collection_modifyitems(items):
    for item in items:
        if _SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def footage():
    """The folder of real footage: clips/, formats/, bsds/, bench/ and speed/."""
    folder = os.environ.get("SEGCORE_FOOTAGE")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SEGCORE_FOOTAGE to a folder of real footage")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiny_video(tmp_path_factory):
    """Eight frames of 96×64."""
    from segcore.evaluation.sample import write_sample

    path = tmp_path_factory.mktemp("videos") / "tiny.mp4"
    write_sample(path, size=(96, 64), frames=8)
    return path


@pytest.fixture(scope="session")
def long_video(tmp_path_factory):
    """Long enough for a test to act in the middle of either pass."""
    from segcore.evaluation.sample import write_sample

    path = tmp_path_factory.mktemp("videos") / "long.mp4"
    write_sample(path, size=(256, 144), frames=240)
    return path


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    from tests.harness.servers import S3Server

    server = S3Server(tmp_path_factory.mktemp("s3"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """A client of a shared `segcore serve` with one worker and no keys. Its address is `.url`."""
    from tests.harness.service import Deployment

    with Deployment(tmp_path_factory.mktemp("embedded")) as deployment:
        yield deployment.serve(workers=1)
