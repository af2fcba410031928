"""Settings that would fail later, or quietly do the wrong thing, are refused at the start."""

import pytest
from pydantic import ValidationError

from worker.backend import Backend
from worker.settings import WorkerSettings


@pytest.mark.parametrize(
    "settings",
    [
        {"redis_url": "hush@localhost:6379"},
        {"redis_url": "redis://user:hush/0"},
        {"s3_endpoint_url": "localhost:8333", "s3_bucket": "b"},
        {"s3_endpoint_url": "http://localhost:8333"},
    ],
)
def test_a_bad_address_is_named(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))) as refusal:
        WorkerSettings(**settings)
    assert "hush" not in str(refusal.value)


def test_a_new_data_folder_is_private(tmp_path):
    Backend(WorkerSettings(data_dir=tmp_path / "data"))
    assert (tmp_path / "data").stat().st_mode & 0o077 == 0
