"""The job store in one SQLite file, which the processes of one machine share."""

import errno
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from worker.errors import Unavailable
from worker.stores.job_store import END, Change

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS entries (
    name TEXT, member TEXT, PRIMARY KEY (name, member)
) WITHOUT ROWID;
"""
_WATCH_SECONDS = 0.025
_RANGE = "FROM entries WHERE name = ? AND member > ? AND member < ?"


class SqliteJobStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()

    def ping(self) -> None:
        self.get([""])

    def get(self, keys: Sequence[str]) -> list[str | None]:
        with self._connection() as db:
            return _values(db, keys)

    def commit(self, change: Change) -> bool:
        with self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            if _values(db, list(change.expected)) != list(change.expected.values()):
                return False
            for key, value in change.values.items():
                if value is None:
                    db.execute("DELETE FROM records WHERE key = ?", (key,))
                else:
                    db.execute("REPLACE INTO records VALUES (?, ?)", (key, value))
            db.executemany("DELETE FROM entries WHERE name = ? AND member = ?", change.removed)
            db.executemany("REPLACE INTO entries VALUES (?, ?)", change.added)
            return True

    def scan(
        self, index: str, after: str = "", before: str = END, limit: int = -1, reverse: bool = False
    ) -> list[str]:
        query = f"SELECT member {_RANGE} ORDER BY member {'DESC' if reverse else 'ASC'} LIMIT ?"
        with self._connection() as db:
            return [member for (member,) in db.execute(query, (index, after, before, limit))]

    def count(self, index: str, after: str = "", before: str = END) -> int:
        with self._connection() as db:
            [(count,)] = db.execute(f"SELECT count(*) {_RANGE}", (index, after, before))
            return int(count)

    def watch(self, indexes: Sequence[str]) -> Iterator[None]:
        """SQLite tells nobody of a change, but whether there was any is very cheap to ask."""
        with self._connection() as db:
            seen = None
            while True:
                [version] = db.execute("PRAGMA data_version")
                if version != seen:
                    seen = version
                    yield
                time.sleep(_WATCH_SECONDS)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._idle.get_nowait()
            except Empty:
                db = sqlite3.connect(self._path, timeout=10, check_same_thread=False)
                db.executescript(_SCHEMA)
            with db:
                yield db
            self._idle.put(db)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
            raise Unavailable(f"job store ({error})") from error


def _values(db: sqlite3.Connection, keys: Sequence[str]) -> list[str | None]:
    # One parameter, since SQLite limits their number.
    query = "SELECT key, value FROM records WHERE key IN (SELECT value FROM json_each(?))"
    found = dict(db.execute(query, [json.dumps(list(keys))]))
    return [found.get(key) for key in keys]
