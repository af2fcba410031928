"""The first step: choose the frames, divide them into chunks, and lay out the other steps."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from io import SEEK_END
from itertools import pairwise
from pathlib import Path

import numpy as np

from segcore._util.arrays import Ints
from segcore._util.sizes import Size, working_size
from segcore.formats.manifest import Source
from segcore.grouping.interface import BLOCK, AnyMethod
from segcore.grouping.methods import method_for
from segcore.params import Params
from segcore.pipeline.files import read, write
from segcore.pipeline.steps import Resources, Step, Workspace
from segcore.video.decode.container import Location
from segcore.video.index import FrameIndex
from segcore.video.reader import VideoReader
from segcore.video.shots import REACH

CHUNK = 64
"""About how many frames a chunk has."""
STRETCH = 2
"""Chunks that are settled at a time."""
WARM_UP = 5
"""Frames before a chunk that its tracker starts on."""
TRACK_SHARE = 0.7
"""Of a run's time, as measured at 480p with the default preset. Rendering takes the rest."""

_FEW_CHUNKS = 6  # Up to so many, one step's threads use two cores as well as two steps would.
_LEAST_FILE = 1 << 16  # Bytes that a kept frame counts as, which bounds the number of files.
_PLAN, _INDEX = "plan-0", "frames.npz"


@dataclass(frozen=True)
class Plan:
    params_json: str
    source_json: str
    size: Size
    chunks: Ints
    """The first frame of each chunk, and then the number of frames."""
    cores: int | None
    """That share the run, if known."""
    track_steps: Ints
    """For each chunk, the step that tracks it, or measures a result's supervoxels in it. Empty if
    the result has their graph too."""
    settle_steps: Ints
    """Likewise, the step that settles it. Empty if the supervoxels are a result's."""
    objects: tuple[str, ...] = ()
    """The result's objects whose outlines the regions obey."""
    object_regions: tuple[int, ...] = ()
    kept_frames: int = 0
    """How many of the first frames the track steps keep decoded, for rendering."""
    finest: int = 0
    """As `method_for` takes it."""

    @cached_property
    def params(self) -> Params:
        return Params.model_validate_json(self.params_json)

    @cached_property
    def method(self) -> AnyMethod:
        return method_for(self.params, finest=self.finest)

    @property
    def frames(self) -> int:
        return int(self.chunks[-1])

    @property
    def working_size(self) -> Size:
        return working_size(self.size, self.params.tracking.pixels)

    @property
    def tracks(self) -> bool:
        return len(self.settle_steps) > 0

    @property
    def owners(self) -> int:
        return len(self.objects) + 1

    def track_step(self, chunk: int) -> str:
        return f"{'track' if self.tracks else 'measure'}-{self.track_steps[chunk]}"

    def chunks_of(self, step: Step) -> list[int]:
        """Those of a track or measure step."""
        return list(np.flatnonzero(self.track_steps == step.index).tolist())

    def span(self, chunk: int) -> range:
        return range(self.chunks[chunk], self.chunks[chunk + 1])

    def chunks_in(self, first: int, end: int) -> range:
        """Those that hold any of these frames."""
        low, high = np.searchsorted(self.chunks, [first, end - 1], "right") - 1
        return range(max(low, 0), min(high + 1, len(self.chunks) - 1))

    def save(self, workspace: Workspace, index: FrameIndex) -> None:
        write(workspace, "plan", self)
        index.save(workspace.folder / _INDEX)


def load_plan(workspace: Workspace) -> Plan:
    return read(workspace, _PLAN, "plan", Plan)


def load_index(workspace: Workspace) -> FrameIndex:
    with workspace.open(_PLAN, _INDEX) as file:
        return FrameIndex.load(file)


@contextmanager
def open_video(workspace: Workspace, params: Params) -> Iterator[VideoReader]:
    """The planned frames, for a step to seek in."""
    index, size, tick = load_index(workspace), params.max_size, partial(workspace.report, 0)
    with VideoReader(workspace.source, index=index, max_size=size, tick=tick) as reader:
        yield reader


def chunk_borders(frames: int) -> Ints:
    """Chunks of nearly equal length, in whole blocks. They depend on nothing but the length."""
    count = max(round(frames / CHUNK), 1)
    starts = np.rint(np.arange(count) * frames / count / BLOCK) * BLOCK
    return np.append(starts, frames).astype(np.int32)


