"""Work as a graph of short steps, which the library and the service both run.

A step is a function from stored files to stored files. It is safe to repeat, and it is the only
unit of recovery. This module imports no part of the engine, so that a scheduler stays small.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol, cast

from pydantic import Field, JsonValue

from segcore._util.arrays import Bytes
from segcore.params.group import Group
from segcore.progress import Phase


class Step(Group):
    """One step of a workflow. It is plain JSON, small enough for a job store."""

    kind: str
    """What it does, such as `track`."""
    index: int = 0
    """Tells it from the other steps of its kind."""
    needs: tuple[str, ...] = ()
    """Names of the steps that must finish before it starts. They may be planned after it."""
    urgent: bool = False
    """It is a link in a serial chain, so it goes before the other ready steps of its workflow."""
    phase: Phase
    frames: int = 0
    """How many frames it adds to the progress of its phase."""
    weight: float = 0
    """Its share of the whole workflow's time. The shares of all steps add up to about 1."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    output: bool = False
    """Whether the files that it writes are the workflow's output, rather than scratch."""

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.index}"

    def numbers(self, *names: str) -> list[int]:
        """Some arguments that are whole numbers."""
        return [cast(int, self.arguments[name]) for name in names]


class Resources(Group):
    """What a workflow has to itself on one machine. It changes the time, and never the result."""

    cores: int | None = None
    """Knowing them allows longer steps."""
    scratch_bytes: int = 0
    """Room for decoded frames, where steps' files are local."""


class Workspace(Protocol):
    """All that a running step may read and write."""

    @property
    def folder(self) -> Path:
        """An empty local folder. The files left in it are kept if the step returns."""
        ...

    @property
    def source(self) -> Path | Callable[[], BinaryIO]:
        """The video: a file or folder, or a call that opens a seekable file."""
        ...

    @property
    def threads(self) -> int:
        """Cores that the step may use now: 1, unless some idle. It never changes the output."""
        ...

    def open(self, step: str, file: str) -> BinaryIO:
        """Open a file that a finished step wrote, seekable. Raises FileNotFoundError."""
        ...

    def open_result(self, file: str) -> BinaryIO:
        """Likewise for a file of the result that an export, an object or a regrouping reads."""
        ...

    @property
    def result_key(self) -> str:
        """Tells that result from all others that the process will read, for caches."""
        ...

    @property
    def object_names(self) -> Sequence[str]:
        """The objects that that result has a file for."""
        ...

    def report(self, frames_done: int, preview: Callable[[], Bytes] | None = None) -> None:
        """Say how many of the step's frames are done. It raises once the work is cancelled.

        Call it at least once a second, from the thread that runs the step.
        """
        ...


class Workflow(Protocol):
    """A segmentation, a regrouping, an export or the tracking of objects, as a pydantic model.

    It is finished when no step is left. Among steps that are ready, urgent ones run first, and
    then those that were planned earlier.
    """

    def first_steps(self) -> Sequence[Step]:
        """The steps that are known before any file is read."""
        ...

    def run(self, step: Step, workspace: Workspace) -> Sequence[Step]:
        """Run one step. Returns the further steps that it has planned, if any."""
        ...
