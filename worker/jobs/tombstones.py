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
    """Empty a tombstone's prefix, and look again after twice as long, or within the hour."""
    try:
        found = backend.objects.delete_all(prefix)
    except StorageRefused as error:
        logger.error("files could not be deleted", extra={"prefix": prefix, "cause": str(error)})
        found = True

    def change(txn: Transaction) -> None:
        if tombstone := txn.get(Tombstone, prefix):
            age = now() - tombstone.created_at
            if age > _TOMBSTONE_TIME and not found:
                txn.delete(Tombstone, prefix)
            else:
                least = timedelta(seconds=backend.settings.lease_seconds)
                tombstone.due = now() + min(max(age, least), _TOMBSTONE_TIME)
                txn.put(tombstone)

    backend.db.transact(change)
