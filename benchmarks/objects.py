"""How well, and how fast, the trackers follow an object through the twelve DAVIS clips.

SEGCORE_FOOTAGE=... python -m benchmarks.objects MEASURE... [--tracker T] [--results DIR]

mask, box    Mean IoU over the later frames, from a prompt on the first.
corrections  The mean IoU as a scripted user clicks the largest error of the worst frame, 5 times.
speed        Frames a second, and the time that previews take in a warm process.
shipped      CPU time a frame of `sam2`, beside SAM 2.1 tiny as shipped. It takes minutes.
field        The object cases among the field inputs.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

import segcore
from benchmarks.common import footage, machine, table
from segcore.objects.cues.window import bounding_box, overlap
from segcore.objects.masks import mask_text
from segcore.objects.prompts import MaskPrompt
from segcore.objects.warm import warm_up

NAME = "benchmark"
FIELD = ("flash", "dissolve", "fade", "stage_light", "twos", "returns", "crossing", "dark")
Clip = tuple[str, segcore.Result, np.ndarray]


def segmented(video: Path, out: Path) -> segcore.Result:
    if not (out / "manifest.json").exists():
        segcore.segment_video(video, out, segcore.Params(outputs=["labels", "supervoxels"]))
    return segcore.Result.open(out)


def clips(args: argparse.Namespace) -> Iterator[Clip]:
    for folder in ("clips", "movers"):
        for clip in sorted((footage() / folder).glob("davis-*")):
            name = clip.name.removeprefix("davis-")
            if name in (args.clips or [name]):
                files = sorted((clip / "truth").glob("*.png"))
                truth = np.stack(
                    [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) > 0 for file in files]
                )
                yield name, segmented(clip / "video.mp4", args.results / name), truth


def first_mask(truth: np.ndarray) -> dict[str, Any]:
    return {"masks": [{"png": mask_text(truth[0])}]}


def first_box(truth: np.ndarray) -> dict[str, Any]:
    sides = zip(("left", "top", "width", "height"), bounding_box(truth[0]), strict=True)
    return {"boxes": [dict(sides)]}


def forget(result: segcore.Result) -> None:
    """Or an object that an earlier run left with the same prompts would not be tracked again."""
    for name in result.objects.names:
        result.delete_object(name)


def mark(result: segcore.Result, tracker: str, prompts: dict[str, Any], **more: Any) -> None:
    forget(result)
    result.mark_object(NAME, tracker=tracker, **prompts, **more)


def scores(result: segcore.Result, truth: np.ndarray) -> np.ndarray:
    return np.array(list(map(overlap, result.iter_object_masks(NAME), truth)))


def with_mean(header: list[str], rows: dict[str, Any], digits: int = 3) -> str:
    rows = rows | {"**Mean**": np.mean(list(rows.values()), axis=0)}
    return table(header, ([name, *(f"{x:.{digits}f}" for x in row)] for name, row in rows.items()))


def from_first_frame(prompt: Callable[[np.ndarray], dict[str, Any]]) -> Callable[..., str]:
    def measure(args: argparse.Namespace) -> str:
        rows = {}
        for name, result, truth in clips(args):
            began = time.process_time()
            mark(result, args.tracker, prompt(truth), cores=1)
            spent, ious = time.process_time() - began, scores(result, truth)
            rows[name] = ious[0], ious[1:].mean(), spent / len(truth)
        return with_mean(["Clip", "Prompted frame", "Later frames", "CPU s a frame"], rows)

    return measure


def largest_error(found: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """A click on the deepest pixel of the largest connected mistake."""
    mistakes = []
    for wrong in (truth & ~found, found & ~truth):
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(wrong.view(np.uint8))
        if wrong.any():
            mistakes.append(pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax())
    piece = np.pad(max(mistakes, key=np.count_nonzero), 1).view(np.uint8)
    depth = cv2.distanceTransform(piece, cv2.DIST_L2, 5)[1:-1, 1:-1]
    y, x = map(int, np.unravel_index(depth.argmax(), depth.shape))
    return {"x": x, "y": y, "add": bool(truth[y, x])}


def corrections(args: argparse.Namespace) -> str:
    rows = {}
    for name, result, truth in clips(args):
        mark(result, args.tracker, first_mask(truth), cores=1)
        means = [(ious := scores(result, truth))[1:].mean()]
        for _ in range(5):
            frame = int(ious.argmin())
            click = largest_error(result.object_mask(NAME, frame), truth[frame])
            result.mark_object(NAME, clicks=[click | {"frame": frame}], cores=1)
            means.append((ious := scores(result, truth))[1:].mean())
        rows[name] = [*means, np.diff(means).min()]
    return with_mean(
        ["Clip", "Before", *(f"Click {k + 1}" for k in range(5)), "Least gain"], rows, 5
    )


def speed(args: argparse.Namespace) -> str:
    rows = {}
    for name, result, truth in clips(args):
        began = time.perf_counter()
        mark(result, args.tracker, first_mask(truth))
        rate, frame = len(truth) / (time.perf_counter() - began), len(truth) // 2
        inside = np.argwhere(truth[frame])
        places = inside[np.linspace(0, len(inside) - 1, 7).astype(int)[1:-1]].tolist()
        waits = []
        for preview, adds in (("new", True), (NAME, False)):
            clicks = [{"frame": frame, "x": x, "y": y, "add": adds} for y, x in places]
            fresh, times = segcore.Result.open(args.results / name), []
            for count in range(1, len(clicks) + 1):
                began = time.perf_counter()
                fresh.preview_object(preview, frame, clicks=clicks[:count], tracker=args.tracker)
                times.append(time.perf_counter() - began)
            waits += [times[0], max(times[1:])]
        rows[name] = [rate, *waits]
    header = ["Frames a second", "First click, s", "Further", "First correction", "Further"]
    return with_mean(["Clip", *header], rows)


def shipped(args: argparse.Namespace) -> str:
    """A clip through transformers' own video session at 1024 pixels, and ours."""
    import torch
    from transformers import Sam2VideoInferenceSession, Sam2VideoModel

    from segcore.objects.sam2.model import best_dtype, normalised
    from segcore.objects.sam2.weights import weights_folder

    torch.set_num_threads(1)
    name, result, truth = next(clips(args))
    span, dtype = range(args.frames), best_dtype()
    model = Sam2VideoModel.from_pretrained(weights_folder(), dtype=dtype).eval()
    pictures = [cv2.resize(frame.rgb(), (1024, 1024)) for frame in result.source.frames(span)]
    video = torch.tensor(np.stack(list(map(normalised, pictures))))
    session = Sam2VideoInferenceSession(video, *truth.shape[1:], dtype=dtype)
    first = cv2.resize(truth[0].astype(np.float32), (1024, 1024)) > 0.5
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(first)[None, None])
    session.obj_with_new_inputs = [1]
    began = time.process_time()
    with torch.inference_mode():
        logits = [model(session, frame).pred_masks[0, 0].float().numpy() for frame in span]
    theirs = (time.process_time() - began) / len(span)
    masks = [cv2.resize(one, truth.shape[:0:-1]) > 0 for one in logits]

    began = time.process_time()
    mark(result, "sam2", first_mask(truth), cores=1)
    ours = (time.process_time() - began) / len(truth)
    rows = [
        ["As shipped", f"{theirs:.2f}", f"{np.mean(list(map(overlap, masks, truth))[1:]):.3f}"],
        ["`sam2`", f"{ours:.3f}", f"{scores(result, truth)[1 : len(span)].mean():.3f}"],
    ]
    header = [name, f"CPU s a frame, {dtype}", f"IoU in frames 1 to {span[-1]}"]
    return f"{table(header, rows)}\n\n`sam2` takes 1/{theirs / ours:.0f} of the time."


