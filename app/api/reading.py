"""The calls that the API's helper processes run: whatever decodes a video for a request."""

import threading
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from app.inputs import describe
from segcore.client.models.objects import DraftPrompts
from segcore.errors import SegcoreError
from segcore.objects.prompts import Prompts
from segcore.params import Params
from segcore.results.exports.spec import ExportSpec
from segcore.results.styles.options import StillOptions
from segcore.video.metadata import VideoInfo
from worker.jobs.results import ResultLocation
from worker.run.reading import OpenResults
from worker.settings import WorkerSettings

_settings: WorkerSettings
_results: OpenResults


def warm(settings: WorkerSettings) -> None:
    import segcore.results.still  # noqa: F401
    from segcore.results.styles import warm as styles
    from segcore.video import warm as video

    global _settings, _results
    _settings, _results = settings, OpenResults(settings)
    video.warm_up()
    # Uploads need not wait for this, which on a new installation compiles.
    threading.Thread(target=styles.warm_up, daemon=True).start()


def probe(video: Path | str) -> VideoInfo:
    """Check a local file, or a stored one by its key."""
    from segcore.video.probe import probe

    if isinstance(video, Path):
        return probe(video, _settings.limits)
    with _results.objects.open(video) as file:
        return probe(file, _settings.limits)


def check_export(location: ResultLocation, spec: ExportSpec) -> None:
    with _results.use(location) as result:
        result.check(spec)


def split_objects(
    location: ResultLocation | None, objects: dict[str, DraftPrompts]
) -> dict[str, DraftPrompts]:
    """Check prompts against a result, if there is one, and make several objects of a label map."""
    from segcore.objects import checks

    split: dict[str, DraftPrompts] = {}
    for name, prompts in objects.items():
        if location:
            with _results.use(location) as result:
                checks.check_prompts(result.manifest, prompts.as_type(Prompts))
        split |= checks.split_objects(name, prompts)
    return split


def regrouped_params(
    location: ResultLocation, changes: dict[str, Any], objects: list[str]
) -> Params:
    from segcore.pipeline.segmentation import regroup_params

    try:
        with _results.use(location) as result:
            return regroup_params(result.manifest, changes, objects)
    except ValidationError as error:
        raise SegcoreError("invalid_parameters", describe(error.errors())) from None


def still(location: ResultLocation, frame: int, options: StillOptions) -> bytes:
    from segcore.results.still import still

    with _results.use(location) as result:
        return still(result, frame, options)
