"""The styles and the data exports: how the cartoon scores, how far paint drifts, and their speed.

python -m benchmarks.styles cartoon|drift|speed [--work DIR] [--cores N]

`cartoon` and `speed` need SEGCORE_FOOTAGE. Results are kept in `--work`, and used again.
"""

import argparse
import runpy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import segcore
from benchmarks.common import footage, machine, table
from benchmarks.loops import write_loop
from benchmarks.meters import timed
from segcore.evaluation.sample import (
    Motion,
    Scene,
    Sprite,
    ellipse,
    photo,
    sample_scene,
    write_scene,
)
from segcore.results.still import still
from segcore.results.styles.options import PaintedFrame
from segcore.results.styles.warm import warm_up
from segcore.video.reader import VideoReader

SIZE = (854, 480)
DANCE = "clips/davis-dance-twirl/video.mp4"
HORSE = "clips/davis-horsejump-high/video.mp4"
DRIFT_FRAMES = 50
SPEED_FRAMES = 240


def segmented(video: Path, out: Path, frames: int, cores: int | None) -> segcore.Result:
    if out.exists():
        return segcore.Result.open(out)
    with VideoReader(video) as reader:
        params = segcore.Params(end=float((frames - 0.5) / reader.frame_rate), outputs=("labels",))
    return segcore.segment_video(video, out, params, threads=cores)


def cartoon(work: Path, cores: int | None) -> None:
    """Score the exported video's first 40 frames with the footage's own script."""
    scorer = runpy.run_path(str(footage() / "bench" / "cartoon.py"))
    videos = {path.stem: path for path in sorted((footage() / "people").glob("*.m*[4v]"))}
    videos |= {Path(clip).parent.name: footage() / clip for clip in (DANCE, HORSE)}
    scores = {}
    for name, video in videos.items():
        result = segmented(video, work / name, scorer["FRAMES"], cores)
        drawn = work / f"{name}.mp4"
        result.export({"kind": "render", "style": "cartoon", "audio": False}, drawn, cores=cores)
        scores[name] = list(scorer["figures"](*map(scorer["read"], (video, drawn))).values())
    scores["**Mean**"] = np.mean(list(scores.values()), axis=0)
    rows = [(name, f"{a:.3f}", f"{b:.2f}", f"{c:.1f}") for name, (a, b, c) in scores.items()]
    print(table(("Clip", "`detail`", "`shimmer`", "`flat`"), rows))


def drift(work: Path, cores: int | None) -> None:
    """How far coordinates and dots of paint are from their true places after 50 frames."""
    ground = Sprite(photo("gravel", (1100, 640), (170, 220, 170)), Motion((427, 240), (-2, 0.5)))
    turning = Motion((330, 240), (2.5, 0.4), spin=0.5, zoom=1.002)
    cat = Sprite(photo("chelsea", (240, 240)), turning, ellipse((240, 240)))
    post = Sprite(photo("brick", (90, 600), (120, 140, 255)), Motion((100, 240), (12, 0)))
    scenes = {"crossing": Scene(SIZE, ground, (cat, post), noise=2), "sample": sample_scene()}
    rows = []
    for name, scene in scenes.items():
        video = work / f"{name}.mp4"
        if not video.exists():
            write_scene(video, scene, DRIFT_FRAMES + 1)
        result = segmented(video, work / name, DRIFT_FRAMES + 1, cores)
        with TemporaryDirectory() as folder:
            for kind, measure in (("coordinates", coordinate_errors), ("paint", paint_errors)):
                errors, kept = measure(result, scene, Path(folder), cores)
                figures = errors.mean(), np.median(errors), np.percentile(errors, 90)
                rows.append((f"{name}, {kind}", *(f"{x:.2f}" for x in figures), f"{kept:.0%}"))
    print(table(("Scene", "Mean", "Median", "90th percentile", "Kept"), rows))


def moved(scene: Scene, points: np.ndarray, frame: int, to: int) -> tuple[np.ndarray, np.ndarray]:
    """Where (N, 2) whole pixels of a frame are in another, and whether they show there."""
    layers = scene.render(frame)[1][points[:, 1], points[:, 0]]
    motions = [sprite.motion for sprite in (scene.background, *scene.sprites)]
    maps = np.stack([motion.pose(to) @ np.linalg.inv(motion.pose(frame)) for motion in motions])
    places = np.einsum("nij,nj->ni", maps[layers, :2, :2], points) + maps[layers, :2, 2]
    within = np.rint(places).astype(int).clip(0, np.array(SIZE) - 1)
    same = scene.render(to)[1][within[:, 1], within[:, 0]] == layers
    return places, same & (np.abs(places - within) <= 0.5).all(axis=1)


