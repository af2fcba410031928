"""The calls that the API's helper processes run: whatever decodes a video for a request."""

from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from segcore.results.exports.spec import ExportSpec, View
from segcore.video.facts import VideoInfo
from worker.backend import open_object_store
from worker.run.child import Link
from worker.settings import WorkerSettings
from worker.stores.object_store import ObjectStore

if TYPE_CHECKING:
    from segcore.results.result import Result

Location = tuple[str, str]
"""A result's prefix, and the key of its source."""

_settings: WorkerSettings


def warm(link: Link, settings: WorkerSettings) -> None:
    import segcore.results.still  # noqa: F401
    from segcore.video.warm import warm_up

    global _settings
    _settings = settings
    _objects()
    warm_up()


def probe(link: Link, video: Path | str) -> VideoInfo:
    """Check a local file, or a stored one by its key."""
    from segcore.video.probe import probe

    if isinstance(video, Path):
        return probe(video, _settings.limits)
    with _objects().open(video) as file:
        return probe(file, _settings.limits)


def check_export(link: Link, location: Location, spec: ExportSpec) -> None:
    _result(*location).check(spec)


def still(
    link: Link,
    location: Location,
    frame: int,
    view: View,
    regions: int | None,
    image_format: Literal["png", "jpeg"],
) -> bytes:
    from segcore.results.still import still

    return still(_result(*location), frame, view, regions=regions, image_format=image_format)


@cache
def _objects() -> ObjectStore:
    return open_object_store(_settings)


@lru_cache(maxsize=8)
def _result(prefix: str, source_key: str) -> "Result":
    from segcore.results.manifest import Manifest
    from segcore.results.result import Result

    objects = _objects()
    with objects.open(f"{prefix}manifest.json") as file:
        manifest = Manifest.parse(file.read())
    return Result(
        manifest, lambda name: objects.open(prefix + name), partial(objects.open, source_key)
    )
