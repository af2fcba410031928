"""An export as steps: plan, whatever its writer prepares, a part for each chunk, and assemble."""

import math
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import Any

from segcore.formats.stored import StoredResult
from segcore.params.group import Group
from segcore.pipeline.files import open_result
from segcore.pipeline.nesting import Nested
from segcore.pipeline.objects import LAST_STEP, ObjectTracking
from segcore.pipeline.steps import Step, Workspace
from segcore.results.exports.coco import CocoWriter
from segcore.results.exports.containers import Part
from segcore.results.exports.coordinates import CoordinatesWriter
from segcore.results.exports.flow import FlowWriter
from segcore.results.exports.indices import IndicesWriter
from segcore.results.exports.job import PLAN, TRACKING, ExportJob
from segcore.results.exports.labels import LabelsWriter
from segcore.results.exports.matte import MatteWriter
from segcore.results.exports.render import LinesWriter, RenderWriter
from segcore.results.exports.spec import ExportSpec
from segcore.results.exports.tracks import TracksWriter
from segcore.results.exports.vectors import SvgWriter
from segcore.results.exports.writer import Writer, step_over
from segcore.video.index import FrameIndex

_WRITERS: dict[str, type[Writer[Any]]] = {
    "matte": MatteWriter,
    "labels": LabelsWriter,
    "coco": CocoWriter,
    "render": RenderWriter,
    "lines": LinesWriter,
    "flow": FlowWriter,
    "coordinates": CoordinatesWriter,
    "svg": SvgWriter,
    "tracks": TracksWriter,
}

_PART, _INDEX, _TRACKING = "part", "index.npz", "tracking.json"
_LONGEST_SECONDS = 3.0  # Other work waits about this long for a worker.
_SHORTEST_SECONDS = 0.4  # Under this, starting a step costs more than sharing the work saves.
_DECODING = 0.003  # Seconds for a million pixels.
_ASSEMBLY, _TRACKING_SHARE = 0.05, 0.6


def checked_writer(result: StoredResult, spec: ExportSpec) -> Writer[Any]:
    """Raises ResultError if the spec names a frame, region or object that the result lacks."""
    result.span(spec.first_frame, spec.last_frame)
    writer = _writer(result, spec)
    writer.check()
    return writer


def _writer(result: StoredResult, spec: ExportSpec) -> Writer[Any]:
    if spec.kind == "matte" and spec.has_indices:
        return IndicesWriter(result, spec)
    return _WRITERS[spec.kind](result, spec)


class ExportWorkflow(Group):
    """Its one output is named `spec.file_name`, and does not depend on how steps were shared."""

    spec: ExportSpec

    def first_steps(self) -> Sequence[Step]:
        return [PLAN]

    def run(self, step: Step, workspace: Workspace) -> Sequence[Step]:
        if step.kind.startswith(f"{TRACKING}."):
            with workspace.open(PLAN.name, _TRACKING) as file:
                return _nested(ObjectTracking.model_validate_json(file.read())).run(step, workspace)
        result = open_result(workspace)
        job = ExportJob(result, self.spec, step, workspace)
        if step.kind == PLAN.kind:
            return _plan(checked_writer(result, self.spec), job)
        writer = _writer(result, self.spec)
        if writer.needs_source:
            with job.planned(_INDEX) as file:
                result.source.use(FrameIndex.load(file), job.tick)
        if step.kind == "write":
            _write(writer, job)
        elif step.kind == "assemble_export":
            parts = _parts(step, workspace)
            writer.container.join(job, parts, workspace.folder / self.spec.file_name)
        else:
            return writer.prepare(step, job)
        return ()


def _write(writer: Writer[Any], job: ExportJob) -> None:
    contents = writer.contents(job)
    try:
        writer.container.write(job, job.counted(contents), job.workspace.folder / _PART)
    finally:
        if isinstance(contents, Generator):  # A traceback would keep its threads and files alive.
            contents.close()


def _plan(writer: Writer[Any], job: ExportJob) -> list[Step]:
    borders, folder = _borders(writer, job), job.workspace.folder
    if writer.needs_source:
        index = job.result.source.plan(job.tick)
        index.save(folder / _INDEX)
        # Where key frames are few, chunks join, or each would decode much of those before it.
        waste = max(2, writer.cost / _DECODING)
        borders = [*(borders[run.start] for run in index.runs(borders, waste=waste)), borders[-1]]
    chunks = list(starmap(range, pairwise(borders)))
    tracking, tracked = writer.plan(job), []
    if tracking is not None:
        (folder / _TRACKING).write_text(tracking.model_dump_json())
        tracked = [_nested(tracking).name_of(LAST_STEP)]
    writes: list[Step] = []
    for number, chunk in enumerate(chunks):
        before = [writes[-1].name] if writes and writer.in_order else []
        needs = [*tracked, *writer.needs(chunk), *before]
        step = step_over("write", number, chunk, needs, len(chunk) / len(job.whole))
        writes.append(step.model_copy(update={"frames": len(chunk)}))
    assemble = step_over("assemble_export", 0, job.whole, (step.name for step in writes), _ASSEMBLY)
    steps = [*writer.preparation(), *writes, assemble.model_copy(update={"output": True})]
    scale = (1 - _TRACKING_SHARE * len(tracked)) / sum(step.weight for step in steps)
    steps = [step.model_copy(update={"weight": scale * step.weight}) for step in steps]
    return steps if tracking is None else [*_nested(tracking).first_steps(), *steps]


def _nested(tracking: ObjectTracking) -> Nested:
    return Nested(TRACKING, tracking, _TRACKING_SHARE)


def _borders(writer: Writer[Any], job: ExportJob) -> list[int]:
    """Of chunks of equal work: short enough to let other work in, and up to eight if that pays."""
    frames = len(job.whole)
    seconds = writer.cost * job.size[0] * job.size[1] / 1e6 * frames
    worth_sharing = 1 if writer.in_order else min(max(seconds / _SHORTEST_SECONDS, 1), 8)
    shared = 2 ** int(math.log2(worth_sharing))
    most = max(frames // (2 * writer.shortest_chunk) * 2, 1)  # Even, to suit two cores.
    count = min(max(math.ceil(seconds / _LONGEST_SECONDS), shared), most)
    lead_in = min(writer.lead_in, frames // 4)
    ends = (lead_in + (frames - lead_in) * number // count for number in range(1, count + 1))
    return [job.whole.start + border for border in (0, *ends)]


def _parts(step: Step, workspace: Workspace) -> Iterator[Part]:
    for name in step.needs:
        workspace.report(0)
        yield partial(workspace.open, name, _PART)