def chunk_runs(index: FrameIndex, borders: list[int], lead: int, cores: int | None) -> list[range]:
    """The chunks that each step takes. This decides only the time, and never the labels.

    A step that starts between key frames decodes frames only to throw them away. With a known
    number of cores, steps therefore run from key frame to key frame, but for the last few, which
    are short so that all cores finish together. Otherwise all are short, and hold up no other job.
    """
    short, count = index.runs(borders, lead), len(borders) - 1
    if cores is None:
        return short
    alone = cores == 1 or (cores == 2 and count <= _FEW_CHUNKS)
    split = count if alone else max(count - 2 * cores, 0)
    long = index.runs(borders[: split + 1], lead, waste=0.25) if split else []
    if not alone and max(map(len, long), default=0) > count / cores:
        return short
    last = index.runs(borders[split:], lead) if split < count else []
    return [*long, *(range(run.start + split, run.stop + split) for run in last)]


def plan_tracking(
    workspace: Workspace,
    params: Params,
    source: Source,
    size: Size,
    index: FrameIndex,
    objects: Mapping[str, int],
    resources: Resources,
    finest: int = 0,
) -> list[Step]:
    """Store the plan of a run that tracks, and return its track, settle and pack steps."""
    chunks, cores = chunk_borders(len(index)), resources.cores
    steps, track_steps = steps_over_chunks("track", index, chunks, cores)
    count = len(chunks) - 1
    # A stretch waits for the frames just beyond it, so those that wait for the end are one.
    early = int(np.count_nonzero(chunks[1:] + REACH < chunks[-2]))
    firsts = [*range(0, early, STRETCH), early]
    stretches = [range(*pair) for pair in pairwise([*firsts, count])]
    settle_steps = np.repeat(np.arange(len(firsts), dtype=np.int32), list(map(len, stretches)))
    texts = params.model_dump_json(), source.model_dump_json()
    plan = Plan(
        *texts,
        size,
        chunks,
        cores,
        track_steps,
        settle_steps,
        tuple(objects),
        tuple(objects.values()),
        frames_to_keep(index, size, resources),
        finest,
    )
    plan.save(workspace, index)

    for number, stretch in enumerate(stretches):
        near = plan.chunks_in(chunks[stretch.start], chunks[stretch.stop] + REACH)
        needs = [f"track-{step}" for step in np.unique(track_steps[near.start : near.stop])]
        needs += [f"settle-{number - 1}"] if number else []
        steps.append(Step(kind="settle", index=number, phase="track", needs=needs, urgent=True))
    return steps + pack_steps(params, [steps[-1].name])


def steps_over_chunks(
    kind: str, index: FrameIndex, chunks: Ints, cores: int | None
) -> tuple[list[Step], Ints]:
    """Track or measure steps, and for each chunk the number of its step."""
    runs, steps = chunk_runs(index, chunks.tolist(), WARM_UP, cores), []
    for number, run in enumerate(runs):
        frames = int(chunks[run.stop] - chunks[run.start])
        weight = TRACK_SHARE * frames / len(index)
        steps.append(Step(kind=kind, index=number, phase="track", frames=frames, weight=weight))
    return steps, np.repeat(np.arange(len(runs), dtype=np.int32), list(map(len, runs)))


def frames_to_keep(index: FrameIndex, size: Size, resources: Resources) -> int:
    each = (3 + index.info.has_alpha) * size[0] * size[1]
    return resources.scratch_bytes // max(each, _LEAST_FILE)


def pack_steps(params: Params, needs: list[str]) -> list[Step]:
    """The step that writes supervoxels.zip, if wanted. It fills a core beside the last groups."""
    wanted = "supervoxels" in params.outputs
    return [Step(kind="pack", phase="track", needs=needs, output=True)] * wanted


def describe_source(location: Location, index: FrameIndex, name: str | None) -> Source:
    """`name` stands in place of the video's path."""
    path = checksum = None
    if isinstance(location, Path):
        size = location.stat().st_size if location.is_file() else None
        if location.is_dir() and (files := index.files):
            samples = (location / files[place] for place in (0, len(files) // 2, -1))
            checksum = zlib.crc32(b"".join(sample.read_bytes() for sample in samples))
        if name is None:
            name, path = location.resolve().name, _unicode(str(location.resolve()))
    else:
        with location() as file:
            size = file.seek(0, SEEK_END)
    return Source(
        name=_unicode(name or "video"),
        path=path,
        bytes=size,
        checksum=checksum,
        start_time=float(index.start_time),
        **index.info.model_dump(include=set(Source.model_fields)),
    )


def _unicode(name: str) -> str:
    """File names can hold bytes that are no text, which JSON cannot."""
    return name.encode(errors="replace").decode()
