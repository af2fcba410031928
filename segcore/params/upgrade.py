"""Settings that release 1.0 stored, in today's terms."""

from collections.abc import Mapping
from typing import Any

_REMOVED_WEIGHTS = frozenset(
    [
        "colour_step",
        "motion_step",
        "independence",
        "cohesion",
        "size",
        "moving_duration",
        "shape",
    ]
)


def upgrade_v1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Translate a parameter set, or the `params` of a job or manifest, whole or partial."""
    upgraded = dict(stored)
    if isinstance(merging := stored.get("merging"), Mapping):
        upgraded["merging"] = {k: v for k, v in merging.items() if k not in _REMOVED_WEIGHTS}
    return upgraded
