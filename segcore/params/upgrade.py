"""Settings that release 1.0 stored, in today's terms."""

from collections.abc import Mapping
from typing import Any


def upgrade_v1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Translate a parameter set, or the `params` of a job or manifest, whole or partial."""
    return dict(stored)
