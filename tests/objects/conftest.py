import shutil

import pytest

from segcore import Result
from tests.objects.scenes import Clip, ball, cat, render


@pytest.fixture(scope="session")
def _pair(tmp_path_factory):
    return Clip.of(tmp_path_factory.mktemp("pair"), *render(cat((50, 60)), ball((82, 48))))


@pytest.fixture
def pair(_pair, tmp_path):
    """A cat (1) with a ball (2) at its side, in a result that has no objects yet."""
    return Clip(Result.open(shutil.copytree(_pair.result.folder, tmp_path / "pair")), _pair.truth)


@pytest.fixture
def short_steps(monkeypatch):
    """Steps of five frames, so that a short clip crosses several borders."""
    borders = lambda result, _: list(range(5, len(result) - 1, 5))  # noqa: E731
    monkeypatch.setattr("segcore.pipeline.object_steps.run.step_borders", borders)
