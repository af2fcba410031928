"""Soft edges: their error on generated scenes whose alpha is known, their steadiness and speed.

python -m benchmarks.matte [error] [steadiness] [speed]

`speed` needs SEGCORE_FOOTAGE. The matting's figures were fitted on other scenes than these.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

import segcore
from benchmarks.common import footage, machine, table
from segcore.evaluation.sample import Motion, Sprite, ellipse, flat, photo
from segcore.evaluation.soft_scenes import SoftScene, hairy
from segcore.objects.masks import mask_text
from segcore.results.exports.spec import MatteExport
from segcore.results.mattes import Mattes, feathered, object_masks

SIZE, FRAMES = (480, 270), 8
FEATHERS = (0, 2, 3, 4, 6, 8, 12, 16, 24)


def scenes() -> Iterator[tuple[str, SoftScene]]:
    backgrounds = {
        "a plain wall": flat((70, 110, 190), SIZE),
        "gravel": photo("gravel", SIZE, (140, 200, 255)),
        "a photograph": photo("rocket", SIZE),
    }
    drift, dash = Motion((220, 135), (3, 0.5), spin=1), Motion((120, 120), (28, 4))
    face, cup = photo("astronaut", (210, 210)), photo("coffee", (150, 130))
    things = {
        "Strands": (hairy(face, (215, 170, 110), 18, drift, seed=11), 0),
        "Wisps": (hairy(face, (235, 200, 150), 24, drift, wispy=True, seed=12), 0),
        "Motion blur": (Sprite(cup, dash, ellipse((150, 130))), 0.5),
    }
    for thing, (sprite, shutter) in things.items():
        for place, background in backgrounds.items():
            yield f"{thing} on {place}", SoftScene(background, sprite, shutter, noise=1.5)


def marked(pictures: list[np.ndarray], mask: np.ndarray, folder: Path) -> segcore.Result:
    """Compress the pictures as a good camera would, segment them, and track the first mask."""
    with av.open(folder / "clip.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, {"crf": "14", "preset": "veryfast", "threads": "1"})
        stream.height, stream.width = mask.shape
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    result = segcore.segment_video(folder / "clip.mp4", folder / "out", threads=1)
    result.mark_object("thing", masks=[{"png": mask_text(mask)}], tracker="graph", replace=True)
    return result


def error_ratio(result: segcore.Result, masks: list[np.ndarray], truth: np.ndarray) -> float:
    """The soft edge's absolute error, over that of the best feather of the same masks."""
    mattes = Mattes(result, lambda span: iter(masks[span.start : span.stop]))
    soft = np.stack([mattes.alpha(frame) for frame in range(len(masks))])
    feathers = (np.stack([feathered(mask, width) for mask in masks]) for width in FEATHERS)
    return np.abs(soft - truth).sum() / min(np.abs(each - truth).sum() for each in feathers)


def error(folder: Path) -> str:
    rows = {}
    for name, scene in scenes():
        pictures, alphas, _ = zip(*map(scene.render, range(FRAMES)), strict=True)
        exact = [alpha > 0.5 for alpha in alphas]
        result = marked(list(pictures), exact[0], folder)
        tracked = list(object_masks(result, ["thing"])(range(FRAMES)))
        rows[name] = [
            error_ratio(result, each, 255 * np.stack(alphas)) for each in (tracked, exact)
        ]
    rows["**Mean**"] = np.mean(list(rows.values()), axis=0)
    cells = ([name, *(f"{ratio:.2f}" for ratio in row)] for name, row in rows.items())
    return table(["Error, as a share of the best feather's", "Tracked", "True masks"], cells)


def steadiness(folder: Path) -> str:
    """Nothing moves but the noise, and the masks, whose outline wanders by about a pixel."""
    sprite = hairy(photo("astronaut", (210, 210)), (215, 170, 110), 18, Motion((240, 135)), seed=3)
    scene = SoftScene(photo("rocket", SIZE), sprite, noise=3)
    pictures, alphas, _ = zip(*map(scene.render, range(FRAMES)), strict=True)
    result = marked(list(pictures), alphas[0] > 0.5, folder)
    frames = result.manifest.frames.model_copy(update={"held": None})  # Or all would be the first.
    result.manifest = result.manifest.model_copy(update={"frames": frames})
    shifts = np.random.default_rng(0).normal(0, 0.15, (FRAMES, 14, 24)).astype(np.float32)
    smooth = cv2.GaussianBlur(alphas[0], (0, 0), 2.5)
    masks = [smooth + cv2.resize(shift, SIZE).clip(-0.4, 0.4) > 0.5 for shift in shifts]
    rows = []
    for edge in ("hard", "soft"):
        mattes = Mattes(result, lambda span: iter(masks[span.start : span.stop]), edge)
        found = np.stack([mattes.alpha(frame) / 255 for frame in range(FRAMES)])
        rows.append([edge, f"{np.abs(np.diff(found, axis=0)).sum() / (FRAMES - 1):.0f}"])
    return table(["Edge", "Pixels' worth of alpha that change in a frame"], rows)


def speed(folder: Path) -> str:
    clip = footage() / "clips" / "davis-dance-twirl"
    params = segcore.Params(preset="fast")
    result = segcore.segment_video(clip / "video.mp4", folder / "dance", params)
    mask = cv2.imread(str(min((clip / "truth").glob("*.png"))), cv2.IMREAD_GRAYSCALE) > 0
    result.mark_object("dancer", masks=[{"png": mask_text(mask)}], tracker="graph")
    rows = []
    for form, edge in [
        ("grey", "hard"),
        *((form, "soft") for form in ("grey", "prores", "webm", "rgba")),
    ]:
        spec = MatteExport(objects=["dancer"], form=form, edge=edge)
        result.export(spec.model_copy(update={"last_frame": 1}), folder / spec.file_name)
        cpu = time.process_time()
        result.export(spec, folder / spec.file_name, cores=1)
        cpu, wall = time.process_time() - cpu, time.perf_counter()
        result.export(spec, folder / spec.file_name)
        rates = len(result) / cpu, len(result) / (time.perf_counter() - wall)
        rows.append([f"`{form}`, {edge}", *(f"{rate:.0f}" for rate in rates)])
    header = ["Matte at 854×480", "Frames a CPU second", "Frames a second"]
    return f"{table(header, rows)}\n\n{machine()}"


def main() -> None:
    parts = {part.__name__: part for part in (error, steadiness, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    for name in parser.parse_args().parts or parts:
        with TemporaryDirectory() as folder:
            print(parts[name](Path(folder)), end="\n\n")


if __name__ == "__main__":
    main()
