"""Make the pictures in docs/images, from scikit-image's astronaut and launch pad in motion.

python -m benchmarks.gallery
"""

import base64
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

import segcore
from segcore.evaluation.sample import Motion, Scene, Sprite, photo, write_scene
from segcore.objects.masks import mask_text
from segcore.results.images import encode_png
from segcore.results.still import still
from segcore.video.reader import VideoReader

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
SIDE = 560
PERIOD = 36  # The scene runs twice. The second round is shown, so that the animations loop.
RATE = 12
# Her outline, as x and y in the photograph at 1024×1024.
OUTLINE = """40 800 52 690 68 630 82 575 105 530 135 488 180 455 212 425 226 408 228 376 243 368
252 342 272 318 305 302 340 297 367 297 362 268 346 254 337 235 318 213 308 180 307 135 320 108
350 85 377 70 390 51 425 39 465 31 500 37 535 56 570 72 590 108 600 150 603 185 590 220 560 256
548 270 535 277 524 310 514 332 512 347 550 374 585 410 604 448 609 468 645 489 680 522 698 560
712 615 725 665 730 700 730 800"""


def scene() -> Scene:
    shape = np.zeros((800, 760), np.float32)
    cv2.fillPoly(shape, [np.array(OUTLINE.split(), np.int32).reshape(-1, 2)], 1)
    shape = (3 * cv2.GaussianBlur(shape, (0, 0), 4) - 1.6).clip(0, 1)
    picture = photo("astronaut", (1024, 1024))[:800, :760]
    picture, shape = (cv2.resize(each, None, fx=0.78, fy=0.78) for each in (picture, shape))
    astronaut = Sprite(picture, Motion((205, 345), sway=(12, 3, 3), period=PERIOD), shape)
    sky = cv2.convertScaleAbs(photo("rocket", (1000, 620)), alpha=1.45, beta=6)
    return Scene(
        (SIDE, SIDE),
        Sprite(sky, Motion((475, 270), sway=(-10, 0, 0), period=PERIOD)),
        (astronaut,),
        noise=1.5,
    )


def mark_objects(result: segcore.Result) -> None:
    """`suit` is her orange cloth. It is the newer object, so `rest` keeps all else of her."""
    rgb, layers = scene().render(0)
    hue, saturation, _ = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    orange = (layers == 1) & ((hue < 12) | (hue > 170)) & (saturation > 130)
    orange = cv2.medianBlur(orange.view(np.uint8), 9) > 0
    for name, mask in (("rest", layers == 1), ("suit", orange)):
        result.mark_object(name, masks=[{"png": mask_text(mask)}], tracker="graph")


def doodle() -> str:
    """A star on her cheek, and a word on her suit."""
    rgba = np.zeros((SIDE, SIDE, 4), np.uint8)
    angles, radii = np.arange(10) * np.pi / 5, np.tile([17, 7], 5)
    star = np.column_stack([305 + radii * np.sin(angles), 226 - radii * np.cos(angles)])
    cv2.fillPoly(rgba, [np.rint(star).astype(np.int32)], (40, 110, 255, 255), cv2.LINE_AA)
    cv2.putText(rgba, "HELLO", (40, 520), cv2.FONT_HERSHEY_SIMPLEX, 2, (255,) * 4, 6, cv2.LINE_AA)
    return base64.b64encode(encode_png(cv2.cvtColor(rgba, cv2.COLOR_mRGBA2RGBA))).decode()


def rendered(result: segcore.Result, folder: Path, **look: object) -> list[np.ndarray]:
    spec = {"kind": "render", "first_frame": PERIOD, **look}
    with VideoReader(result.export(spec, folder / "render.mp4")) as reader:
        return [frame.rgb() for frame in reader.frames()]


def save_animation(name: str, panels: list[list[np.ndarray]], side: int, quality: int) -> None:
    frames = []
    for pictures in zip(*panels, strict=True):
        small = [cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in pictures]
        spaced = [np.pad(each, ((0, 0), (0, 4), (0, 0)), constant_values=255) for each in small]
        frames.append(Image.fromarray(np.hstack(spaced)[:, :-4]))
    options = {"duration": 1000 // RATE, "loop": 0, "quality": quality, "method": 4}
    frames[0].save(IMAGES / f"{name}.webp", save_all=True, append_images=frames[1:], **options)


def save_still(name: str, png: bytes) -> None:
    """On a checkerboard, where it has alpha."""
    board = np.uint8(225 + 20 * ((np.indices((SIDE, SIDE)) // 20).sum(0) % 2))
    image = Image.alpha_composite(
        Image.fromarray(board).convert("RGBA"), Image.open(io.BytesIO(png)).convert("RGBA")
    )
    small = image.convert("RGB").resize((400, 400), Image.Resampling.LANCZOS)
    small.save(IMAGES / f"{name}.jpg", quality=85, subsampling=0)


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_scene(folder / "scene.mp4", scene(), 2 * PERIOD, RATE)
        result = segcore.segment_video(folder / "scene.mp4", folder / "out")
        mark_objects(result)
        for view in ("mean", "keyframe", "ids", "outlines", "cartoon", "painterly", "lines"):
            save_still(f"style-{view}", still(result, PERIOD, view))
        save_still("style-flat", still(result, PERIOD, "cartoon", lines=0, shading=0))
        save_still("matte", still(result, PERIOD, "cutout"))

        hero = [
            {"style": "source"},
            {"style": "cartoon"},
            {"style": "painterly", "brush_size": 2},
        ]
        save_animation("hero", [rendered(result, folder, **look) for look in hero], 360, 62)
        edits = [
            {"style": "painterly", "brush_size": 2, "except": ["suit", "rest"]},
            {"style": "source", "recolour": {"suit": "#2f6fd8"}, "background": "blur"},
            {"style": "cartoon", "background": "#ffd84a"},
            {"style": "paint", "paint": [{"png": doodle()}]},
        ]
        save_animation("edits", [rendered(result, folder, **look) for look in edits], 240, 60)


if __name__ == "__main__":
    main()
