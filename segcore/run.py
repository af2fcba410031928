"""Segmenting a video file into a result folder, in two passes that can each resume."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.graph import sum_rows
from segcore._util.sizes import Size, working_size
from segcore._util.threads import ahead, without_opencv_threads
from segcore._util.timing import stage, staged
from segcore.formats.destination import check_destination
from segcore.formats.manifest import OUTPUT_FILES
from segcore.formats.shots import ShotHierarchy
from segcore.grouping.interface import AnyMethod, SupervoxelFrame
from segcore.grouping.methods import method_for
from segcore.params import Params
from segcore.pipeline.assemble import assemble
from segcore.pipeline.pacing import Pacer, mean_colours, preview_of, preview_of_supervoxels
from segcore.pipeline.parts import PartWriter
from segcore.pipeline.track import track_frames
from segcore.pipeline.workspace import Shot, Spool, Stored, digest
from segcore.progress import ProgressCallback
from segcore.refine.frames import SWEEP, GroupedFrame, finish, smoothed, swept_back
from segcore.results.result import Result
from segcore.version import __version__
from segcore.video.metadata import Limits
from segcore.video.reader import Frame, VideoReader
from segcore.video.shots import frames_with_cuts

_DEPTH = 3  # Frames that a stage may run ahead of the next.


def segment_video(
    video: str | Path,
    out: str | Path,
    params: Params | None = None,
    progress: ProgressCallback | None = None,
    *,
    work: Path | None = None,
    checkpoint: Callable[[Sequence[str]], None] | None = None,
    checkpoint_seconds: float = 15.0,
    hurry: Event | None = None,
    limits: Limits | None = None,
    threads: int | None = None,
    source_name: str | None = None,
) -> Result:
    """Segment a video, a still image, or a folder or zip of images, and write the result to `out`.

    Callbacks run on the calling thread, and an exception from one cancels the run.

    `work` is the scratch folder, a temporary one by default. Every `checkpoint_seconds`, and
    whenever `hurry` is set, `checkpoint` gets the names of all the files there that a resume
    needs. None of them changes afterwards. A call that finds them in `work` carries on from
    there, and gives the same labels.

    `threads=1` keeps the run on the calling thread. `source_name` stands in the manifest in
    place of the video's path.
    """
    video, out, params = Path(video), Path(out), params or Params()
    depth = _DEPTH if (threads or os.cpu_count() or 1) > 1 else 0
    pacer = Pacer(progress, checkpoint, checkpoint_seconds, hurry)
    selection = params.model_dump(include={"start", "end", "max_size", "max_fps"})
    with ExitStack() as stack:
        reader = stack.enter_context(VideoReader(video, limits=limits, **selection))
        check_destination(out, video, [OUTPUT_FILES[kind] for kind in params.outputs])
        stack.enter_context(without_opencv_threads())
        work = work or Path(stack.enter_context(TemporaryDirectory(prefix="segcore-")))
        work.mkdir(parents=True, exist_ok=True)
        method = method_for(params, params.merging.window)
        size = working_size(reader.size, params.tracking.pixels)
        spool = Spool(work, f"{__version__} {digest(video)} {params.model_dump_json()}", method)
        if not spool.tracked_all:
            _track(reader, size, method, spool, pacer, depth)
        shots, offsets, colours = _number_regions(spool, size, reader.size)
        _finish(reader, params, spool, offsets, colours, pacer, depth)
        with stage("write"):
            parts = [_part_name(start) for start in [0, *spool.part_ends[:-1]]]
            manifest = assemble(
                work,
                parts,
                out,
                reader=reader,
                source=video,
                source_name=source_name,
                params=params,
                colours=colours,
                shots=shots,
            )
    return Result.in_folder(out, manifest, video)


def _track(
    reader: VideoReader, size: Size, method: AnyMethod, spool: Spool, pacer: Pacer, depth: int
) -> None:
    total = reader.frames_total
    picture = stage("decode")(partial(Frame.rgb, size=size))
    with (
        closing(frames_with_cuts(reader, spool.frames)) as frames,
        closing(
            track_frames(staged("decode", frames), picture, method, spool.state, depth)
        ) as steps,
    ):
        for step in steps:
            with stage("spool"):
                spool.add_frame(step.tracked, step.state)
                if step.assignment:
                    spool.assignments.add(
                        step.assignment, spool.assignments.end + step.assignment.frames
                    )
            if step.ends_shot:
                spool.shots.add(_sum_up_shot(spool, method), spool.frames)
            pacer.report("track", spool.frames, total, partial(_preview, step.rgb, step.tracked))
            if pacer.due():
                pacer.save(spool.checkpoint)
    spool.flush()
    spool.tracked_all = True


def _preview(rgb: Bytes, tracked: SupervoxelFrame) -> Bytes:
    return preview_of_supervoxels(rgb, tracked.runs.painted(tracked.runs.values))


@stage("merge")
def _sum_up_shot(spool: Spool, method: AnyMethod) -> Shot:
    assignments = Stored(
        spool.assignments, [end for end in spool.assignments.ends if end > spool.shots.end]
    )
    sums = np.zeros((0, 4))
    for assignment in assignments:
        count = max(len(sums), int(assignment.regions.max()) + 1)
        sums = np.pad(sums, ((0, count - len(sums)), (0, 0)))
        sums += sum_rows(assignment.colours, assignment.regions, count)
    return Shot(mean_colours(sums), method.summarise(assignments))


def _number_regions(
    spool: Spool, working: Size, full: Size
) -> tuple[list[ShotHierarchy], dict[int, int], Bytes]:
    """Give each shot ids of its own. Returns facts, first ids by first frame, and colours."""
    facts, offsets, colours = [], {}, [np.zeros((1, 3), np.uint8)]
    offset = 1
    for first, end in zip([0, *spool.shots.ends], spool.shots.ends, strict=False):
        shot = spool.shots.read(end)
        facts.append(shot.summary.placed(first, end, offset, working, full))
        offsets[first] = offset
        colours.append(shot.colours)
        offset += len(shot.colours)
    return facts, offsets, np.concatenate(colours)


def _finish(
    reader: VideoReader,
    params: Params,
    spool: Spool,
    offsets: dict[int, int],
    colours: Bytes,
    pacer: Pacer,
    depth: int,
) -> None:
    done = spool.part_ends[-1] if spool.part_ends else 0
    chunks = spool.chunks.by_frame(done) if "fields" in params.outputs else ()
    fields = (chunk[index - begin].fields for index, (begin, chunk) in enumerate(chunks, done))
    with closing(_finished(reader, params, spool, offsets, done, depth)) as finished:
        for first in finished:
            name = _part_name(done)
            with (
                stage("write"),
                PartWriter(spool.folder, name, reader, params.outputs, colours) as part,
            ):
                for frame, labels in chain([first], finished):
                    part.write(frame, labels)
                    if (picture := next(fields, None)) is not None:
                        part.write_fields(frame, picture)
                    done += 1
                    pacer.report("finish", done, spool.frames, partial(preview_of, labels, colours))
                    if pacer.due():
                        break
            spool.part_ends.append(done)
            spool.part_files += part.files
            if pacer.due():
                pacer.save(spool.checkpoint)


def _finished(
    reader: VideoReader,
    params: Params,
    spool: Spool,
    offsets: dict[int, int],
    first: int,
    depth: int,
) -> Generator[tuple[Frame, Ints], None, None]:
    """Each frame from `first` with its final ids. Two threads share the rounds of smoothing."""
    rounds = params.finishing.smoothing
    # Smoothing looks at earlier frames, which the backward pass revises with their stretch.
    start = max(first - rounds, 0) // SWEEP * SWEEP
    with closing(reader.frames(start)) as frames:
        grouped = _grouped(staged("decode", frames), spool, offsets, start)
        if params.finishing.backward:
            grouped = swept_back(grouped, start)
        with closing(ahead(smoothed(grouped, params, rounds // 2), depth)) as half_done:
            done = smoothed(half_done, params, rounds - rounds // 2)
            wanted = (finish(one, params) for one in done if one.frame.index >= first)
            yield from ahead(wanted, depth)


def _grouped(
    frames: Iterator[Frame], spool: Spool, offsets: dict[int, int], first: int
) -> Iterator[GroupedFrame[Frame]]:
    shelves = (
        spool.chunks.by_frame(first),
        spool.assignments.by_frame(first),
        spool.shots.by_frame(first),
    )
    for frame, (start, chunk), (_, assignment), (shot, _) in zip(
        frames, *(staged("spool", s) for s in shelves), strict=True
    ):
        tracked = chunk[frame.index - start]
        with stage("decode"):
            rgb = frame.rgb()
        yield GroupedFrame.of(
            frame, shot, rgb, tracked, assignment.regions_of(tracked) + offsets[shot]
        )


def _part_name(first: int) -> str:
    return f"part-{first}"
