"""What each kind of export provides, so that it can be made chunk by chunk."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

from segcore.formats.stored import StoredResult
from segcore.pipeline.objects import ObjectTracking
from segcore.pipeline.steps import Step
from segcore.results.exports.containers import Container
from segcore.results.exports.fields import Export
from segcore.results.exports.job import ExportJob

_Spec = TypeVar("_Spec", bound=Export)


class Writer(ABC, Generic[_Spec]):
    """One kind of export. Each step makes its own, so only stored files pass between steps."""

    in_order = False
    """Whether each chunk waits for the one before, whose step is then its job's `earlier`."""

    def __init__(self, result: StoredResult, spec: _Spec) -> None:
        self.result, self.spec = result, spec

    @property
    @abstractmethod
    def container(self) -> Container:
        """The kind of file."""

    @abstractmethod
    def contents(self, job: ExportJob) -> Iterable[Any]:
        """What the container takes, for each frame of `job.span`."""

    @property
    def cost(self) -> float:
        """Rough CPU seconds for a million pixels. It sets the length of the chunks."""
        return 0.03

    @property
    def needs_source(self) -> bool:
        """Whether the source's pictures are read."""
        return True

    @property
    def shortest_chunk(self) -> int:
        """Frames. Raise it if each chunk has a cost of its own, such as a `lead_in`."""
        return 8

    @property
    def lead_in(self) -> int:
        """The frames' worth of work that each chunk but the first spends on looking back."""
        return 0

    def check(self) -> None:
        """Raise ResultError if the export cannot be made. It must be quick, and reads no frame."""
        self.result.require_labels()

    def plan(self, job: ExportJob) -> ObjectTracking | None:
        """Work out once what all chunks need, as files that `job.planned` will open.

        It may return an object to track before any chunk is written, which `job.tracked` opens.
        """
        return None

    def preparation(self) -> Sequence[Step]:
        """Steps that store what the chunks need, each made with `step_over`.

        Their weights count against 1 for the writing of all chunks.
        """
        return ()

    def prepare(self, step: Step, job: ExportJob) -> Sequence[Step]:
        """Run one of those steps, leaving files in `job.workspace.folder`. It may plan more."""
        raise NotImplementedError

    def needs(self, chunk: range) -> tuple[str, ...]:
        """Those of them that must finish before these frames are written."""
        return ()


def step_over(
    kind: str, index: int, span: range, needs: Iterable[str] = (), weight: float = 0
) -> Step:
    """A step whose job has these frames as its `span`."""
    return Step(
        kind=kind,
        index=index,
        needs=tuple(needs),
        phase="export",
        weight=weight,
        arguments={"start": span.start, "stop": span.stop},
    )
