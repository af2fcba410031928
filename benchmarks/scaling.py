"""How a run shares out: cores, regrouping, frame size, chunk borders, and a 32-core projection.

    SEGCORE_FOOTAGE=... python -m benchmarks.scaling [--sections ...]

Run it on an idle machine. Each section is written to the docs as soon as it ends.
"""

import heapq
import time
from collections import Counter
from collections.abc import Iterator
from filecmp import cmp
from pathlib import Path

from benchmarks import meters
from benchmarks.common import footage, machine, table
from benchmarks.meters import apart
from benchmarks.speed import LARGE_CLIP, Bench, run_sections

TEN_MINUTES = 18_000
"""Frames, at 30 a second."""
START_SECONDS = 1.5
"""Allowed for each process to start."""
BORDER_FRAMES = 256


def cores(bench: Bench) -> Iterator[str]:
    rows, outs = [], []
    for wanted, count in ((300, 1), (300, None), (1200, None)):
        frames, options = bench.frames(wanted), ["--cores", count] if count else []
        outs.append(bench.path("result"))
        cost = meters.command("segment", bench.video(frames), "-o", outs[-1], *options)
        times = f"{cost.cpu:.1f}", f"{cost.wall:.1f}", f"{cost.wall / cost.cpu:.0%}"
        rows.append([count or "all", frames, *times, f"{cost.memory:.0f}"])
    same = cmp(outs[0] / "labels.mkv", outs[1] / "labels.mkv", shallow=False)
    yield (
        f"The whole command on one shot at 854×480, on {machine()}. The memory is that of the "
        f"largest process. labels.mkv is {'identical' if same else 'DIFFERENT'} in the first two."
    )
    yield table(["Cores", "Frames", "CPU s", "Wall s", "Wall / CPU", "Peak MB"], rows)


def regrouping(bench: Bench) -> Iterator[str]:
    rows, frames = [], bench.frames(200)
    cases = [(size, "--regions", 100, (30, 300)) for size in ("240p", "480p")]
    cases += [("480p", "--regions", 300, (300,)), ("480p", "--layers", 3, (2,))]
    for size, option, count, wanted in cases:
        first = bench.path("result")
        run = meters.command("segment", bench.video(frames, size), "-o", first, option, count)
        sizes = [(first / name).stat().st_size for name in ("labels.mkv", "supervoxels.zip")]
        again = {
            number: meters.command("regroup", first, "-o", bench.path("result"), option, number)
            for number in wanted
        }
        shares = ", ".join(f"{cost.cpu / run.cpu:.2f} to {n}" for n, cost in again.items())
        stored = (f"{size / frames / 1000:.1f}" for size in sizes)
        name = f"{size}, {count} {option.lstrip('-')}"
        rows.append([name, f"{run.cpu:.1f}", shares, *stored, f"{sizes[1] / sizes[0]:.2f}"])
    yield f"Whole commands on {frames} frames. Regrouping is a share of the run's CPU time."
    header = ["Run, CPU s", "Regrouping", "Labels, kB a frame", "Supervoxels", "Ratio"]
    yield table(["", *header], rows)


def resolution(bench: Bench) -> Iterator[str]:
    frames = bench.frames(200)
    costs = {
        size: bench.command(bench.video(frames, size, LARGE_CLIP), {}) for size in ("480p", "1080p")
    }
    rows = [
        [
            size,
            f"{1000 * cost.cpu / frames:.1f}",
            f"{cost.memory:.0f}",
            f"{cost.cpu / costs['480p'].cpu:.2f}",
        ]
        for size, cost in costs.items()
    ]
    yield f"The whole command on {frames} frames of one clip, scaled to each size."
    yield table(["", "CPU ms a frame", "Peak MB", "CPU / 480p"], rows)


def borders(bench: Bench) -> Iterator[str]:
    clips = [footage() / "speed/vtest-576p.avi", *sorted((footage() / "people").glob("*.m*[4v]"))]
    rows = []
    for clip in clips:
        if found := apart(_flicker, clip, bench.path("result"), bench.frames(BORDER_FRAMES)):
            count, own, there, worst = found
            figures = own, there, worst, 1.5 * own + 0.1
            rows.append([clip.name, count, *(f"{figure:.2f}" for figure in figures)])
    yield (
        "Flicker, in percent, over each clip and in the first new frame of each chunk. A border "
        "counts as unseen up to 1.5 times the clip's own flicker plus 0.1."
    )
    yield table(["", "Borders", "Whole clip", "At borders", "Worst border", "Limit"], rows)


