"""The job store: text values under keys, sorted indexes, and one atomic conditional write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

Entry = tuple[str, str]
"""An index's name and one of its members. Members are ASCII and sort as bytes."""

END = "~"
"""Sorts after every member."""


@dataclass
class Change:
    """Writes that happen together, if every key in `expected` still has that value."""

    expected: dict[str, str | None] = field(default_factory=dict)
    values: dict[str, str | None] = field(default_factory=dict)
    """None deletes the key."""
    removed: list[Entry] = field(default_factory=list)
    added: list[Entry] = field(default_factory=list)


class JobStore(Protocol):
    """Every method raises `Unavailable` when the store cannot serve it."""

    def ping(self) -> None:
        """Check that the store answers, and is no read-only copy."""

    def get(self, keys: Sequence[str]) -> list[str | None]:
        """The values of one key or more, at one instant."""

    def commit(self, change: Change) -> bool:
        """Apply all of a change durably, or none of it and return False."""

    def scan(
        self, index: str, after: str = "", before: str = END, limit: int = -1, reverse: bool = False
    ) -> list[str]:
        """Members strictly between two bounds, in order. A limit of -1 is no limit."""

    def count(self, index: str, after: str = "", before: str = END) -> int:
        """The number of members strictly between two bounds."""

    def watch(self, indexes: Sequence[str]) -> Iterator[None]:
        """Yield at once, and then whenever one of these indexes may have gained a member.

        It only saves waiting: a change can be missed, and the iterator can end.
        """
