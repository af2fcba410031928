"""Typed records and optimistic transactions, on any job store."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import ClassVar, Literal, TypeVar

from pydantic import BaseModel

from worker.stores.job_store import Change, Entry, JobStore

_R = TypeVar("_R", bound="Record")
_T = TypeVar("_T")


class Record(BaseModel):
    """A stored value. Its index entries follow from its fields, so the two cannot disagree."""

    table: ClassVar[str]
    format_version: Literal[1, 2] = 2
    id: str

    def entries(self) -> Iterator[Entry]:
        """Each index that lists this record, and what it is sorted by there."""
        return iter(())


def now() -> datetime:
    return datetime.now(UTC)


def stamp(time: datetime) -> str:
    """A time as text that sorts in order."""
    return time.astimezone(UTC).strftime("%Y%m%dT%H%M%S.%f")


def id_of(member: str) -> str:
    return member.rpartition(" ")[2]


class Transaction:
    """Remembers what it read. Its writes are applied only if none of that has changed."""

    def __init__(self, store: JobStore) -> None:
        self.store = store
        self._read: dict[str, str | None] = {}
        self._written: dict[str, tuple[type[Record], Record | None]] = {}

    def get(self, kind: type[_R], id: str) -> _R | None:
        key = f"{kind.table}:{id}"
        if key in self._written:
            record = self._written[key][1]
            return record if isinstance(record, kind) else None
        return self._stored(kind, key)

    def put(self, record: Record) -> None:
        self._written[f"{record.table}:{record.id}"] = type(record), record

    def delete(self, kind: type[Record], id: str) -> None:
        self._written[f"{kind.table}:{id}"] = kind, None

    def commit(self) -> bool:
        if unread := [key for key in self._written if key not in self._read]:
            self._read.update(zip(unread, self.store.get(unread), strict=True))
        change = Change(expected=self._read)
        for key, (kind, record) in self._written.items():
            before, after = _members(self._stored(kind, key)), _members(record)
            change.values[key] = record.model_dump_json() if record else None
            change.removed += before - after
            change.added += after - before
        return not change.values or self.store.commit(change)

    def _stored(self, kind: type[_R], key: str) -> _R | None:
        if key not in self._read:
            [self._read[key]] = self.store.get([key])
        value = self._read[key]
        return kind.model_validate_json(value) if value else None


class Database:
    def __init__(self, store: JobStore) -> None:
        self.store = store

    def get(self, kind: type[_R], id: str) -> _R | None:
        return Transaction(self.store).get(kind, id)

    def load(self, kind: type[_R], members: Sequence[str]) -> list[_R]:
        """The records that index members name, less any that were deleted meanwhile."""
        keys = [f"{kind.table}:{id_of(member)}" for member in members]
        values = self.store.get(keys) if keys else []
        return [kind.model_validate_json(value) for value in values if value]

    def transact(self, change: Callable[[Transaction], _T]) -> _T:
        """Call `change` until its writes apply. It must do nothing but use the transaction."""
        while True:
            transaction = Transaction(self.store)
            result = change(transaction)
            if transaction.commit():
                return result


def _members(record: Record | None) -> set[Entry]:
    if record is None:
        return set()
    return {(index, f"{order} {record.id}") for index, order in record.entries()}
