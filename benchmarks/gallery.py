"""Make the pictures in docs/images from the generated sample.

python -m benchmarks.gallery
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import segcore
from segcore.evaluation.sample import sample_scene, write_sample
from segcore.results.exports.spec import MatteExport, RoughMask
from segcore.results.still import still

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
FRAME = 40
ASTRONAUT = 2  # Its layer in the sample's truth.


def picture(result: segcore.Result, view: str) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(still(result, FRAME, view), np.uint8), cv2.IMREAD_COLOR)


def cut_out(result: segcore.Result, folder: Path) -> np.ndarray:
    """The astronaut on a checkerboard, chosen by a box round it in the first frame."""
    left, top, width, height = cv2.boundingRect(np.uint8(sample_scene().render(0)[1] == ASTRONAUT))
    box = np.zeros((result.manifest.height, result.manifest.width), np.uint8)
    box[top : top + height, left : left + width] = 255
    cv2.imwrite(str(folder / "box.png"), box)
    masks = [RoughMask.from_file(folder / "box.png")]
    spec = MatteExport(masks=masks, form="png", feather=3, first_frame=FRAME, last_frame=FRAME)
    (file,) = result.export(spec, folder / "matte").iterdir()
    alpha = cv2.imread(str(file)) / 255
    board = 205 + 30 * ((np.indices(box.shape) // 24).sum(0) % 2)
    return np.uint8(alpha * picture(result, "source") + (1 - alpha) * board[..., None])


def save(name: str, bgr: np.ndarray, width: int) -> None:
    size = width, round(bgr.shape[0] * width / bgr.shape[1])
    small = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    full_chroma = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    cv2.imwrite(str(IMAGES / f"{name}.jpg"), small, [cv2.IMWRITE_JPEG_QUALITY, 85, *full_chroma])


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_sample(folder / "sample.mp4")
        params = segcore.Params(regions=150, end=2)
        result = segcore.segment_video(folder / "sample.mp4", folder / "out", params)
        for style in ("mean", "keyframe", "ids", "outlines", "cartoon"):
            save(f"style-{style}", picture(result, style), 560)
        save("matte", cut_out(result, folder), 560)
        source, regions, cartoon = (picture(result, view) for view in ("source", "ids", "cartoon"))
        gap = np.full((len(source), 8, 3), 255, np.uint8)
        save("hero", np.hstack([source, gap, regions, gap, cartoon]), 1800)


if __name__ == "__main__":
    main()
