"""One frame's alpha from its picture and a hard mask."""

from types import SimpleNamespace

import numpy as np

from segcore._util.arrays import Bytes, Mask
from segcore.objects.matting.laplacian import smooth_alpha
from segcore.objects.matting.sampling import sampled_alpha
from segcore.objects.matting.trimap import (
    BACKGROUND,
    FOREGROUND,
    depth_in,
    edge_scale,
    outline,
    trimap_of,
    window_round,
)

P = SimpleNamespace(
    inner=10,
    outer=18,
    r1=1.0,
    r2=1.0,
    reach1=30,
    reach2=16,
    power=1.0,
    tail_out=0.3,
    len_out=8,
    tail_in=0.2,
    len_in=4,
    wrong=1.0,
    pure=0.2,
    mixed=1.0,
    soft=1.5,
    noise=6,
    spread=0.05,
    odd=1e-7,
    tilt=0.7,
    temper=1.5,
    sure=0.03,
    keep=2.0,
    pull=0.002,
    floor=0.003,
    epsilon=30,
    sweeps=16,
    clip=0.02,
)


def soft_alpha(rgb: Bytes, mask: Mask) -> Bytes:
    """(H, W) alpha from 0 to 255, for an (H, W, 3) picture and a mask that is about right."""
    matte = mask.view(np.uint8) * np.uint8(255)
    if mask.all() or not mask.any():
        return matte
    scale = edge_scale(mask.shape)
    window = window_round(outline(matte), round((P.outer + 16) * scale))
    rgb, depth = np.ascontiguousarray(rgb[window]), depth_in(np.ascontiguousarray(mask[window]))
    trimap = trimap_of(depth, P.inner * scale, P.outer * scale, P.r1, P.r2)

    unknown, estimates = sampled_alpha(rgb, trimap, depth, scale, P, P.reach1, True)
    away = depth.ravel()[unknown] / scale
    trimap.ravel()[unknown[(estimates[:, 0] < P.sure) & (away < -P.keep)]] = BACKGROUND
    trimap.ravel()[unknown[(estimates[:, 0] > 1 - P.sure) & (away > P.keep)]] = FOREGROUND

    unknown, estimates = sampled_alpha(rgb, trimap, depth, scale, P, P.reach2, False)
    alpha = trimap * np.float32(1 / 255)
    alpha.ravel()[unknown] = estimates[:, 0]
    weights = np.float32(P.pull) / (estimates[:, 1] + np.float32(P.floor))
    alpha = smooth_alpha(rgb, alpha, unknown, weights, float(P.epsilon), int(P.sweeps))
    matte[window] = ((alpha - P.clip) * (255 / (1 - 2 * P.clip)) + 0.5).clip(0, 255)
    return matte
