"""Keeping room in the data folder, so that a disk that fills up can always be emptied again."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from worker.errors import is_disk_full
from worker.stores.job_store import Change
from worker.stores.sqlite import SqliteJobStore

_RESERVE_BYTES = 256 * 2**20


class Disk:
    """New work is refused before the reserve is touched, and running work when half is gone.

    Other programs can still fill the disk. For that there is a ballast file, which is given up
    when the job store has no room to record a deletion.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._ballast = folder, folder / "ballast"
        self._reserve = min(_RESERVE_BYTES, shutil.disk_usage(folder).total // 10)

    def has_room(self, bytes_to_come: int = 0) -> bool:
        return self._free() - bytes_to_come >= self._reserve

    def check(self, bytes_to_come: int = 0) -> None:
        if not self.has_room(bytes_to_come):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def is_exhausted(self) -> bool:
        return self._free() < self._reserve / 2

    def keep_ballast(self) -> None:
        size = self._reserve // 32
        if not self._ballast.exists() and self.has_room(size):
            with suppress(OSError):
                self._ballast.write_bytes(os.urandom(size))  # Zeros might be compressed away.

    def drop_ballast(self) -> None:
        self._ballast.unlink(missing_ok=True)

    def _free(self) -> int:
        return shutil.disk_usage(self._folder).free


class BallastedJobStore(SqliteJobStore):
    def __init__(self, path: Path, disk: Disk) -> None:
        super().__init__(path)
        self._disk = disk

    def commit(self, change: Change) -> bool:
        try:
            return super().commit(change)
        except OSError as error:
            if not is_disk_full(error):
                raise
            self._disk.drop_ballast()
            return super().commit(change)
