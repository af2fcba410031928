"""The object store: immutable files under slash-separated keys."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Protocol

from worker.errors import NotFound


class ObjectStore(Protocol):
    """A missing key raises `NotFound`, and a store that cannot be reached `Unavailable`.

    A prefix ends in a slash.
    """

    def ping(self) -> None:
        """Check that the store answers, creating its folder or bucket if there is none."""

    def put(self, key: str, path: Path) -> None:
        """Store a file whole or not at all. The file must not be changed afterwards."""

    def fetch(self, key: str, path: Path) -> None:
        """Make a local copy, which must not be changed."""

    def open(self, key: str) -> BinaryIO:
        """A seekable reader that transfers only what is read."""

    def locate(self, key: str, headers: dict[str, str], seconds: int) -> Path | str:
        """A file to serve, or an expiring URL that answers with these Content-* headers."""

    def keys(self, prefix: str) -> Iterator[str]: ...

    def delete(self, key: str) -> None:
        """Deleting what is not there is no error."""

    def delete_all(self, prefix: str) -> bool:
        """Delete files and unfinished uploads. Returns whether there were any."""

    def begin_upload(self, key: str) -> str:
        """Start an upload in parts, numbered from 1, and return its id."""

    def part_url(self, key: str, upload: str, number: int, size: int, seconds: int) -> str | None:
        """An expiring URL to PUT a part to, or None if parts must come through `put_part`."""

    def put_part(self, key: str, upload: str, number: int, path: Path) -> None: ...

    def part_sizes(self, key: str, upload: str) -> dict[int, int]:
        """The parts that have arrived. Raises `NotFound` once the upload is finished."""

    def finish_upload(self, key: str, upload: str) -> None:
        """Join the parts. No part can change the file afterwards."""


def missing() -> NotFound:
    return NotFound("file_missing", "The file is no longer in storage.")
