"""What one step of an export works with: its frames, its workspace and its progress."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import PurePath
from typing import BinaryIO, TypeVar

from segcore._util.arrays import Bytes, Ints
from segcore.formats.objects import StoredObject
from segcore.formats.stored import StoredResult
from segcore.pipeline.objects import LAST_STEP, OBJECT_FILE
from segcore.pipeline.steps import Step, Workspace
from segcore.results.exports.fields import Export
from segcore.video.reader import Frame
from segcore.video.sequence import frame_numbers

_Item = TypeVar("_Item")

PLAN = Step(kind="plan_export", phase="export")
TRACKING = "thing"
"""What the names of the steps that track an export's own object begin with."""


@dataclass(frozen=True)
class ResultFrame:
    """One frame of a result, at the exported level."""

    index: int
    labels: Ints
    source: Frame | None

    def rgb(self, size: tuple[int, int] | None = None) -> Bytes:
        """The source's picture, at the result's size or shrunk to (width, height)."""
        assert self.source is not None, "the frame was read without its source"
        return self.source.rgb(size)


class ExportJob:
    """One step of an export."""

    def __init__(
        self, result: StoredResult, spec: Export, step: Step, workspace: Workspace
    ) -> None:
        self.result, self.spec, self.workspace = result, spec, workspace
        self.size = result.manifest.width, result.manifest.height
        self.span = range(*step.numbers("start", "stop")) if step.arguments else range(0)
        """The frames of this step."""
        self.earlier = step.needs[-1] if step.needs else None
        """The last of the steps that this one has waited for."""
        self.whole = result.span(spec.first_frame, spec.last_frame)
        """The frames of the export."""
        self._done = 0

    def read(self, span: range, source: bool) -> Generator[ResultFrame, None, None]:
        """Any consecutive frames of the result, with or without their source."""
        labels = self.result.iter_labels(span.start, span.stop - 1, self.spec.regions)
        with closing(labels), closing(self.result.source.frames(span)) as frames:
            yield from map(ResultFrame, span, labels, frames if source else repeat(None))

    def counted(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Report one more frame as each item is done with. Raises once the export is cancelled."""
        for item in items:
            yield item
            self._done += 1
            self.tick()

    def tick(self) -> None:
        """Show that the step is alive while no frame is finished. Raises once it is cancelled."""
        self.workspace.report(self._done)

    def has_spare_core(self) -> bool:
        """Whether a core is idle now, so that work may run ahead on another thread."""
        return self.workspace.threads > 1

    def planned(self, file: str) -> BinaryIO:
        """Open a file that the first step wrote."""
        return self.workspace.open(PLAN.name, file)

    def tracked(self) -> StoredObject:
        """Open the object that the writer's `plan` asked for."""
        return StoredObject(self.workspace.open(f"{TRACKING}.{LAST_STEP}", OBJECT_FILE), "matte")

    def number(self, frame: int) -> str:
        """What stands for a frame in the name of its file."""
        if not self.spec.source_numbers:
            return f"{frame:06d}"
        if self._numbers is None:
            return f"{self.result.manifest.frames.source_index[frame]:06d}"
        number = self._numbers[frame]
        spelt = re.findall(rf"(?<!\d)0*{number}(?!\d)", PurePath(self.source_files[frame]).name)
        return str(spelt[-1] if spelt else number)

    @cached_property
    def source_files(self) -> list[str]:
        """If the source is a sequence of images, each frame's file."""
        manifest = self.result.manifest
        if manifest.format_version == 1:  # It did not record them.
            return self.result.source.plan().files or []
        return manifest.frames.file or []

    @cached_property
    def _numbers(self) -> list[int] | None:
        return frame_numbers(self.source_files)
