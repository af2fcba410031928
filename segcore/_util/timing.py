"""CPU time by stage, for benchmarks."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

_Item = TypeVar("_Item")

_recorders: list[defaultdict[str, float]] = []
_thread = threading.local()
_lock = threading.Lock()


@contextmanager
def record_stages() -> Iterator[dict[str, float]]:
    """Collect the CPU seconds that each stage uses, on any thread, while the block runs."""
    seconds: defaultdict[str, float] = defaultdict(float)
    _recorders.append(seconds)
    try:
        yield seconds
    finally:
        _recorders.pop()


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Charge a block or a function to a stage, less the stages inside it."""
    if not _recorders:  # Reading a thread's clock can cost it the core while it holds the GIL.
        yield
        return
    charged = getattr(_thread, "charged", 0.0)
    start = time.thread_time()
    try:
        yield
    finally:
        spent = time.thread_time() - start
        inner = getattr(_thread, "charged", 0.0) - charged
        _thread.charged = charged + spent
        with _lock:
            for seconds in _recorders:
                seconds[name] += spent - inner


def staged(name: str, items: Iterable[_Item]) -> Iterator[_Item]:
    """Charge the making of each item to a stage."""
    iterator = iter(items)
    while True:
        with stage(name):
            batch = list(islice(iterator, 1))
        if not batch:
            return
        yield batch.pop()
