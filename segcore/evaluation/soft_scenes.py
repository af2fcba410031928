"""Generated video whose true alpha is known: strands of hair, and motion blur."""

from dataclasses import dataclass

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore.evaluation.sample import Colour, Motion, Sprite

_FINE = 4  # Shapes are drawn this much larger, then averaged down.


@dataclass(frozen=True)
class SoftScene:
    """A sprite with soft edges over a background that fills the frame."""

    background: Bytes
    sprite: Sprite
    shutter: float = 0
    """For how much of a frame's time the shutter is open."""
    noise: float = 0

    def render(self, t: int) -> tuple[Bytes, Floats, Floats]:
        """Frame `t` as (H, W, 3) RGB, its (H, W) alpha from 0 to 1, and the sprite's colours."""
        assert self.sprite.shape is not None
        size = self.background.shape[1::-1]
        shape = self.sprite.shape.astype(np.float32)[..., None]
        layer = np.dstack([self.sprite.picture * shape, shape])
        now, then = self.sprite.placement(t), self.sprite.placement(t + 1)
        moments = self.shutter * np.linspace(-0.5, 0.5, 24 if self.shutter else 1)
        exposed = np.zeros((*size[::-1], 4), np.float32)
        for moment in moments:
            exposed += cv2.warpAffine(layer, now + moment * (then - now), size) / len(moments)
        colours, alpha = exposed[..., :3], exposed[..., 3:]
        grain = np.random.default_rng(t).standard_normal(colours.shape, np.float32)
        picture = colours + (1 - alpha) * self.background + self.noise * grain
        rgb = np.rint(picture).clip(0, 255).astype(np.uint8)
        return rgb, alpha[..., 0], (colours / np.maximum(alpha, 1e-6)).astype(np.float32)


def hairy(
    picture: Bytes, hair: Colour, length: float, motion: Motion, wispy: bool = False, seed: int = 0
) -> Sprite:
    """An ellipse of the picture with a rim of hair, from which curved strands stand out.

    Strands are about a pixel wide. If `wispy`, they are many, far finer, and a little out of focus.
    """
    height, width = picture.shape[:2]
    random = np.random.default_rng(seed)
    centre, radii = np.array([width, height]) / 2, np.array([width, height]) / 2 - length - 2
    cover = np.zeros((height * _FINE, width * _FINE), np.uint8)
    cv2.ellipse(cover, (tuple(centre * _FINE), tuple(2 * radii * _FINE), 0), 255, -1)
    for angle in random.uniform(0, 2 * np.pi, int(radii.sum()) * (6 if wispy else 1)):
        steps = np.linspace(0, 1, 8)
        heading = angle + random.normal(0, 0.4) + random.normal(0, 0.6) * steps
        moves = (
            np.column_stack([np.cos(heading), np.sin(heading)])
            * length
            * random.uniform(0.3, 1) ** (2 if wispy else 1)
        )
        root = centre + (radii - 2) * (np.cos(angle), np.sin(angle))
        points = np.rint((root + np.cumsum(moves, axis=0) / len(steps)) * _FINE).astype(np.int32)
        cv2.polylines(cover, [points], False, 255, 1 if wispy else int(random.integers(2, 5)))
    if wispy:
        cv2.GaussianBlur(cover, (0, 0), 0.7 * _FINE, dst=cover)
    shape = cv2.resize(cover, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)
    y, x = np.indices((height, width))
    rim = np.clip(
        (np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1]) - 0.7) / 0.15, 0, 1
    )
    sheen = 0.8 + 0.4 * picture.mean(axis=2, keepdims=True) / 255
    colours = picture + rim[..., None] * (sheen * hair - picture)
    return Sprite(colours.clip(0, 255).astype(np.uint8), motion, shape.astype(np.float32))
