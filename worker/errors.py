"""The ways in which the service refuses a request or fails to serve it."""

import errno

from segcore.errors import SegcoreError


class NotFound(SegcoreError):
    """No such record or file, as far as this tenant can tell."""


class Conflict(SegcoreError):
    """The request does not suit the record's present state."""


class TooLarge(SegcoreError):
    """A body or a video is past the limit on size."""


class QueueFull(SegcoreError):
    """The tenant has as many queued jobs as it may."""


class Unavailable(Exception):
    """A store cannot be reached. A write that raised this may still have taken effect."""

    def __init__(self, store: str) -> None:
        super().__init__(store)
        self.store = store

    def __str__(self) -> str:
        return f"The {self.store} is unavailable."

    @property
    def cause(self) -> str:
        """For the operator, and not for callers: it can name hosts and buckets."""
        return repr(self.__cause__)


def is_disk_full(error: BaseException | None) -> bool:
    """Whether a write ran out of space or quota, however libraries have wrapped the error."""
    while error is not None:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return True
        error = error.__cause__ or error.__context__
    return False
