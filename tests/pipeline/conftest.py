import pytest

from segcore.pipeline import plan


@pytest.fixture
def short_chunks(monkeypatch):
    """Chunks of 16 frames, so that a short clip has several borders."""
    monkeypatch.setattr(plan, "CHUNK", 16)
