"""What one process of the service works with: settings, both stores, and scratch space."""

import fcntl
import os
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from pydantic import BaseModel

from worker.disk import BallastedJobStore, Disk
from worker.locks import locked
from worker.settings import WorkerSettings
from worker.stores.database import Database
from worker.stores.folder import FolderObjectStore
from worker.stores.job_store import JobStore
from worker.stores.object_store import ObjectStore


class Backend:
    def __init__(self, settings: WorkerSettings) -> None:
        self.settings = settings
        folder = settings.data_dir.resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.disk = Disk(folder)
        if self.disk.is_exhausted():
            self.disk.drop_ballast()
        _make_private(folder, settings)
        self._scratch = _claim_scratch(folder / "scratch")
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self.db = Database(_job_store(settings, self.disk))
        self.objects = open_object_store(settings)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder that is removed afterwards, or by the next process if we are killed."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def put_json(self, key: str, value: BaseModel) -> None:
        with self.scratch() as folder:
            (folder / "json").write_text(value.model_dump_json(), encoding="utf-8")
            self.objects.put(key, folder / "json")


def open_object_store(settings: WorkerSettings) -> ObjectStore:
    if settings.s3_bucket is None:
        return FolderObjectStore(settings.data_dir.resolve() / "objects")
    from worker.stores.s3 import S3ObjectStore  # boto3 takes a quarter of a second to import.

    return S3ObjectStore(
        settings.s3_bucket, settings.s3_endpoint_url, settings.s3_public_endpoint_url
    )


def _job_store(settings: WorkerSettings, disk: Disk) -> JobStore:
    if settings.redis_url is None:
        return BallastedJobStore(settings.data_dir.resolve() / "jobs.sqlite", disk)
    from worker.stores.redis import RedisJobStore

    return RedisJobStore(settings.redis_url.get_secret_value())


def _make_private(folder: Path, settings: WorkerSettings) -> None:
    """It holds every tenant's videos, and the secret that signs links.

    The folder itself may have been made for other things too, so only what is ours is closed.
    """
    for name in ("scratch", *([] if settings.s3_bucket else ["objects"])):
        (folder / name).mkdir(mode=0o700, exist_ok=True)
    if settings.redis_url is None:  # SQLite gives its other files the mode of this one.
        with suppress(FileExistsError):
            (folder / "jobs.sqlite").touch(mode=0o600, exist_ok=False)
    for path in (folder / "scratch", folder / "objects", *folder.glob("jobs.sqlite*")):
        with suppress(OSError):  # It is missing, or another user's, whose business it then is.
            path.chmod(path.stat().st_mode & ~0o077)


def _claim_scratch(root: Path) -> Path:
    """Make a folder that stays locked while this process lives, and remove those of the dead."""
    with locked(root):
        for folder in root.iterdir():
            with suppress(OSError), locked(folder, wait=False):
                shutil.rmtree(folder)
        own = Path(mkdtemp(dir=root))
        fcntl.flock(os.open(own, os.O_RDONLY), fcntl.LOCK_EX)
    return own
