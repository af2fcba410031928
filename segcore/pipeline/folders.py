"""Workspaces on this machine: a folder for each step, inside one scratch folder."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from segcore._util.arrays import Bytes
from segcore.pipeline.steps import Step, Workflow
from segcore.video.decode.container import Location

Report = Callable[[int, Callable[[], Bytes] | None], None]

_THREADS = "threads"  # A file whose length is their number.


@dataclass(frozen=True)
class LocalJob:
    """A workflow with the places of its files."""

    workflow: Workflow
    scratch: Path
    source: Location | Exception
    result: Path | Callable[[str], BinaryIO] | None
    object_names: tuple[str, ...]

    @property
    def on_disk(self) -> bool:
        """Whether another process can find its files."""
        return not (callable(self.source) or callable(self.result))

    def allow_threads(self, count: int) -> None:
        """Tell the running steps, in whatever process, how many cores each may use."""
        (self.scratch / _THREADS).write_bytes(bytes(count))

    def run(self, step: Step, report: Report) -> Sequence[Step]:
        folder = self.scratch / step.name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return self.workflow.run(step, _Workspace(self, folder, report))


@dataclass(frozen=True)
class _Workspace:
    job: LocalJob
    folder: Path
    listener: Report

    @property
    def source(self) -> Location:
        if isinstance(self.job.source, Exception):
            raise self.job.source
        return self.job.source

    @property
    def threads(self) -> int:
        try:
            return (self.job.scratch / _THREADS).stat().st_size or 1
        except FileNotFoundError:
            return 1

    @property
    def result_key(self) -> str:
        return str(self.job.scratch)

    @property
    def object_names(self) -> Sequence[str]:
        return self.job.object_names

    def open(self, step: str, file: str) -> BinaryIO:
        return (self.job.scratch / step / file).open("rb")

    def open_result(self, file: str) -> BinaryIO:
        result = self.job.result
        if result is None:
            raise FileNotFoundError(file)
        return result(file) if callable(result) else (result / file).open("rb")

    def report(self, frames_done: int, preview: Callable[[], Bytes] | None = None) -> None:
        self.listener(frames_done, preview)
