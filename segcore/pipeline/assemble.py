"""The last steps, which write a result's files: join, pack and assemble."""

import shutil
from collections.abc import Iterable, Sequence
from functools import partial
from math import prod
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np

from segcore._util import serialization
from segcore._util.arrays import Longs, Mask
from segcore._util.timing import stage
from segcore.formats.hierarchy import merges_among
from segcore.formats.manifest import (
    FORMAT_VERSION,
    LABELS,
    MANIFEST,
    OUTPUT_FILES,
    SUPERVOXELS,
    VIDEO,
    Frames,
    Layer,
    Manifest,
    Regions,
    Shot,
    Source,
)
from segcore.formats.shots import ShotHierarchy
from segcore.formats.supervoxels import VERSION, Index
from segcore.grouping.interface import Summary
from segcore.params import Params
from segcore.pipeline.chunks import ChunkStore
from segcore.pipeline.files import open_result, read
from segcore.pipeline.numbering import load_numbering
from segcore.pipeline.parts import part_file
from segcore.pipeline.plan import Plan, load_index
from segcore.pipeline.region_totals import RegionTotals
from segcore.pipeline.steps import Step, Workspace
from segcore.pipeline.timeline import load_timeline
from segcore.version import __version__
from segcore.video.decode.container import Location
from segcore.video.encode.sound import Sound
from segcore.video.index import FrameIndex
from segcore.video.notes import frame_warnings
from segcore.video.writer import join


def videos_of(params: Params) -> list[str]:
    return [name for kind, name in OUTPUT_FILES.items() if kind in params.outputs]


def last_steps(plan: Plan, renders: Sequence[Step], hierarchies: Sequence[Step]) -> list[Step]:
    """Each writes one of the result's files, so they can all run at once."""
    output = partial(Step, phase="finish", output=True)
    parts = tuple(step.name for step in renders)
    return [
        *(output(kind="join", index=i, needs=parts) for i in range(len(videos_of(plan.params)))),
        output(kind="assemble", needs=(*parts, *(step.name for step in hierarchies))),
    ]


