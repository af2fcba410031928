"""Time every method, preset, feature and interface, and rewrite the tables in the docs.

    SEGCORE_FOOTAGE=... python -m benchmarks.speed [--sections ...]

Run it on an idle machine. Each section is written as soon as it ends.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from operator import attrgetter
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import meters
from benchmarks.common import VARIANTS, footage, machine, publish, table
from benchmarks.features import list_features
from benchmarks.loops import write_loop
from benchmarks.meters import Cost, apart

SIZES = {"240p": (426, 240), "480p": (854, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
CLIP = "clips/davis-dog/video.mp4"
CLIP_ROUND = 118
"""Its 60 frames, forth and back."""
LARGE_CLIP = "speed/market-1080p.mp4"

# Frames for each variant, fewer for the slow ones. A speed ratio needs 200.
RATIO_FRAMES = {"fast": 200, "balanced": 200, "quality": 96, "layers": 96, "paper": 6}
INTERFACE_FRAMES = {"fast": 96, "balanced": 96, "layers": 32}
INTERFACE_RUNS = 3
# For each size: the clip, its frames, and the box round a thing in the first.
FEATURE_INPUTS = {
    "480p": (CLIP, 120, (250, 130, 320, 330)),
    "1080p": (LARGE_CLIP, 40, (840, 600, 190, 420)),
}

COST_HEADER = ("CPU ms", "Wall ms", "Peak MB")


class Bench:
    """The inputs, the runs and the service that sections share. Each is made on first use."""

    def __init__(self, stack: ExitStack, variants: list[str], max_frames: int | None) -> None:
        self.variants, self._stack, self._max_frames = variants, stack, max_frames
        self._folder = Path(stack.enter_context(TemporaryDirectory()))
        self._names = count()
        self._runs: dict[str, tuple[Cost, Path]] = {}

    def frames(self, wanted: int) -> int:
        return min(wanted, self._max_frames or wanted)

    def chosen(self, frames: dict[str, int]) -> list[tuple[str, int]]:
        return [(name, self.frames(frames[name])) for name in frames if name in self.variants]

    def path(self, name: str) -> Path:
        return self._folder / f"{next(self._names)}-{name}"

    def video(self, frames: int, size: str = "480p", clip: str = CLIP) -> Path:
        path = self._folder / f"{clip.replace('/', '-')}-{size}-{frames}.mp4"
        if not path.exists():
            apart(write_loop, footage() / clip, path, SIZES[size], frames)
        return path

    def library(
        self, video: Path, settings: dict[str, Any], cores: int | None = None
    ) -> tuple[Cost, Path]:
        key = repr((video, settings, cores))
        if key not in self._runs:
            out = self.path("result")
            self._runs[key] = apart(meters.library_segment, video, out, settings, cores), out
        return self._runs[key]

    def command(self, video: Path, settings: dict[str, Any]) -> Cost:
        file = self.path("params.json")
        file.write_text(json.dumps(settings))
        return meters.command("segment", video, "-o", self.path("result"), "--params", file)

    @cached_property
    def service(self) -> meters.Service:
        service = self._stack.enter_context(meters.embedded_service(self._folder))
        service.segment(self.video(2, "240p"), {})  # Starts what only a first upload starts.
        service.settle()
        return service

    @cached_property
    def yardstick(self) -> float:
        """CPU seconds a frame."""
        script = footage() / "bench" / "baseline.py"
        return float(subprocess.check_output([sys.executable, script, self.video(self.frames(20))]))


def per_frame(cost: Cost, frames: int) -> list[str]:
    return [
        f"{1000 * cost.cpu / frames:.1f}",
        f"{1000 * cost.wall / frames:.1f}",
        f"{cost.memory:.0f}",
    ]


def presets(bench: Bench) -> Iterator[str]:
    rows = [["Yardstick", bench.frames(20), f"{1000 * bench.yardstick:.0f}", "", "", "", "", "1"]]
    for name, frames in bench.chosen(RATIO_FRAMES):
        cost = bench.command(bench.video(frames), VARIANTS[name])
        rates = f"{frames / cost.wall:.1f}", f"{cost.wall / cost.cpu:.0%}"
        ratio = f"{bench.yardstick * frames / cost.cpu:.2f}"
        rows.append([f"`{name}`", frames, *per_frame(cost, frames), *rates, ratio])
    yield (
        f"The whole `segcore segment` command at 854×480, with all result files, on {machine()}. "
        "Times are for a frame. The yardstick is scikit-image's 3D SLIC, timed in the same run."
    )
    yield table(["", "Frames", *COST_HEADER, "Frames a second", "Wall / CPU", "Speed ratio"], rows)


def interfaces(bench: Bench) -> Iterator[str]:
    def library(video: Path, settings: dict[str, Any]) -> Cost:
        service.settle()
        return apart(meters.library_segment, video, bench.path("result"), settings, None)

    def http(video: Path, settings: dict[str, Any]) -> Cost:
        return service.segment(video, settings)[1]

    rows, service = [], bench.service
    for name, frames in bench.chosen(INTERFACE_FRAMES):
        run = bench.video(frames), VARIANTS[name]
        costs = [
            min((measure(*run) for _ in range(INTERFACE_RUNS)), key=attrgetter("wall"))
            for measure in (library, bench.command, http)
        ]
        times = [f"{cost.wall:.2f} ({cost.cpu:.2f})" for cost in costs]
        extra = f"{costs[2].wall - costs[0].wall:+.2f}"
        rows.append([f"`{name}`", frames, *times, extra, f"{costs[2].first_progress:.2f}"])
    help_time = median(meters.command("--help").wall for _ in range(5))
    yield (
        f"Wall (and CPU) seconds for a job at 854×480, in the quickest of {INTERFACE_RUNS} runs. "
        "The library and the service are warm. The command includes its start-up, and HTTP the "
        "upload and polling 20 times a second. "
        f"`segcore --help` takes {help_time:.2f} s."
    )
    yield table(
        ["", "Frames", "Library", "Command", "HTTP", "HTTP − library", "First progress"], rows
    )


def stages(bench: Bench) -> Iterator[str]:
    columns: dict[str, dict[str, float]] = {}
    for name, frames in bench.chosen(INTERFACE_FRAMES):
        cost = bench.library(bench.video(frames), VARIANTS[name], cores=1)[0]
        seconds = cost.stages | {"other": cost.cpu - sum(cost.stages.values()), "total": cost.cpu}
        columns[f"`{name}`"] = {stage: 1000 * spent / frames for stage, spent in seconds.items()}
    names = dict.fromkeys(stage for column in columns.values() for stage in column)
    rows = (
        [stage, *(f"{column[stage]:.1f}" if stage in column else "" for column in columns.values())]
        for stage in sorted(names, key=lambda stage: (stage == "total", stage == "other"))
    )
    yield "CPU milliseconds a frame at 854×480, through the warm library on one core."
    yield table(["Stage", *columns], rows)


def sizes(bench: Bench) -> Iterator[str]:
    frames = bench.frames(32)
    costs = {size: bench.library(bench.video(frames, size, LARGE_CLIP), {})[0] for size in SIZES}
    rows = [
        [size, *per_frame(cost, frames), f"{cost.cpu / costs['480p'].cpu:.2f}"]
        for size, cost in costs.items()
    ]
    yield f"`balanced` through the warm library, for each of {frames} frames of one scaled clip."
    yield table(["", *COST_HEADER, "CPU / 480p"], rows)


def regions(bench: Bench) -> Iterator[str]:
    frames = bench.frames(48)
    costs = {
        wanted: bench.library(bench.video(frames), {"regions": wanted})[0]
        for wanted in (10, 100, 1000)
    }
    rows = [
        [n, *per_frame(cost, frames), f"{cost.cpu / costs[100].cpu:.2f}"]
        for n, cost in costs.items()
    ]
    yield f"`balanced` through the warm library, for each of {frames} frames at 854×480."
    yield table(["Regions", *COST_HEADER, "CPU / 100 regions"], rows)


def length(bench: Bench) -> Iterator[str]:
    rows = []
    for frames in map(bench.frames, (300, 2000)):
        cost, folder = bench.library(bench.video(frames), {})
        rows.append([frames, *per_frame(cost, frames), *apart(_ending, folder)])
    yield (
        "`balanced` at 854×480, through the warm library. Regions and colour error are those of "
        f"the last {CLIP_ROUND} frames, one round of the looped clip. Opening reads the manifest "
        "and makes a PNG of the last frame's labels."
    )
    yield table(["Frames", *COST_HEADER, "Regions", "Colour error", "Opening, ms"], rows)


def _ending(folder: Path) -> list[str]:
    from segcore.evaluation.pieces import count_pieces
    from segcore.evaluation.steadiness import ColourError
    from segcore.results.result import Result
    from segcore.results.still import still

    result = Result.open(folder)
    span = result.span(max(0, len(result) - CLIP_ROUND))
    counts, error = [], ColourError()
    for labels, frame in zip(
        result.iter_labels(span.start), result.source.frames(span), strict=True
    ):
        counts.append(count_pieces(labels).regions)
        error.add(labels, frame.rgb())
    opening = meters.timed(lambda: still(Result.open(folder), span[-1])).wall
    return [f"{fmean(counts):.0f}", f"{error.value():.1f}", f"{1000 * opening:.0f}"]


def features(bench: Bench) -> Iterator[str]:
    yield (
        "What is made of a result of 100 regions: a regrouping to 300, an object from a box with "
        "the tracker `graph`, its mattes, and the other exports. The rate and the CPU time a frame "
        "are the warm library's; the memory is the command's."
    )
    header = ["Frames a second", "CPU ms", "Library, s", "Command, s", "HTTP, s", "Peak MB"]
    for size, (clip, wanted, box) in FEATURE_INPUTS.items():
        frames = bench.frames(wanted)
        rows = _feature_rows(bench, bench.video(frames, size, clip), frames, SIZES[size], box)
        yield table([f"{frames} frames at {size}", *header], rows)


def _feature_rows(
    bench: Bench, video: Path, frames: int, size: tuple[int, int], box: Sequence[int]
) -> Iterator[list[str]]:
    job = bench.service.segment(video, {"regions": 100})[0]
    bench.service.settle()
    folder = bench.library(video, {"regions": 100})[1]
    copy = shutil.copytree(folder, bench.path("result"))  # The command marks its own object.
    wanted = {bench.path(one.name): one for one in list_features(size, box, bench.path("a.png"))}
    library = apart(meters.library_features, folder, wanted)
    commands = [meters.command(*one.command(copy, bench.path(one.name))) for one in wanted.values()]
    for one, cost, command in zip(wanted.values(), library, commands, strict=True):
        rates = f"{frames / cost.wall:.0f}", f"{1000 * cost.cpu / frames:.1f}"
        walls = (f"{each.wall:.2f}" for each in (cost, command, bench.service.make(job, one)))
        yield [one.name, *rates, *walls, f"{command.memory:.0f}"]


SECTIONS: dict[str, Callable[[Bench], Iterator[str]]] = {
    section.__name__: section
    for section in (presets, stages, sizes, regions, length, interfaces, features)
}
"""Those that start the service come last, so that it takes no time from the others."""


def run_sections(
    page: str, summary: str, sections: dict[str, Callable[[Bench], Iterator[str]]]
) -> None:
    """The command line of a benchmark whose sections each rewrite a block of the docs."""
    parser = argparse.ArgumentParser(description=summary.splitlines()[0])
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--variants", nargs="+", choices=RATIO_FRAMES, default=list(RATIO_FRAMES))
    parser.add_argument("--max-frames", type=int, help="a trial run, which leaves the docs alone")
    args = parser.parse_args()
    footage()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Time the product as pip installs it.
    apart(meters.compile_kernels)
    with ExitStack() as stack:
        bench = Bench(stack, args.variants, args.max_frames)
        bench.command(bench.video(2, "240p"), {})  # Fills the caches that only the command uses.
        for name in args.sections:
            text = "\n\n".join([f"### {name.capitalize()}", *sections[name](bench)])
            print(text, end="\n\n", flush=True)
            if args.max_frames is None:
                publish(f"{page}-{name}", text, within=page)


if __name__ == "__main__":
    run_sections("speed", __doc__, SECTIONS)
