"""Running one workflow's steps as part of another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from segcore._util.arrays import Bytes
from segcore.pipeline.steps import Step, Workflow, Workspace


@dataclass(frozen=True)
class Nested:
    """A workflow inside another, where its steps' names start with `prefix` and a dot.

    The outer workflow plans `first_steps()`, and hands each step with that prefix to `run`. The
    inner one's output becomes scratch: an outer step needs, and opens, `name_of` its last step.
    """

    prefix: str
    workflow: Workflow
    share: float
    """Of the outer workflow's time."""

    def first_steps(self) -> list[Step]:
        return self._outside(self.workflow.first_steps())

    def name_of(self, inner: str) -> str:
        return f"{self.prefix}.{inner}"

    def run(self, step: Step, workspace: Workspace) -> list[Step]:
        cut = len(self.prefix) + 1
        needs = tuple(name[cut:] for name in step.needs)
        inner = step.model_copy(update={"kind": step.kind[cut:], "needs": needs})
        return self._outside(self.workflow.run(inner, _Inside(self, workspace)))

    def _outside(self, steps: Sequence[Step]) -> list[Step]:
        return [
            step.model_copy(
                update={
                    "kind": self.name_of(step.kind),
                    "needs": tuple(map(self.name_of, step.needs)),
                    "weight": step.weight * self.share,
                    "output": False,
                }
            )
            for step in steps
        ]


@dataclass(frozen=True)
class _Inside:
    nested: Nested
    outer: Workspace

    @property
    def folder(self) -> Path:
        return self.outer.folder

    @property
    def source(self) -> Path | Callable[[], BinaryIO]:
        return self.outer.source

    @property
    def threads(self) -> int:
        return self.outer.threads

    @property
    def result_key(self) -> str:
        return self.outer.result_key

    @property
    def object_names(self) -> Sequence[str]:
        return self.outer.object_names

    def open(self, step: str, file: str) -> BinaryIO:
        return self.outer.open(self.nested.name_of(step), file)

    def open_result(self, file: str) -> BinaryIO:
        return self.outer.open_result(file)

    def report(self, frames_done: int, preview: Callable[[], Bytes] | None = None) -> None:
        self.outer.report(frames_done, preview)