@stage("write")
def join_parts(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Join the parts of one video."""
    name = videos_of(plan.params)[step.index]

    def parts() -> Iterable[Location]:
        for render in step.needs:
            for first in read(workspace, render, "parts", Longs):
                workspace.report(0)
                yield partial(workspace.open, render, part_file(Path(str(first)), name).name)

    join_video(parts(), workspace.folder / name, load_index(workspace), workspace.source)
    return []


def join_video(parts: Iterable[Location], path: Path, index: FrameIndex, source: Location) -> None:
    audible = path.name == VIDEO and index.info.has_audio
    sound = Sound(source, index.start_time) if audible else None
    join(parts, path, "labels" if path.name == LABELS else "h264", index.timing(), sound)


@stage("store")
def pack(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Gather the chunks' supervoxels in one file."""
    path = workspace.folder / SUPERVOXELS
    if not plan.tracks:
        with workspace.open_result(SUPERVOXELS) as stored, path.open("wb") as copy:
            shutil.copyfileobj(stored, copy)
        return []
    timeline = load_timeline(workspace, plan)
    most = plan.method.most_regions(prod(plan.working_size))
    index = Index(VERSION, plan.chunks, timeline.blocks, timeline.tracked, most)
    with ZipFile(path, "w") as archive, ChunkStore(workspace, plan) as store:
        # Members bear no date, so that equal input gives an equal file.
        archive.writestr(ZipInfo("index"), serialization.dumps(index))
        for chunk in range(len(plan.chunks) - 1):
            workspace.report(0)
            for kind in ("frames", "names", "graph") if most else ("frames", "names"):
                archive.writestr(ZipInfo(f"{kind}-{chunk}"), store.content(kind, chunk))
    return []


@stage("write")
def assemble(step: Step, workspace: Workspace, plan: Plan) -> list[Step]:
    """Write the manifest."""
    numbering, index, params = load_numbering(workspace), load_index(workspace), plan.params
    timeline, totals = numbering.timeline, RegionTotals(len(numbering.colours))
    summaries: list[Summary] = []
    for name in step.needs:
        workspace.report(0)
        if name.startswith("render"):
            totals.add_rows(read(workspace, name, "totals", Longs))
        else:
            summaries += read(workspace, name, "summaries", tuple[Summary, ...])
    working, shots = plan.working_size, []
    tracked = np.split(timeline.tracked, np.searchsorted(timeline.tracked, timeline.shots[1:]))
    ends = [*timeline.shots[1:].tolist(), plan.frames]
    for summary, own, end, offset in zip(summaries, tracked, ends, numbering.offsets, strict=True):
        shots.append(summary.placed(own, end, int(offset), working, plan.size))

    source = Source.model_validate_json(plan.source_json)
    manifest = describe(params, source, plan.size, index, shots, totals.regions(numbering.colours))
    numbers = np.arange(plan.frames)
    flags = {"held": ~np.isin(numbers, timeline.shown), "flash": np.isin(numbers, timeline.flashes)}
    if plan.tracks:
        named = [*params.cuts.add, *params.cuts.remove]
        warnings = index.warnings + frame_warnings(np.isin(numbers, timeline.patched), named)
        warnings += _unused_settings(params, timeline.uncut.tolist())
    else:
        warnings = open_result(workspace).manifest.warnings
    found = {
        "frames": manifest.frames.model_copy(update=flags),
        "warnings": warnings,
        "obeyed_objects": dict(zip(plan.objects, plan.object_regions, strict=True)),
        "supervoxels": SUPERVOXELS if "supervoxels" in params.outputs else None,
    }
    manifest.model_copy(update=found).write(workspace.folder / MANIFEST)
    return []


def _unused_settings(params: Params, uncut: list[int]) -> list[str]:
    warnings, other = [], "layers" if params.method == "regions" else "regions"
    if getattr(params, other) != Params.model_fields[other].default:
        warnings.append(f"`{other}` has no effect with method `{params.method}`.")
    if uncut:
        frames = ", ".join(map(str, uncut))
        warnings.append(f"`cuts.remove` names frames at which no shot would start: {frames}.")
    return warnings


def describe(
    params: Params,
    source: Source,
    size: tuple[int, int],
    index: FrameIndex,
    shots: Sequence[ShotHierarchy],
    regions: Regions,
) -> Manifest:
    """The manifest of a result with these regions."""
    named = max(int(shot.merges.max(initial=0)) for shot in shots)
    present = np.zeros(max(named, regions.id.max(initial=0)) + 1, bool)
    present[regions.id] = True
    return Manifest(
        format_version=FORMAT_VERSION,
        engine_version=__version__,
        params=params.model_dump(mode="json"),
        source=source,
        files=videos_of(params),
        width=size[0],
        height=size[1],
        frame_count=len(index),
        end_time=round(index.times[-1], 6),
        frames=Frames(
            time=index.times[:-1].round(6), source_index=index.source_index, file=index.files
        ),
        shots=[_describe_shot(shot, present) for shot in shots],
        regions=regions,
    )


def _describe_shot(shot: ShotHierarchy, present: Mask) -> Shot:
    background = layers = None
    if shot.layers is not None:
        shown = {layer for layer in shot.layers.motions if present[layer : layer + 1].any()}
        background = shot.layers.background if shot.layers.background in shown else None
        layers = [
            Layer(id=layer, first_frame=first, motion=motion.astype(np.float64).round(6))
            for layer, (first, motion) in sorted(shot.layers.motions.items())
            if layer in shown
        ]
    return Shot(
        first_frame=shot.first,
        last_frame=shot.last,
        regions=round(float(shot.regions), 2),
        merges=merges_among(shot, present),
        background=background,
        layers=layers,
    )
