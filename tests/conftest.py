"""Fixtures that every part of the suite may use."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def footage():
    """The folder of real footage: clips/, formats/, bsds/, bench/ and speed/."""
    folder = os.environ.get("SEGCORE_FOOTAGE")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SEGCORE_FOOTAGE to a folder of real footage")
    return Path(folder).resolve()
