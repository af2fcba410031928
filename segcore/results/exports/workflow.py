"""An export as steps: plan, whatever its writer prepares, a part for each chunk, and assemble."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, cast

from segcore.formats.stored import StoredResult
from segcore.params.group import Group
from segcore.pipeline.files import open_result
from segcore.pipeline.steps import Step, Workspace
from segcore.results.exports.coco import CocoWriter
from segcore.results.exports.containers import Part
from segcore.results.exports.job import ExportJob
from segcore.results.exports.labels import LabelsWriter
from segcore.results.exports.matte import MatteWriter
from segcore.results.exports.spec import ExportSpec
from segcore.results.exports.styled import STYLED_WRITERS
from segcore.results.exports.writer import Writer, step_over

_WRITERS: dict[str, type[Writer[Any]]] = {
    "matte": MatteWriter,
    "labels": LabelsWriter,
    "coco": CocoWriter,
    **STYLED_WRITERS,
}

_PART = "part"
_LONGEST_SECONDS = 3.0  # Other work waits about this long for a worker.
_SHORTEST_SECONDS = 0.4  # Under this, starting a step costs more than sharing the work saves.
_ASSEMBLY = 0.05


def checked_writer(result: StoredResult, spec: ExportSpec) -> Writer[Any]:
    """Raises ResultError if the spec names a frame, region or object that the result lacks."""
    result.span(spec.first_frame, spec.last_frame)
    writer = _WRITERS[spec.kind](result, spec)
    writer.check()
    return writer


class ExportWorkflow(Group):
    """Its one output is named `spec.file_name`, and does not depend on how steps were shared."""

    spec: ExportSpec

    def first_steps(self) -> Sequence[Step]:
        return [Step(kind="plan_export", phase="export")]

    def run(self, step: Step, workspace: Workspace) -> Sequence[Step]:
        result = open_result(workspace)
        if step.kind == "plan_export":
            return _plan(checked_writer(result, self.spec))
        writer = _WRITERS[self.spec.kind](result, self.spec)
        job = ExportJob(result, self.spec, _span(step), workspace)
        if step.kind == "write":
            writer.container.write(job, job.counted(writer.contents(job)), workspace.folder / _PART)
        elif step.kind == "assemble_export":
            parts = _parts(step, workspace)
            writer.container.join(job, parts, workspace.folder / self.spec.file_name)
        elif (nested := writer.nested()) and nested.owns(step):
            return nested.run(step, workspace)
        else:
            return writer.prepare(step, job)
        return ()


def _plan(writer: Writer[Any]) -> list[Step]:
    whole = writer.result.span(writer.spec.first_frame, writer.spec.last_frame)
    chunks = _chunks(writer, whole)
    preparation = writer.preparation(chunks)
    writes = [
        step_over(
            "write", index, chunk, writer.needs(index, preparation), len(chunk) / len(whole)
        ).model_copy(update={"frames": len(chunk)})
        for index, chunk in enumerate(chunks)
    ]
    assemble = step_over("assemble_export", 0, whole, (step.name for step in writes), _ASSEMBLY)
    steps = [*preparation, *writes, assemble.model_copy(update={"output": True})]
    nested = writer.nested()
    scale = (1 - (nested.share if nested else 0)) / sum(step.weight for step in steps)
    steps = [step.model_copy(update={"weight": scale * step.weight}) for step in steps]
    return [*(nested.first_steps() if nested else ()), *steps]


def _chunks(writer: Writer[Any], whole: range) -> list[range]:
    """Equal runs of frames: short enough to share the workers, and eight if they are worth it."""
    manifest = writer.result.manifest
    seconds = writer.cost * manifest.width * manifest.height / 1e6 * len(whole)
    shared = 2 ** int(math.log2(min(max(seconds / _SHORTEST_SECONDS, 1), 8)))
    count = min(
        max(math.ceil(seconds / _LONGEST_SECONDS), shared),
        max(len(whole) // writer.shortest_chunk, 1),
    )
    ends = [whole.start + len(whole) * index // count for index in range(count + 1)]
    return [range(start, stop) for start, stop in pairwise(ends)]


def _span(step: Step) -> range:
    return range(*(cast(int, step.arguments.get(end, 0)) for end in ("start", "stop")))


def _parts(step: Step, workspace: Workspace) -> Iterator[Part]:
    for name in step.needs:
        workspace.report(0)
        yield partial(workspace.open, name, _PART)
