"""Generated video with exact truth: cut-out photographs that move over one another.

The photographs ship inside scikit-image, and are in the public domain or under CC0.
`python -m segcore.evaluation.sample PATH` writes the default sample.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal, cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask

Size = tuple[int, int]
"""(width, height) in pixels."""
Colour = tuple[int, int, int]
Photo = Literal["astronaut", "brick", "chelsea", "coffee", "grass", "gravel", "rocket"]


@dataclass(frozen=True)
class Motion:
    """The path of a picture's centre through the frame, in pixels, degrees and frames."""

    centre: tuple[float, float]
    """(x, y) at frame 0."""
    velocity: tuple[float, float] = (0, 0)
    spin: float = 0
    """Clockwise, each frame."""
    zoom: float = 1
    """Growth each frame, as a factor."""
    sway: tuple[float, float, float] = (0, 0, 0)
    """Amplitudes in x, y and angle of a figure of eight that is added to the straight path."""
    period: float = 96
    pauses: tuple[tuple[int, int], ...] = ()
    """(first, last) frames between which the picture stands still."""

    def pose(self, t: int) -> Doubles:
        """The (3, 3) matrix from offsets about the picture's centre to pixels of frame `t`."""
        clock = t - sum(min(max(t, first), last) - first for first, last in self.pauses)
        phase = 2 * np.pi * clock / self.period
        x = self.centre[0] + self.velocity[0] * clock + self.sway[0] * np.sin(phase)
        y = self.centre[1] + self.velocity[1] * clock + self.sway[1] * np.sin(2 * phase)
        angle = np.radians(self.spin * clock + self.sway[2] * np.sin(phase))
        cos, sin = self.zoom**clock * np.cos(angle), self.zoom**clock * np.sin(angle)
        return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


@dataclass(frozen=True)
class Sprite:
    """An (h, w, 3) RGB picture in motion, cut to an (h, w) shape or else left a rectangle."""

    picture: Bytes
    motion: Motion
    shape: Mask | Floats | None = None
    """Values between 0 and 1 make a smooth edge."""
    enters: int = 0
    """The first frame that shows it."""

    def placement(self, t: int) -> Doubles:
        """The (2, 3) matrix from the picture's pixels to those of frame `t`."""
        height, width = self.picture.shape[:2]
        centring = np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, 1]])
        return cast(Doubles, (self.motion.pose(t) @ centring)[:2])


@dataclass(frozen=True)
class Scene:
    """Sprites, from back to front, over a background that is mirrored to fill the frame.

    In the truth the background is layer 0, and the sprites count from 1.
    """

    size: Size
    background: Sprite
    sprites: tuple[Sprite, ...] = ()
    light: float = 0
    """Change of brightness each frame: -0.005 halves it in 100 frames."""
    noise: float = 0
    """Standard deviation of the sensor's noise, on the scale 0 to 255."""
    seed: int = 0

    def render(self, t: int) -> tuple[Bytes, Ints]:
        """Frame `t` as (H, W, 3) RGB, and the (H, W) layer that covers most of each pixel."""
        canvas = self._warp(self.background.picture, self.background, t, cv2.BORDER_REFLECT)
        truth = np.zeros(canvas.shape[:2], np.int32)
        for layer, sprite in enumerate(self.sprites, 1):
            if t < sprite.enters:
                continue
            shape = np.ones(sprite.picture.shape[:2]) if sprite.shape is None else sprite.shape
            cover = self._warp(shape.astype(np.float32), sprite, t, cv2.BORDER_CONSTANT)
            picture = self._warp(sprite.picture, sprite, t, cv2.BORDER_REPLICATE)
            canvas = cv2.blendLinear(picture, canvas, cover, 1 - cover)
            truth[cover >= 0.5] = layer
        lit = canvas.astype(np.float32) * (1 + self.light * t)
        if self.noise:
            grain = np.random.default_rng([self.seed, t]).standard_normal(lit.shape, np.float32)
            lit += self.noise * grain
        return np.rint(lit).clip(0, 255).astype(np.uint8), truth

    def frames(self, count: int) -> Iterator[Bytes]:
        """The first `count` frames, without their truth."""
        return (self.render(t)[0] for t in range(count))

    def affine(self, layer: int, t: int) -> Doubles:
        """The (2, 3) matrix that takes a layer's (x, y, 1) in frame `t` to frame `t + 1`."""
        motion = (self.background, *self.sprites)[layer].motion
        return (motion.pose(t + 1) @ np.linalg.inv(motion.pose(t)))[:2]

    def flow(self, t: int) -> Floats:
        """(H, W, 2) true (dx, dy) from frame `t` to frame `t + 1`, hidden there or not."""
        truth = self.render(t)[1]
        y, x = np.indices(truth.shape)
        steps = np.stack([self.affine(n, t) - np.eye(2, 3) for n in range(len(self.sprites) + 1)])
        points = np.dstack([x, y, np.ones_like(x)])
        return cast(Floats, np.einsum("yxij,yxj->yxi", steps[truth], points).astype(np.float32))

    def _warp(
        self, image: cv2.typing.MatLike, sprite: Sprite, t: int, border: int
    ) -> cv2.typing.MatLike:
        return cv2.warpAffine(image, sprite.placement(t), self.size, borderMode=border)