def field(args: argparse.Namespace) -> str:
    rows, folder = [], footage() / "field"
    for name in FIELD:
        result = segmented(folder / f"{name}.mp4", args.results / f"field-{name}")
        truth = np.load(folder / f"{name}.truth.npz")["truth"] > 0
        mark(result, args.tracker, first_mask(truth))
        masks, ious = np.stack(list(result.iter_object_masks(NAME))), scores(result, truth)
        there = truth.any((1, 2))
        strays = np.flatnonzero(masks.any((1, 2)) & ~there).tolist()
        least = f"{ious[there].min():.2f} in {np.flatnonzero(there)[ious[there].argmin()]}"
        notes = {
            "flash": f"{ious[8]:.2f} and {ious[16]:.2f} in the flashes",
            "twos": f"pairs equal: {np.array_equal(masks[::2], masks[1::2])}",
        }
        note = notes.get(name, f"shown while absent: {strays or 'never'}")
        rows.append([name, f"{ious[there].mean():.3f}", least, note])

    result = segmented(folder / "judo" / "judo.mp4", args.results / "field-judo")
    masks = [MaskPrompt.from_file(folder / "judo" / f"{k:05d}.png", k) for k in (0, 5)]
    forget(result)
    names = result.mark_object("judo", masks=masks, tracker=args.tracker)
    areas = [min(mask.sum() for mask in result.iter_object_masks(name, 5)) for name in names]
    rows.append(["judo", "", "", f"least areas from frame 5: {', '.join(map(str, areas))}"])
    return table(["Input", "Mean IoU", "Least", ""], rows)


MEASURES = {
    "mask": from_first_frame(first_mask),
    "box": from_first_frame(first_box),
    "corrections": corrections,
    "speed": speed,
    "shipped": shipped,
    "field": field,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--tracker", choices=["graph", "sam2"], default="graph")
    parser.add_argument("--clips", nargs="+", help="only these, such as dog")
    parser.add_argument("--frames", type=int, default=20, help="to time as shipped")
    parser.add_argument("--results", type=Path, help="keep segmentations here, and reuse them")
    args = parser.parse_args()
    for tracker in {args.tracker, *["sam2"] * ("shipped" in args.measures)}:
        warm_up(tracker)
    with TemporaryDirectory() as scratch:
        args.results = args.results or Path(scratch)
        for name in args.measures:
            print(f"{name}, {args.tracker}, {machine()}\n\n{MEASURES[name](args)}\n", flush=True)


if __name__ == "__main__":
    main()
