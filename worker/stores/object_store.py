"""The object store: immutable files under slash-separated keys."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from segcore.errors import SegcoreError
from worker.errors import NotFound


class StorageRefused(SegcoreError):
    """The object store answers, and will refuse again until its operator changes something."""


class SignedUrl(NamedTuple):
    url: str
    expires_at: datetime


class Download(NamedTuple):
    place: Path | str
    """A file to serve, or an expiring URL."""
    etag: str | None = None
    """The one that the URL answers with, in its quotes."""
    size: int | None = None
    """Of what the URL answers with."""


class ObjectStore(Protocol):
    """A prefix ends in a slash.

    A missing key raises `NotFound`, an error that will pass `Unavailable`, and one that will not
    `StorageRefused`.
    """

    def ping(self) -> None:
        """Check that the store answers, creating its folder or bucket if there is none."""

    def put(self, key: str, path: Path) -> None:
        """Store a file whole or not at all. The file must not be changed afterwards."""

    def copy(self, key: str, target: str) -> None:
        """Copy within the store, without the bytes passing through this process."""

    def open(self, key: str) -> BinaryIO:
        """A seekable reader that transfers only what is read."""

    def read(self, key: str) -> bytes:
        """A whole file, in one request."""

    def locate(self, key: str, headers: dict[str, str], seconds: int) -> Download:
        """Where a caller gets the file. A URL answers with these Content-* headers."""

    def keys(self, prefix: str) -> Iterator[str]: ...

    def delete_all(self, prefix: str) -> bool:
        """Delete files, their old versions and unfinished uploads, or raise if any stay.

        Returns whether there were any.
        """

    def begin_upload(self, key: str) -> str:
        """Start an upload in parts, numbered from 1, and return its id."""

    def part_url(
        self, key: str, upload: str, number: int, size: int, seconds: int
    ) -> SignedUrl | None:
        """A URL to PUT a part to, or None if parts must come through `put_part`.

        It lasts less than `seconds` if the credentials that sign it end sooner.
        """

    def put_part(self, key: str, upload: str, number: int, path: Path) -> None: ...

    def part_sizes(self, key: str, upload: str) -> dict[int, int]:
        """The parts that have arrived. Raises `NotFound` once the upload is finished."""

    def finish_upload(self, key: str, upload: str) -> None:
        """Join the parts. No part can change the file afterwards."""


def missing() -> NotFound:
    return NotFound("file_missing", "The file is no longer in storage.")


def refused(reason: str) -> StorageRefused:
    """The reason is shown to callers, so it names no host, bucket or key."""
    return StorageRefused("storage_refused", f"The object store refused: {reason}.")
