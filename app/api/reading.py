"""The calls that the API's helper processes run: whatever decodes a video for a request."""

import gc
import threading
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, get_args

from segcore.results.exports.spec import ExportSpec, Style
from segcore.results.styles.options import StillOptions
from segcore.video.metadata import VideoInfo
from worker.backend import open_object_store
from worker.periodic import repeat
from worker.run.child import Link
from worker.settings import WorkerSettings
from worker.stores.object_store import ObjectStore

if TYPE_CHECKING:
    from segcore.results.result import Result

Location = tuple[str, str]
"""A result's prefix, and the key of its source."""

CACHED_RESULTS = 6

_settings: WorkerSettings
_results: "dict[Location, Result]" = {}
_lock = threading.Lock()
_dropped = threading.Event()


def warm(link: Link, settings: WorkerSettings) -> None:
    import segcore.results.still  # noqa: F401
    from segcore.video.warm import warm_up

    global _settings
    _settings = settings
    _objects()
    warm_up()
    if settings.s3_bucket is None:
        repeat(_close_deleted, 0.25, until=threading.Event())
    # Uploads need not wait for this, which on a new installation compiles.
    threading.Thread(target=_draw_every_view, daemon=True).start()


def _draw_every_view() -> None:
    """Load the drawing kernels on a result of one tiny frame, made without the engine."""
    import numpy as np

    from segcore.formats.shots import ShotHierarchy
    from segcore.formats.stored import StoredResult
    from segcore.params import Params
    from segcore.pipeline.given_labels import write_given_labels
    from segcore.results.still import still

    labels = np.tile(np.repeat(np.array([1, 2], np.int32), 8), (16, 1))
    colours, params = np.zeros((3, 3), np.uint8), Params(outputs=("labels",))
    shot = ShotHierarchy(0, 0, 2, np.array([[1, 2]], np.int32), np.ones(1, np.float32), None)
    with TemporaryDirectory() as scratch:
        folder, source = Path(scratch), Path(scratch, "source.y4m")
        source.write_bytes(b"YUV4MPEG2 W16 H16 F25:1 Cmono\nFRAME\n" + bytes(256))
        manifest = write_given_labels(source, [labels], folder / "out", params, colours, [shot])
        for view in get_args(Style):
            still(StoredResult.in_folder(folder / "out", manifest, source), 0, view)


def probe(link: Link, video: Path | str) -> VideoInfo:
    """Check a local file, or a stored one by its key."""
    from segcore.video.probe import probe

    if isinstance(video, Path):
        return probe(video, _settings.limits)
    with _objects().open(video) as file:
        return probe(file, _settings.limits)


def check_export(link: Link, location: Location, spec: ExportSpec) -> None:
    _result(location).check(spec)


def still(link: Link, location: Location, frame: int, options: StillOptions) -> bytes:
    from segcore.results.still import still

    return still(_result(location), frame, options)


@cache
def _objects() -> ObjectStore:
    return open_object_store(_settings)


def _result(location: Location) -> "Result":
    """Keep the last few open: each holds its decoders' places, and what styles have drawn."""
    with _lock:
        result = _results.pop(location, None)
    if result is None:
        result = _open(*location)
    with _lock:
        _results[location] = result
        if len(_results) > CACHED_RESULTS:
            del _results[next(iter(_results))]
            _dropped.set()
    return result


def _close_deleted() -> None:
    """A deleted file keeps its space for as long as it is open, and any process may delete it."""
    with _lock:
        deleted = [place for place in _results if not any(_objects().keys(place[0]))]
        for location in deleted:
            del _results[location]
    if deleted or _dropped.is_set():
        _dropped.clear()
        gc.collect()


def _open(prefix: str, source_key: str) -> "Result":
    from segcore.formats.manifest import Manifest
    from segcore.results.result import Result

    objects = _objects()
    with objects.open(f"{prefix}manifest.json") as file:
        manifest = Manifest.parse(file.read())
    return Result(
        manifest, lambda name: objects.open(prefix + name), partial(objects.open, source_key)
    )
