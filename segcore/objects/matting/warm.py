"""Compile the kernels of soft edges ahead of the first job."""

import numpy as np

from segcore.objects.matting.alpha import soft_alpha
from segcore.objects.matting.foreground import foreground
from segcore.objects.matting.steadying import Matted, steady_alpha


def warm_up() -> None:
    """Cut a square out of noise."""
    rgb = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    matted = Matted(rgb, soft_alpha(rgb, np.pad(np.ones((16, 16), bool), 16)))
    foreground(rgb, steady_alpha(matted, [matted]))
