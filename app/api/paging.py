"""Lists, a page at a time. A cursor is a place in an index, so later changes do not shift it."""

from typing import TypeVar

from worker.stores.database import Database, Record
from worker.stores.job_store import END

_R = TypeVar("_R", bound=Record)


def newest_first(
    db: Database, kind: type[_R], index: str, cursor: str | None, limit: int
) -> tuple[list[_R], str | None]:
    """A page of records, and the cursor of the next page if there is one."""
    before = cursor.replace("~", " ") if cursor else END
    members = db.store.scan(index, before=before, limit=limit + 1, reverse=True)
    following = members[limit - 1].replace(" ", "~") if len(members) > limit else None
    return db.load(kind, members[:limit]), following
