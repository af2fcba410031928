"""Stored results, as a helper process keeps them open, and the previews that it makes of them.

The engine is imported inside the calls: the process that names them stays small.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, BinaryIO
from weakref import WeakSet

from segcore.errors import SegcoreError
from segcore.objects.prompts import Prompts
from worker.backend import open_object_store
from worker.errors import NotFound
from worker.jobs.results import ResultLocation
from worker.periodic import repeat
from worker.settings import WorkerSettings

if TYPE_CHECKING:
    from segcore.results.result import Result

logger = logging.getLogger(__name__)

CACHED_RESULTS = 6


class OpenResults:
    """The last few stay open: each holds its decoders' places, and what styles have drawn."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.objects = open_object_store(settings)
        self._results: dict[ResultLocation, Result] = {}
        self._files: dict[ResultLocation, WeakSet[BinaryIO]] = {}
        self._lock = threading.Lock()
        if settings.s3_bucket is None:
            repeat(self._close_deleted, 0.25, until=threading.Event())

    @contextmanager
    def use(self, location: ResultLocation) -> Iterator["Result"]:
        with self._lock:
            result = self._results.pop(location, None)
            self._results[location] = result = self._open(location) if result is None else result
            for place in list(self._results)[:-CACHED_RESULTS]:
                self._close(place)
            yield result

    def _close_deleted(self) -> None:
        """A deleted file keeps its space while it is open, and any process may delete it."""
        with self._lock:
            for place in list(self._results):
                if not any(self.objects.keys(place.prefix)):
                    self._close(place)

    def _close(self, location: ResultLocation) -> None:
        """Its files are not left to the collector, since a cache or a traceback may hold it."""
        del self._results[location]
        for file in list(self._files.pop(location)):
            file.close()

    def _open(self, location: ResultLocation) -> "Result":
        from segcore.formats.manifest import MANIFEST, Manifest
        from segcore.formats.objects import object_file
        from segcore.results.result import Result

        store, keys = self.objects, {object_file(name): key for name, key in location.objects}
        files = WeakSet[BinaryIO]()

        def open_key(key: str) -> BinaryIO:
            files.add(file := store.open(key))
            return file

        def open_file(name: str) -> BinaryIO:
            try:
                return open_key(keys.get(name, location.prefix + name))
            except NotFound:
                raise FileNotFoundError(name) from None

        # A result whose objects have changed has the manifest that it had.
        twins = (r for place, r in self._results.items() if place.prefix == location.prefix)
        manifest = next((twin.manifest for twin in twins), None)
        if manifest is None:
            manifest = Manifest.parse(store.read(location.prefix + MANIFEST))
        names = [name for name, _ in location.objects]
        self._files[location] = files
        return Result(manifest, open_file, partial(open_key, location.source_key), names)


_results: OpenResults


def warm_previews(settings: WorkerSettings) -> None:
    from segcore.objects.preview import warm

    global _results
    _results = OpenResults(settings)
    try:
        warm()
    except SegcoreError as error:  # As when `sam2` has no weights. The other tracker still works.
        logger.warning("a tracker could not be loaded", extra={"cause": error.message})


def preview(location: ResultLocation, name: str, prompts: Prompts, frame: int) -> bytes:
    """The object's mask in one frame, as a grey PNG."""
    from segcore.objects.preview import preview
    from segcore.results.images import encode_png

    with _results.use(location) as result:
        mask = preview(result, name, prompts, frame)
    return encode_png(mask.astype("uint8") * 255)
