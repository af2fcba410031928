"""Stored results, as a helper process keeps them open, and the previews that it makes of them.

The engine is imported inside the calls: the process that names them stays small.
"""

import gc
import threading
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from segcore.objects.prompts import Prompts
from worker.backend import open_object_store
from worker.errors import NotFound
from worker.jobs.results import ResultLocation
from worker.periodic import repeat
from worker.run.child import Link
from worker.settings import WorkerSettings

if TYPE_CHECKING:
    from segcore.results.result import Result

CACHED_RESULTS = 6


class OpenResults:
    """The last few stay open: each holds its decoders' places, and what styles have drawn."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.objects = open_object_store(settings)
        self._results: dict[ResultLocation, Result] = {}
        self._lock = threading.Lock()
        self._dropped = threading.Event()
        if settings.s3_bucket is None:
            repeat(self._close_deleted, 0.25, until=threading.Event())

    def get(self, location: ResultLocation) -> "Result":
        with self._lock:
            result = self._results.pop(location, None)
        if result is None:
            result = self._open(location)
        with self._lock:
            self._results[location] = result
            if len(self._results) > CACHED_RESULTS:
                del self._results[next(iter(self._results))]
                self._dropped.set()
        return result

    def _close_deleted(self) -> None:
        """A deleted file keeps its space while it is open, and any process may delete it."""
        with self._lock:
            deleted = [place for place in self._results if not any(self.objects.keys(place.prefix))]
            for location in deleted:
                del self._results[location]
        if deleted or self._dropped.is_set():
            self._dropped.clear()
            gc.collect()

    def _open(self, location: ResultLocation) -> "Result":
        from segcore.formats.manifest import MANIFEST, Manifest
        from segcore.formats.objects import object_file
        from segcore.results.result import Result

        store, keys = self.objects, {object_file(name): key for name, key in location.objects}

        def open_file(name: str) -> BinaryIO:
            try:
                return store.open(keys.get(name, location.prefix + name))
            except NotFound:
                raise FileNotFoundError(name) from None

        # A result whose objects have changed has the manifest that it had.
        with self._lock:
            twins = (r for place, r in self._results.items() if place.prefix == location.prefix)
            manifest = next((twin.manifest for twin in twins), None)
        if manifest is None:
            with store.open(location.prefix + MANIFEST) as file:
                manifest = Manifest.parse(file.read())
        names = [name for name, _ in location.objects]
        return Result(manifest, open_file, partial(store.open, location.source_key), names)


_results: OpenResults


def warm_previews(link: Link, settings: WorkerSettings) -> None:
    from segcore.objects.preview import warm

    global _results
    _results = OpenResults(settings)
    warm()


def preview(link: Link, location: ResultLocation, name: str, prompts: Prompts, frame: int) -> bytes:
    """The object's mask in one frame, as a grey PNG."""
    from segcore.objects.preview import preview
    from segcore.results.images import encode_png

    mask = preview(_results.get(location), name, prompts, frame)
    return encode_png(mask.astype("uint8") * 255)
