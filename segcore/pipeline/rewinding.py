"""Reading overlapping stretches of a video with one pass of the decoder."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

_Item = TypeVar("_Item")


class Rewinding(Generic[_Item]):
    """Consecutive items, numbered from `first`, of which the last `overlap` can be read again."""

    def __init__(self, items: Iterator[_Item], first: int, overlap: int) -> None:
        self._items, self._next = items, first
        self._recent: deque[_Item] = deque(maxlen=overlap + 1)

    def at(self, number: int) -> _Item:
        while self._next <= number:
            self._recent.append(next(self._items))
            self._next += 1
        return self._recent[number - self._next]
