"""The calls that a worker's helper process runs. They touch only the local folder they are given.

The engine is imported inside them: the worker itself names these functions, and stays small.
"""

import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from segcore.client.models import JobProgress
from segcore.params import Params
from segcore.progress import Progress
from segcore.video.metadata import Limits
from worker.run.child import Link, Stopped

_PREVIEW_SECONDS = 0.5
_MEDIA_TYPES = {".json": "application/json", ".mp4": "video/mp4", ".mkv": "video/x-matroska"}


@dataclass(frozen=True)
class Workspace:
    """The layout of an attempt's scratch folder."""

    root: Path

    @property
    def source(self) -> Path:
        return self.root / "source"

    @property
    def work(self) -> Path:
        """The engine's work folder, or the result that an export reads."""
        return self.root / "work"

    @property
    def out(self) -> Path:
        return self.root / "out"


@dataclass(frozen=True)
class Report:
    progress: JobProgress
    preview: str | None
    """A JPEG, in base64."""


@dataclass(frozen=True)
class Snapshot:
    """A folder of links to a checkpoint's files. Whoever receives this removes it."""

    folder: Path


def warm(link: Link) -> None:
    from segcore.warm import warm_up

    warm_up()


def segment(
    link: Link,
    space: Workspace,
    params: Params,
    source_name: str,
    limits: Limits,
    threads: int,
    checkpoint_seconds: float,
) -> dict[str, str]:
    """Segment the source. Returns the media type of each file in `space.out`."""
    from segcore.run import segment_video

    def checkpoint(names: Sequence[str]) -> None:
        # Links let the engine go on, and delete its files, while the worker uploads them.
        folder = Path(mkdtemp(dir=space.root))
        for name in names:
            (folder / name).hardlink_to(space.work / name)
        link.tell(Snapshot(folder))
        if link.hurry.is_set():
            raise Stopped

    segment_video(
        space.source,
        space.out,
        params,
        _Reporter(link),
        work=space.work,
        checkpoint=checkpoint,
        checkpoint_seconds=checkpoint_seconds,
        hurry=link.hurry,
        limits=limits,
        threads=threads,
        source_name=source_name,
    )
    return {
        path.name: _MEDIA_TYPES.get(path.suffix, "application/octet-stream")
        for path in sorted(space.out.iterdir())
    }


def export(link: Link, space: Workspace, spec_json: str) -> dict[str, str]:
    """Export from the result in `space.work`. Returns the file's media type by its name."""
    from pydantic import TypeAdapter

    from segcore.results.exports.spec import ExportSpec
    from segcore.results.result import Result

    spec: ExportSpec = TypeAdapter(ExportSpec).validate_json(spec_json)
    space.out.mkdir()
    Result.open(space.work, space.source).export(spec, space.out / spec.file_name, _Reporter(link))
    return {spec.file_name: spec.media_type}


class _Reporter:
    """Passes progress on, with a preview now and then, and is where a call gets stopped."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._preview_due = 0.0

    def __call__(self, progress: Progress) -> None:
        import cv2

        # An export has no checkpoint to wait for.
        if self._link.stop.is_set() or (self._link.hurry.is_set() and progress.phase == "export"):
            raise Stopped
        preview = None
        if progress.preview and time.monotonic() >= self._preview_due:
            picture = cv2.cvtColor(progress.preview(), cv2.COLOR_RGB2BGR)
            _, jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])
            preview = base64.b64encode(jpeg.tobytes()).decode()
            self._preview_due = time.monotonic() + _PREVIEW_SECONDS
        state = JobProgress.model_validate(progress, from_attributes=True)
        self._link.tell(Report(state, preview))
