"""Which trackers this installation has. Asking imports none of them."""

import os
from importlib.util import find_spec

from segcore.errors import SegcoreError
from segcore.objects.prompts import Tracker, TrackerChoice

SAM2_SETTING = "SEGCORE_SAM2"
"""Names a folder of weights to use in place of the hub's, or is `off` to hide the tracker."""


def available_trackers() -> tuple[Tracker, ...]:
    """The trackers that this process can run, best last."""
    hidden = os.environ.get(SAM2_SETTING, "").lower() == "off"
    if hidden or not (find_spec("torch") and find_spec("transformers")):
        return ("graph",)
    return ("graph", "sam2")


def choose_tracker(
    choice: TrackerChoice, available: tuple[Tracker, ...], earlier: Tracker | None = None
) -> Tracker:
    """Settle `auto`, which keeps an object's `earlier` tracker if it can, or refuse the choice."""
    if choice == "auto":
        return earlier if earlier in available else available[-1]
    if choice not in available:
        raise SegcoreError(
            "tracker_unavailable",
            "The `sam2` tracker is not installed, or is switched off. Install the extra "
            "`segcore[sam2]` where the tracking runs (`make sam2` in a clone, or the Docker "
            f"target `sam2`), and see that {SAM2_SETTING} is not `off`. Or choose `graph`.",
        )
    return choice
