"""Caches that belong to an object, of which only a few are worth their memory."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

_Cache = TypeVar("_Cache")


class LatestCaches(Generic[_Cache]):
    """A cache for each of the owners last used, while they live. It must not refer to its owner."""

    def __init__(self, make: Callable[[], _Cache], count: int) -> None:
        self._make, self._count = make, count
        self._lock = threading.Lock()
        self._caches: WeakKeyDictionary[object, _Cache] = WeakKeyDictionary()

    def of(self, owner: object) -> _Cache:
        with self._lock:
            cache = self._caches.pop(owner) if owner in self._caches else self._make()
            self._caches[owner] = cache
            for oldest in list(self._caches)[: -self._count]:
                self._caches.pop(oldest)
            return cache
