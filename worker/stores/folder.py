"""The object store in a local folder."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from worker.errors import Unavailable
from worker.locks import locked
from worker.stores.object_store import Download, missing, refused


class FolderObjectStore:
    """Names that start with a dot are unfinished files and uploads."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def ping(self) -> None:
        with suppress(OSError):
            self._root.mkdir(parents=True, exist_ok=True)
        if not os.access(self._root, os.W_OK | os.X_OK):
            raise Unavailable("object store")

    def put(self, key: str, path: Path) -> None:
        target = self._root / key
        target.parent.mkdir(parents=True, exist_ok=True)
        with _atomically(target) as draft:
            _link_or_copy(path, draft)

    def copy(self, key: str, target: str) -> None:
        with _found():
            self.put(target, self._root / key)

    def open(self, key: str) -> BinaryIO:
        with _found():
            return (self._root / key).open("rb")

    def read(self, key: str) -> bytes:
        with _found():
            return (self._root / key).read_bytes()

    def locate(self, key: str, headers: dict[str, str], seconds: int) -> Download:
        if not (self._root / key).is_file():
            raise missing()
        return Download(self._root / key)

    def keys(self, prefix: str) -> Iterator[str]:
        # Not rglob, which fails if a folder is deleted meanwhile.
        walk = os.walk(self._root / prefix)
        paths = (Path(folder, name) for folder, _, names in walk for name in names)
        keys = (path.relative_to(self._root).as_posix() for path in paths)
        return iter(sorted(key for key in keys if "/." not in key))

    def delete_all(self, prefix: str) -> bool:
        existed = (self._root / prefix).exists()
        # Not rmtree, whose handler for errors differs between Python versions.
        for folder, _, names in os.walk(self._root / prefix, topdown=False):
            for name in names:
                _remove(Path(folder, name).unlink)
            _remove(Path(folder).rmdir)
        return existed

    def begin_upload(self, key: str) -> str:
        upload = uuid4().hex
        self._parts(key, upload).mkdir(parents=True)
        return upload

    def part_url(self, key: str, upload: str, number: int, size: int, seconds: int) -> None:
        return None

    def put_part(self, key: str, upload: str, number: int, path: Path) -> None:
        with _found(), _atomically(self._parts(key, upload) / str(number)) as draft:
            _link_or_copy(path, draft)

    def part_sizes(self, key: str, upload: str) -> dict[int, int]:
        with _found():
            parts = [part for part in self._parts(key, upload).iterdir() if part.name.isdigit()]
            return {int(part.name): part.stat().st_size for part in parts}

    def finish_upload(self, key: str, upload: str) -> None:
        parts = self._parts(key, upload)
        # A repeated request waits and finds no parts. It must not replace the checked file.
        with _found(), locked(parts):
            with _atomically(self._root / key) as draft, draft.open("wb") as whole:
                for number in sorted(self.part_sizes(key, upload)):
                    with (parts / str(number)).open("rb") as part:
                        shutil.copyfileobj(part, whole, 2**20)
            spent = parts.rename(parts.with_suffix(".spent"))
        shutil.rmtree(spent, ignore_errors=True)

    def _parts(self, key: str, upload: str) -> Path:
        return (self._root / key).with_name(f".{upload}")


@contextmanager
def _atomically(target: Path) -> Iterator[Path]:
    """Yield a path to write, which then becomes `target`, durably."""
    draft = target.with_name(f".{uuid4().hex}")
    try:
        yield draft
        _sync(draft)
        draft.replace(target)
        _sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def _remove(remove: Callable[[], None]) -> None:
    try:
        remove()
    except OSError as error:
        # Another process may be deleting too, or adding files. The tombstone brings us back.
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
            raise refused(f"a file cannot be deleted ({error.strerror})") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # Another file system, or one without links.
        shutil.copyfile(source, target)


@contextmanager
def _found() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise missing() from None