def _flicker(clip: Path, out: Path, frames: int) -> tuple[int, float, float, float] | None:
    import numpy as np

    from segcore import Params, segment_video
    from segcore.evaluation.steadiness import changed_pixels, references
    from segcore.pipeline.plan import chunk_borders
    from segcore.video.reader import VideoReader

    with VideoReader(clip) as reader:
        end = frames / reader.info.frame_rate
    result = segment_video(clip, out, Params(end=end, outputs=["labels"]), threads=1)
    pictures = (frame.rgb() for frame in result.source.frames(result.span()))
    counts, before = [], None
    for labels, reference in zip(result.iter_labels(), references(pictures), strict=True):
        changed = 0 if before is None else changed_pixels(before, labels, reference)
        counts.append((100 * changed, len(reference.places)))
        before = labels
    changed, tracked = np.transpose(counts)
    cuts = [shot.first_frame for shot in result.manifest.shots]
    new = np.flatnonzero(~result.manifest.frames.held)
    starts = np.searchsorted(new, chunk_borders(len(result)))
    at, inside = (
        np.setdiff1d(new[starts[starts < len(new)]], cuts),
        np.setdiff1d(result.span(), cuts),
    )
    if not len(at):
        return None
    own, there = (changed[some].sum() / tracked[some].sum() for some in (inside, at))
    return len(at), own, there, (changed[at] / tracked[at]).max()


def projection(bench: Bench) -> Iterator[str]:
    frames = bench.frames(384)
    seconds = apart(_step_seconds, bench.video(frames, "1080p", LARGE_CLIP))
    scaled = {kind: spent * TEN_MINUTES / frames for kind, spent in seconds.items()}
    total, floor = sum(scaled.values()), _replay(scaled, TEN_MINUTES)
    yield (
        f"A projection, not a measurement. Each kind of step was timed on {frames} frames of one "
        f"shot at 1080p, and scaled to ten minutes at 30 frames a second. The steps were then "
        f"replayed in the runner's order, with {START_SECONDS} s to start. It leaves out cores "
        "competing for memory and disk. One shot is the worst case, as its windows are grouped in "
        f"turn. The serial share, which no number of cores removes, is {floor / total:.1%}."
    )
    yield table(["Step", "CPU s"], [[kind, f"{spent:.1f}"] for kind, spent in scaled.items()])
    walls = {count: _replay(scaled, count) for count in (1, 2, 8, 32, 64)}
    rows = ([count, f"{wall:.0f}", f"{walls[1] / wall:.1f}"] for count, wall in walls.items())
    yield table(["Cores", "Projected seconds", "Speed-up"], rows)


def _step_seconds(video: Path) -> dict[str, float]:
    from segcore.pipeline.runner import run_workflow
    from segcore.pipeline.segmentation import Segmentation

    seconds: Counter[str] = Counter()

    class Timed(Segmentation):
        def run(self, step, workspace):
            start = time.process_time()
            planned = super().run(step, workspace)
            seconds[step.name if step.kind == "join" else step.kind] += time.process_time() - start
            return planned

    meters.compile_kernels()
    with run_workflow(Timed(), source=video, cores=1):
        return dict(seconds)


def _replay(seconds: dict[str, float], cores: int) -> float:
    """The wall time of ten minutes, given the CPU seconds of all the steps of each kind."""
    from segcore.params import Params
    from segcore.pipeline.numbering import number_steps
    from segcore.pipeline.plan import CHUNK, STRETCH
    from segcore.pipeline.schedule import Schedule
    from segcore.pipeline.steps import Step
    from segcore.video.shots import REACH

    steps: dict[str, list[Step]] = {kind: [] for kind in seconds}

    def add(kind: str, *needs: Step, urgent: bool = False) -> None:
        names = [step.name for step in (*needs, *steps[kind][-1:] * urgent)]
        index = len(steps[kind])
        steps[kind].append(Step(kind=kind, index=index, needs=names, urgent=urgent, phase="track"))

    stretch, window = STRETCH * CHUNK, Params().merging.window
    add("plan")
    for _ in range(0, TEN_MINUTES, CHUNK):
        add("track", *steps["plan"])
    for first in range(0, TEN_MINUTES, stretch):
        near = steps["track"][first // CHUNK : (first + stretch + REACH) // CHUNK + 1]
        add("settle", *near, urgent=True)
    for first in range(0, TEN_MINUTES, window):
        add("group", steps["settle"][: (first + window * 3 // 2) // stretch + 1][-1], urgent=True)
    add("pack", steps["settle"][-1])
    early = len(number_steps(len(steps["group"]))[0].needs)
    for windows in (early, None):
        add("number", steps["settle"][-1], *steps["group"][:windows], urgent=True)
    for first in range(0, TEN_MINUTES, CHUNK):
        add("render", steps["number"][first + CHUNK >= (early - 1) * window])
    add("hierarchy", steps["number"][-1])
    for kind in ("join-0", "join-1", "assemble"):
        add(kind, *steps["render"], *steps["hierarchy"] * (kind == "assemble"))

    schedule, running, now = Schedule(s for own in steps.values() for s in own), [], START_SECONDS
    while schedule.ready or running:
        while schedule.ready and len(running) < cores:
            step = schedule.take()
            heapq.heappush(running, (now + seconds[step.kind] / len(steps[step.kind]), step.name))
        now, name = heapq.heappop(running)
        schedule.finish(schedule.steps[name], [])
    return now


SECTIONS = {one.__name__: one for one in (cores, regrouping, resolution, borders, projection)}


if __name__ == "__main__":
    run_sections("scaling", __doc__, SECTIONS)
