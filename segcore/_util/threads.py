"""Overlapping the stages of a pipeline."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat, takewhile
from typing import TypeVar, cast

import cv2

_Item = TypeVar("_Item")
_Out = TypeVar("_Out")
_END = object()


def mapped(
    function: Callable[[_Item], _Out], items: Iterable[_Item], depth: int
) -> Generator[_Out, None, None]:
    """Like `map`, with up to `depth` calls running ahead on another thread; 0 uses no thread.

    Results and errors arrive in order. Closing the generator waits for the calls under way.
    """
    if depth == 0:
        yield from map(function, items)
        return
    pending: deque[Future[_Out]] = deque()
    pool = ThreadPoolExecutor(1)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[_Item], depth: int) -> Generator[_Item, None, None]:
    """Run an iterator on its own thread, at most `depth` items ahead; 0 uses no thread.

    Close the generator (`contextlib.closing`) before anything that the iterator reads from.
    """
    iterator = iter(items)
    pulled = mapped(lambda _: next(iterator, _END), repeat(None), depth)
    try:
        yield from cast(Iterable[_Item], takewhile(lambda item: item is not _END, pulled))
    finally:
        pulled.close()
        if isinstance(iterator, Generator):
            iterator.close()


class _OpenCVThreads:
    """Turns OpenCV's pool off from the first of any overlapping blocks to the end of the last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks = self._before = 0

    @contextmanager
    def off(self) -> Iterator[None]:
        """Steps already fill the cores. OpenCV's own pool would only add the cost of waking it."""
        with self._lock:
            if not self._blocks:
                self._before = cv2.getNumThreads()
                cv2.setNumThreads(1)
            self._blocks += 1
        try:
            yield
        finally:
            with self._lock:
                self._blocks -= 1
                if not self._blocks:
                    cv2.setNumThreads(self._before)


without_opencv_threads = _OpenCVThreads().off
