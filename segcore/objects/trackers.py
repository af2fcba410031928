"""Which trackers this installation has. Asking imports none of them."""

import os
import re
from functools import cache
from importlib import metadata

from segcore.errors import SegcoreError
from segcore.objects.prompts import Tracker, TrackerChoice
from segcore.objects.sam2.weights import SAM2_SETTING, weights_in_reach

_NEEDS = {"torch": (2, 13), "transformers": (5, 27)}  # As the extra has them.


def available_trackers() -> tuple[Tracker, ...]:
    """The trackers that this process can run, best last."""
    return ("graph", "sam2") if _has_extra() and weights_in_reach() else ("graph",)


def local_tracker(choice: TrackerChoice, earlier: Tracker | None = None) -> Tracker:
    """`choose_tracker` for this process. It asks the hub only if the answer depends on it."""
    if choice == "graph" or (choice, earlier) == ("auto", "graph"):
        return "graph"
    if choice == "sam2" and _has_extra():
        return choice
    return choose_tracker(choice, available_trackers(), earlier)


def _has_extra() -> bool:
    hidden = os.environ.get(SAM2_SETTING, "").lower() == "off"
    return not hidden and all(_version(name) >= least for name, least in _NEEDS.items())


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
            "The `sam2` tracker is missing, too old, switched off or without its weights. Install "
            "the extra `segcore[sam2]` where the tracking runs (`make sam2` in a clone, or the "
            f"Docker target `sam2`), and see that {SAM2_SETTING} is not `off`. With no network, "
            "it must name a folder of weights. Or choose `graph`.",
        )
    return choice
