"""Shared services in both modes."""

import pytest

from segcore import Params, Result, segment_video
from tests.harness.service import CHEAP, Deployment, labels_digest


@pytest.fixture(scope="session")
def scaled(tmp_path_factory, s3_server):
    """An API process and a worker that share only Redis and S3."""
    with Deployment(tmp_path_factory.mktemp("scaled"), s3_server) as deployment:
        deployment.worker()
        yield deployment.serve()


@pytest.fixture(scope="session", params=["embedded", "scaled"])
def api(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def finished(api, tiny_video):
    """A succeeded job, which tests must leave as it is."""
    return api.succeeded(api.submit(tiny_video, params={"regions": 30}))


@pytest.fixture
def local(api, finished, tiny_video, tmp_path):
    """The finished job's result, downloaded."""
    for artefact in finished["artefacts"]:
        (tmp_path / artefact["name"]).write_bytes(api.get(artefact["url"]).content)
    (tmp_path / "supervoxels.zip").write_bytes(api.artefact(finished, "supervoxels.zip"))
    return Result.open(tmp_path, tiny_video)


@pytest.fixture(scope="session")
def undisturbed(long_video, tmp_path_factory):
    """The labels that the library gives the long video."""
    out = tmp_path_factory.mktemp("undisturbed")
    segment_video(long_video, out, Params(**CHEAP))
    return labels_digest(out / "labels.mkv")