def photo(name: Photo, size: Size, tint: Colour = (255, 255, 255)) -> Bytes:
    """The middle of a photograph, scaled to fill `size`. Brick, grass and gravel are grey."""
    picture = _read(name)
    height, width = picture.shape[:2]
    scale = min(width / size[0], height / size[1])
    left, top = int(width - scale * size[0]) // 2, int(height - scale * size[1]) // 2
    middle = _resize(picture[top : height - top, left : width - left], size)
    return np.asarray(middle * (np.array(tint) / 255), np.uint8)


def flat(colour: Colour, size: Size) -> Bytes:
    """A picture of one colour."""
    return np.full((size[1], size[0], 3), colour, np.uint8)


def ellipse(size: Size) -> Mask:
    """The largest ellipse that a picture of `size` holds."""
    return _ellipse(size, ((size[0] - 1) / 2, (size[1] - 1) / 2), (size[0] / 2, size[1] / 2))


def sample_scene(size: Size = (854, 480), frames: int = 96, seed: int = 0) -> Scene:
    """A launch pad at dusk, under a drifting cat, astronaut and cup. A horse enters later.

    Speeds follow the frame's size and not its number, so a short scene is as gentle as a long
    one. The seed varies the paths and the noise.
    """
    width, height = size
    unit = min(width / 854, height / 480)
    periods = np.array([230, 200, 170]) * np.random.default_rng(seed).uniform(0.9, 1.1, 3)

    def cut_out(picture: Bytes, shape: Mask, span: int, motion: Motion, enters: int = 0) -> Sprite:
        scale = span * unit / shape.shape[1]
        small = max(1, round(shape.shape[1] * scale)), max(1, round(shape.shape[0] * scale))
        outline = np.asarray(_resize(shape.astype(np.uint8) * 255, small) / 255, np.float32)
        return Sprite(_resize(picture, small), motion, outline, enters)

    def drift(x: float, y: float, dx: float, dy: float, angle: float, period: float) -> Motion:
        return Motion((x * width, y * height), sway=(dx * width, dy * height, angle), period=period)

    saucer = _ellipse((410, 380), (204, 214), (198, 161))
    cup = _ellipse((410, 380), (215, 101), (119, 94))
    horse = _read("horse")[..., 0] < 128
    coat = photo("gravel", (400, 328), (70, 70, 70)) + flat((185, 175, 150), (400, 328))
    enters, pace = frames // 4, 7 * unit
    gallop = Motion(
        (-105 * unit - pace * enters, 0.81 * height), (pace, 0), sway=(0, 4 * unit, 4), period=24
    )
    backdrop = photo("rocket", (round(width * 1.1), round(height * 1.1)))
    brighter = cast(Bytes, cv2.convertScaleAbs(backdrop, alpha=1.25))
    return Scene(
        size,
        Sprite(brighter, drift(0.5, 0.5, -0.045, 0.01, 0, 260)),
        (
            cut_out(
                _read("chelsea")[:, 90:390],
                ellipse((300, 300)),
                210,
                drift(0.82, 0.3, -0.13, 0.05, -16, periods[0]),
            ),
            cut_out(
                _read("astronaut")[:370, 45:415],
                ellipse((370, 370)),
                230,
                drift(0.18, 0.33, 0.1, -0.06, 12, periods[1]),
            ),
            cut_out(
                _read("coffee")[10:390, 75:485],
                saucer | cup,
                200,
                drift(0.6, 0.66, 0.26, -0.14, 20, periods[2]),
            ),
            cut_out(coat, horse, 220, gallop, enters),
        ),
        noise=1,
        seed=seed,
    )


def write_scene(path: str | Path, scene: Scene, frames: int, fps: int = 24) -> None:
    """Write H.264 of high quality: 4:2:0, which browsers play, or 4:4:4 where a side is odd."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": "16", "preset": "veryfast"})
        stream.width, stream.height = scene.size
        stream.pix_fmt = "yuv444p" if stream.width % 2 or stream.height % 2 else "yuv420p"
        codec = stream.codec_context
        codec.thread_count = 1  # The bytes then do not depend on the machine's cores.
        codec.colorspace = codec.color_primaries = codec.color_trc = Colorspace.ITU709
        codec.color_range = ColorRange.MPEG
        for rgb in scene.frames(frames):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
                format=stream.pix_fmt,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_sample(
    path: str | Path, *, size: Size = (854, 480), frames: int = 96, seed: int = 0, fps: int = 24
) -> None:
    """Write `sample_scene` as a video."""
    write_scene(path, sample_scene(size, frames, seed), frames, fps)


def _read(name: Photo | Literal["horse"]) -> Bytes:
    # skimage.data's own loaders would import scipy and imageio.
    file = files("skimage") / "data" / (f"{name}.jpg" if name == "rocket" else f"{name}.png")
    return cast(
        Bytes, cv2.imdecode(np.frombuffer(file.read_bytes(), np.uint8), cv2.IMREAD_COLOR_RGB)
    )


def _resize(picture: Bytes, size: Size) -> Bytes:
    method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_CUBIC
    return cast(Bytes, cv2.resize(picture, size, interpolation=method))


def _ellipse(size: Size, centre: tuple[float, float], radii: tuple[float, float]) -> Mask:
    y, x = np.indices(size[::-1])
    return cast(Mask, np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1]) <= 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the sample video.")
    parser.add_argument("path", type=Path)
    write_sample(parser.parse_args().path)
