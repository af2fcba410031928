"""How wide the edge is in each place. Lengths are in pixels of an 854×480 frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from segcore._util.arrays import Floats, Longs, Mask
from segcore.objects.matting.priors import priors_at
from segcore.objects.matting.sampling import Estimates, Sampler
from segcore.objects.matting.trimap import INNER, depth_in

_WIDEST = 2 * INNER
_SHUTTERS = np.array([0, 0.25, 0.375, 0.5, 0.75, 1])
_FAST = 4  # An edge that moves less in a frame says nothing about the shutter.
_CELL = 8


def edge_speeds(masks: Sequence[Mask], pixels: Longs, scale: float) -> Floats:
    """(N,) how fast the outline moves across some pixels, from the masks of consecutive frames."""
    step = round(2 * scale)
    first, last = (np.ascontiguousarray(mask[::step, ::step]) for mask in (masks[0], masks[-1]))
    if len(masks) < 2 or any(mask.all() or not mask.any() for mask in (first, last)):
        return np.zeros(len(pixels), np.float32)
    moved = cv2.blur(np.abs(depth_in(last) - depth_in(first)), (5, 5))
    rows, columns = np.divmod(pixels, masks[0].shape[1])
    return np.asarray(moved[rows // step, columns // step] * (step / scale / (len(masks) - 1)))


def motion_blur(sampler: Sampler, depth: Floats, speeds: Floats) -> tuple[Floats, float]:
    """(N,) its width at the unknown pixels, and from 0 to 1 how clearly the picture shows it.

    The width is the speed times the share of the time for which the shutter is open. That is found
    by trying which explains the colours of the moving edges best.
    """
    moving = np.flatnonzero((speeds > _FAST) & (np.abs(depth) < speeds / 2))
    if len(moving) < 50:
        return np.zeros_like(speeds), 0
    moving = moving[:: len(moving) // 1000 + 1]
    widths = (np.minimum(shutter * speeds[moving], _WIDEST) for shutter in _SHUTTERS)
    trials = (sampler.estimate(priors_at(depth[moving], width), moving) for width in widths)
    scores = np.array([np.log(trial.evidence).mean() for trial in trials])
    # A mixture can explain more colours than either side, so blur must earn its place.
    scores -= scores[0] + 0.15 * _SHUTTERS + 0.4 * _SHUTTERS**2
    shutter = float(np.average(_SHUTTERS, weights=np.exp(30 * (scores - scores.max()))))
    return np.minimum(shutter * speeds, _WIDEST), min(float(scores.max()) / 0.1, 1)


def haze(
    estimates: Estimates, depth: Floats, pixels: Longs, shape: tuple[int, ...], scale: float
) -> Floats:
    """(N,) the width of what is surely translucent near each pixel, beyond any edge's softness."""
    cell = round(_CELL * scale)
    grid = -(-shape[0] // cell), -(-shape[1] // cell)
    rows, columns = np.divmod(pixels, shape[1])
    cells = rows // cell * grid[1] + columns // cell

    def nearby(values: Floats | Mask) -> Floats:
        sums = np.bincount(cells, values, grid[0] * grid[1]).reshape(grid).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(sums, (0, 0), 1.5), np.float32)

    # Across a ramp, α (1 − α) adds up to a sixth of its width. Doubt alone adds to the variance.
    translucent = np.maximum(estimates.alpha * (1 - estimates.alpha) - estimates.variance, 0)
    width = 6 * nearby(translucent) / (nearby(np.abs(depth) < 1) / 2 + 0.1)
    # The first estimates lose the faint ends of a ramp, which are about half of it.
    hazes = cv2.resize((2 * (width - 2.5)).clip(0, _WIDEST), None, fx=cell, fy=cell)
    return np.asarray(hazes[rows, columns], np.float32)
