"""How wide the edge is in each place. Lengths are in pixels of an 854×480 frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Longs, Mask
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
    luma: Bytes, pixels: Longs, depth: Floats, estimates: Estimates, scale: float
) -> tuple[Floats, Mask]:
    """(N,) the width of what is translucent near each pixel, and whether the pixel may be of it.

    Shading in the background also passes for a mixture. But hair has fine detail, and an edge that
    is out of focus is translucent inside the mask too.
    """
    cell = round(_CELL * scale)
    grid = -(-luma.shape[0] // cell), -(-luma.shape[1] // cell)
    rows, columns = np.divmod(pixels, luma.shape[1])
    cells = rows // cell * grid[1] + columns // cell

    def nearby(values: Floats | Mask) -> Floats:
        sums = np.bincount(cells, values, grid[0] * grid[1]).reshape(grid).astype(np.float32)
        return np.asarray(cv2.GaussianBlur(sums, (0, 0), 1.5), np.float32)

    # Across a ramp, α (1 − α) adds up to a sixth of its width. Doubt alone adds to the variance.
    translucent = 6 * np.maximum(estimates.alpha * (1 - estimates.alpha) - estimates.variance, 0)
    length = nearby(np.abs(depth) < 1) / 2 + 0.1
    inside = (nearby(translucent * (depth > 1)) / length).ravel()[cells]
    real = np.maximum((_fine_detail(luma).ravel()[pixels] - 0.3) / 0.5, inside - 1).clip(0, 1)
    # Any edge is a little soft. The first estimates lose the faint ends of a ramp: about half.
    widths = (2 * (nearby(translucent * real) / length - 2.5)).clip(0, _WIDEST)
    return np.asarray(cv2.resize(widths, None, fx=cell, fy=cell)[rows, columns]), real > 0


def _fine_detail(luma: Bytes) -> Floats:
    """(H, W) the mean size of what is a few pixels across, which leaves out most noise."""
    values = luma.astype(np.float32)
    band = cv2.absdiff(cv2.GaussianBlur(values, (3, 3), 0), cv2.GaussianBlur(values, (7, 7), 1.4))
    return np.asarray(cv2.blur(band, (5, 5)), np.float32)
