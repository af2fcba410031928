"""Overlapping the stages of a pipeline."""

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


@contextmanager
def without_opencv_threads() -> Iterator[None]:
    """Stages already fill the cores. OpenCV's own pool would only add the cost of waking it."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)
