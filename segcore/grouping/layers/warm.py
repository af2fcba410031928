"""Compiling the kernels of both solvers, or loading them from disk."""

import numpy as np

from segcore.params import Params
from segcore.stream import segment


def warm_up() -> None:
    picture = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    picture = picture.repeat(2, 0).repeat(2, 1)
    frames = [np.vstack([picture, np.roll(picture, shift, 1)]) for shift in range(3)]
    for preset in ("balanced", "paper"):
        given = {"method": "layers", "preset": preset, "layers": 2, "outputs": ["fields"]}
        list(segment(frames, Params.model_validate(given)))
