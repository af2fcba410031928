"""Which trackers this installation has. Asking imports none of them."""

import os
import re
from functools import cache
from importlib import metadata

from segcore.errors import SegcoreError
from segcore.objects.prompts import Tracker, TrackerChoice

SAM2_SETTING = "SEGCORE_SAM2"
"""Names a folder of weights to use in place of the hub's, or is `off` to hide the tracker."""

_NEEDS = {"torch": (2, 13), "transformers": (5, 27)}  # As the extra has them.


def available_trackers() -> tuple[Tracker, ...]:
    """The trackers that this process can run, best last."""
    hidden = os.environ.get(SAM2_SETTING, "").lower() == "off"
    if hidden or not all(_version(name) >= least for name, least in _NEEDS.items()):
        return ("graph",)
    return ("graph", "sam2")


@cache
def _version(package: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, re.findall(r"\d+", metadata.version(package))[:2]))
    except metadata.PackageNotFoundError:
        return ()


def choose_tracker(
    choice: TrackerChoice, available: tuple[Tracker, ...], earlier: Tracker | None = None
) -> Tracker:
    """Settle `auto`, which keeps an object's `earlier` tracker if it can, or refuse the choice."""
    if choice == "auto":
        return earlier if earlier in available else available[-1]
    if choice not in available:
        raise SegcoreError(
            "tracker_unavailable",
            "The `sam2` tracker is missing, too old or switched off. Install the extra "
            "`segcore[sam2]` where the tracking runs (`make sam2` in a clone, or the Docker "
            f"target `sam2`), and see that {SAM2_SETTING} is not `off`. Or choose `graph`.",
        )
    return choice
