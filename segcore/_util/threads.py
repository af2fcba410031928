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
_DEPTH = 2


def mapped(
    function: Callable[[_Item], _Out], items: Iterable[_Item], spare: Callable[[], bool]
) -> Generator[_Out, None, None]:
    """Like `map`, with a few calls running ahead on another thread whenever a core is `spare`.

    Calls never overlap, and results and errors arrive in order. Closing the generator waits for
    the call under way.
    """
    pending: deque[Future[_Out]] = deque()
    pool = ThreadPoolExecutor(1)  # Its thread starts with the first call.
    try:
        for item in items:
            if threaded := spare():
                pending.append(pool.submit(function, item))
            while len(pending) > _DEPTH * threaded:
                yield pending.popleft().result()
            if not threaded:
                yield function(item)
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[_Item], spare: Callable[[], bool]) -> Generator[_Item, None, None]:
    """Run an iterator a few items ahead on its own thread, whenever a core is `spare`.

    Close the generator (`contextlib.closing`) before anything that the iterator reads from.
    """
    iterator = iter(items)
    pulled = mapped(lambda _: next(iterator, _END), repeat(None), spare)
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
