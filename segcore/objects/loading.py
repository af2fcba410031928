"""Trackers by name."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from segcore.objects.graph.tracker import GraphTracker
from segcore.objects.interface import AnyTracker
from segcore.objects.prompts import Tracker

_GRAPH = GraphTracker()


def load_tracker(
    name: Tracker, threads: int = 1, tick: Callable[[], None] = lambda: None
) -> AnyTracker:
    """One that `available_trackers` names, to run on `threads` cores. Threads can share it.

    `tick` is called now and then while a model is fetched and loaded.
    """
    if name == "graph":
        return _GRAPH
    pool = ThreadPoolExecutor(1)
    loading = pool.submit(_sam2)
    pool.shutdown(wait=False)
    while not wait([loading], 0.5).done:
        tick()
    return loading.result()(threads)


def _sam2() -> Callable[[int], AnyTracker]:
    # Threads that spin while they wait make the model several times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from segcore.objects.sam2 import tracker  # It imports torch, which is optional.

    return tracker.loaded().on_threads
