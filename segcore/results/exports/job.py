"""What one step of an export works with: its frames, its workspace and its progress."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat
from typing import TypeVar

from segcore._util.arrays import Bytes, Ints
from segcore.formats.stored import StoredResult
from segcore.pipeline.steps import Workspace
from segcore.results.exports.fields import Export
from segcore.video.reader import Frame

_Item = TypeVar("_Item")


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
        self, result: StoredResult, spec: Export, span: range, workspace: Workspace
    ) -> None:
        self.result, self.spec, self.workspace = result, spec, workspace
        self.size = result.manifest.width, result.manifest.height
        self.span = span
        """The frames of this step."""
        self.whole = result.span(spec.first_frame, spec.last_frame)
        """The frames of the export."""

    def read(self, span: range, source: bool) -> Generator[ResultFrame, None, None]:
        """Any consecutive frames of the result, with or without their source."""
        labels = self.result.iter_labels(span.start, span.stop - 1, self.spec.regions)
        with closing(labels), closing(self.result.source.frames(span)) as frames:
            yield from map(ResultFrame, span, labels, frames if source else repeat(None))

    def counted(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Report one more frame as each item is done with. Raises once the export is cancelled."""
        for done, item in enumerate(items, 1):
            yield item
            self.workspace.report(done)

    def number(self, frame: int) -> str:
        """What stands for a frame in the name of its file."""
        return f"{frame:06d}"
