"""How well a matte chosen by one true mask follows its object through the DAVIS clips.

SEGCORE_FOOTAGE=... python -m benchmarks.matte [--results DIR]

It rewrites the table in docs/exports.md.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import segcore
from benchmarks.common import PAGE, footage, publish, table
from segcore.results.exports.spec import MatteExport, RoughMask

COLUMNS = ["Mask on first frame", "On middle", "On last", "First, not followed", "Best regions"]


def read_masks(folder: Path) -> np.ndarray:
    files = sorted(folder.glob("*.png"))
    return np.stack([cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) > 0 for file in files])


def mean_iou(found: np.ndarray, truth: np.ndarray) -> float:
    union = (found | truth).sum((1, 2))
    return float(np.mean((found & truth).sum((1, 2))[union > 0] / union[union > 0]))


def matte(result: segcore.Result, mask: Path, follow: bool = True) -> np.ndarray:
    spec = MatteExport(masks=[RoughMask.from_file(mask, int(mask.stem))], form="png", follow=follow)
    with TemporaryDirectory() as folder:
        return read_masks(result.export(spec, Path(folder) / "matte"))


def best_regions(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    sizes = np.bincount(labels.ravel())
    return (2 * np.bincount(labels[truth], minlength=len(sizes)) > sizes)[labels]


def score(result: segcore.Result, truth_folder: Path) -> list[float]:
    files, truth = sorted(truth_folder.glob("*.png")), read_masks(truth_folder)
    mattes = [matte(result, files[frame]) for frame in (0, len(files) // 2, -1)]
    mattes.append(matte(result, files[0], follow=False))
    mattes.append(np.stack(list(map(best_regions, result.iter_labels(), truth))))
    return [mean_iou(found, truth) for found in mattes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--results", type=Path, help="keep segmentations here, and reuse them")
    args = parser.parse_args()
    clips = sorted((footage() / "clips").glob("davis-*"))
    rows = {}
    with TemporaryDirectory() as scratch:
        for clip in clips:
            out = (args.results or Path(scratch)) / clip.name
            if not (out / "manifest.json").exists():
                segcore.segment_video(clip / "video.mp4", out)
            rows[clip.name.removeprefix("davis-")] = score(segcore.Result.open(out), clip / "truth")
    rows["**Mean**"] = np.mean(list(rows.values()), axis=0)
    cells = ([name, *(f"{iou:.3f}" for iou in row)] for name, row in rows.items())
    print(text := table(["Clip", *COLUMNS], cells))
    publish("matte", text, page=PAGE.with_name("exports.md"))


if __name__ == "__main__":
    main()
