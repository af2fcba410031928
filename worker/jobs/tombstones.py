"""Removing files, which happens only under a prefix that a tombstone names.

A token cannot stop a worker from writing to the object store, so a tombstone stays until the
prefix has long been found empty.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from worker.backend import Backend
from worker.errors import Unavailable
from worker.jobs.records import Tombstone
from worker.stores.database import Transaction, now
from worker.stores.object_store import StorageRefused

logger = logging.getLogger(__name__)

_TOMBSTONE_TIME = timedelta(hours=1)


def bury(txn: Transaction, prefix: str, after: timedelta = timedelta(0)) -> str:
    txn.put(Tombstone(id=prefix, created_at=now(), due=now() + after))
    return prefix


def purge(backend: Backend, prefixes: Iterable[str]) -> None:
    """Empty buried prefixes now if that works. The sweeper will come back for them anyway."""
    with suppress(Unavailable, StorageRefused):
        for prefix in prefixes:
            backend.objects.delete_all(prefix)


def revisit(backend: Backend, prefix: str) -> None:
    """Empty a due tombstone's prefix, and look again after twice as long, or within the hour."""

    def postpone(txn: Transaction) -> Tombstone | None:
        """First, so that only one of the many sweepers does the work."""
        tombstone = txn.get(Tombstone, prefix)
        if tombstone is None or tombstone.due > now():
            return None
        least = timedelta(seconds=backend.settings.lease_seconds)
        tombstone.due = now() + min(max(now() - tombstone.created_at, least), _TOMBSTONE_TIME)
        txn.put(tombstone)
        return tombstone

    if not (tombstone := backend.db.transact(postpone)):
        return
    try:
        found = backend.objects.delete_all(prefix)
    except StorageRefused as error:
        logger.error("files could not be deleted", extra={"prefix": prefix, "cause": str(error)})
        return

    def remove(txn: Transaction) -> None:
        if txn.get(Tombstone, prefix) == tombstone:  # Or it has been buried again.
            txn.delete(Tombstone, prefix)

    if not found and now() - tombstone.created_at > _TOMBSTONE_TIME:
        backend.db.transact(remove)