def coordinate_errors(
    result: segcore.Result, scene: Scene, folder: Path, cores: int | None
) -> tuple[np.ndarray, float]:
    """For the pixels that show in both frames and were never renewed, and the share of those.

    Pixels within two of a layer's edge are left out: there the labels decide which side they are.
    """
    maps = result.export({"kind": "coordinates"}, folder / "maps", cores=cores)
    origins, t, s = cv2.split(cv2.imread(str(maps / f"{DRIFT_FRAMES:06d}.png"), -1))
    points = np.indices(SIZE[::-1]).reshape(2, -1)[::-1].T
    places, shown = moved(scene, points, DRIFT_FRAMES, 0)
    layers = scene.render(DRIFT_FRAMES)[1].astype(np.uint8)
    shown &= cv2.morphologyEx(layers, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)).ravel() == 0
    found = np.column_stack([s.ravel() / 65535, 1 - t.ravel() / 65535]) * SIZE - 0.5
    misses = (found - places + np.divide(SIZE, 2)) % SIZE - np.divide(SIZE, 2)
    kept = shown & (origins.ravel() == 0)
    return np.linalg.norm(misses[kept], axis=1), kept.sum() / shown.sum()


def paint_errors(
    result: segcore.Result, scene: Scene, folder: Path, cores: int | None
) -> tuple[np.ndarray, float]:
    """For the dots that lie on one layer and show whole in both frames, and the share found."""
    centres = np.mgrid[20 : SIZE[0] : 40, 20 : SIZE[1] : 40].reshape(2, -1).T
    dots = np.zeros((*SIZE[::-1], 4), np.uint8)
    for centre in centres.tolist():
        cv2.circle(dots, centre, 4, (255, 0, 255, 255), -1)
    cv2.imwrite(str(folder / "dots.png"), dots)
    spec = {"kind": "render", "style": "paint", "first_frame": DRIFT_FRAMES}
    spec["paint"] = [PaintedFrame.from_file(folder / "dots.png")]
    with VideoReader(result.export(spec, folder / "paint.mp4", cores=cores)) as reader:
        painted = np.abs(next(reader.frames()).rgb().astype(int) - (255, 0, 255)).sum(axis=2) < 170
    found = cv2.connectedComponentsWithStats(painted.view(np.uint8))[3][1:]
    places, shown = moved(scene, centres, 0, DRIFT_FRAMES)
    for step in ((5, 0), (-5, 0), (0, 5), (0, -5)):
        rim, rim_shown = moved(scene, centres + step, 0, DRIFT_FRAMES)
        shown &= rim_shown & (np.linalg.norm(rim - places, axis=1) < 7)
    errors = np.linalg.norm(places[shown, None] - found, axis=2).min(axis=1)
    return errors[errors < 20], float(np.mean(errors < 20))


def speed(work: Path, cores: int | None) -> None:
    """Whole exports, from a process that has its kernels, and then single frames."""
    video = work / "loop.mp4"
    if not video.exists():
        write_loop(footage() / HORSE, video, SIZE, SPEED_FRAMES)
    result = segmented(video, work / "loop", SPEED_FRAMES, cores)
    cv2.imwrite(str(work / "paint.png"), np.full((*SIZE[::-1], 4), 90, np.uint8))
    painted = [PaintedFrame.from_file(work / "paint.png", SPEED_FRAMES // 2)]
    specs = {style: {"kind": "render", "style": style} for style in ("cartoon", "painterly")}
    specs["paint"] = {"kind": "render", "style": "paint", "paint": painted}
    specs |= {kind: {"kind": kind} for kind in ("flow", "coordinates", "lines", "svg", "tracks")}
    warm_up()
    rows = []
    for name, spec in specs.items():
        path = work / (name + {"render": ".mp4", "tracks": ".json"}.get(spec["kind"], ".zip"))
        cost = timed(partial(result.export, spec, path, cores=cores))
        rows.append(
            (name, f"{len(result) / cost.wall:.0f}", f"{1000 * cost.cpu / len(result):.0f}")
        )
    print(machine(), table(("Export", "Frames a second", "CPU ms a frame"), rows), sep="\n\n")

    rows = []
    for style, control in (("cartoon", {"lines": 0.8}), ("painterly", {"brush_size": 1.3})):
        draw = partial(still, segcore.Result.open(work / "loop"), view=style, image_format="jpeg")
        calls = partial(draw, 70), partial(draw, 70, **control), partial(draw, 71, **control)
        rows.append((style, *map(seconds, calls)))
    print(
        "", table(("One frame, seconds", "Alone", "A control changed", "The next"), rows), sep="\n"
    )


def seconds(call: Callable[[], object]) -> str:
    start = time.perf_counter()
    call()
    return f"{time.perf_counter() - start:.2f}"


def main() -> None:
    parts = {part.__name__: part for part in (cartoon, drift, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--cores", type=int)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        work = args.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        parts[args.part](work, args.cores)


if __name__ == "__main__":
    main()
