"""Trackers by name."""

from functools import cache

from segcore.objects.graph.tracker import GraphTracker
from segcore.objects.interface import AnyTracker
from segcore.objects.prompts import Tracker


@cache
def load_tracker(name: Tracker) -> AnyTracker:
    """One that `available_trackers` names. Threads can share it."""
    if name == "graph":
        return GraphTracker()
    from segcore.objects.sam2.tracker import Sam2Tracker  # It imports torch, which is optional.

    return Sam2Tracker()
