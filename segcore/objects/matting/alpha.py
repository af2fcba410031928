"""One frame's alpha from its picture and a hard mask.

A first round of sampling, over a wide band, finds how soft the edge is and which pixels are pure.
A second takes its samples from those, which are nearer. Closed-form matting then joins the pixels.
"""

from collections.abc import Sequence

import numpy as np

from segcore._util.arrays import Bytes, Floats, Mask
from segcore.objects.cues.pixels import blurred
from segcore.objects.matting.chroma import with_sharp_chroma
from segcore.objects.matting.laplacian import smooth_alpha
from segcore.objects.matting.priors import priors_at, ramp
from segcore.objects.matting.sampling import Sampler
from segcore.objects.matting.screen import without_screen
from segcore.objects.matting.softness import edge_speeds, haze, motion_blur
from segcore.objects.matting.trimap import (
    BACKGROUND,
    FOREGROUND,
    OUTER,
    depth_in,
    edge_scale,
    outline,
    trimap_of,
    window_round,
)

_PURE = 0.1  # A first estimate this near to its side's alpha makes the pixel a sample.
_DISPUTED = 0.01  # The mean dispute along the outline that halves the trust in a mask.
_CLIP = 0.016  # Alpha this near to 0 or 1 is noise.


def soft_alpha(rgb: Bytes, mask: Mask, moving: Sequence[Mask] = ()) -> Bytes:
    """(H, W) alpha from 0 to 255, for an (H, W, 3) picture and a mask that is about right.

    `moving` has the masks of consecutive frames round this one, which show where to expect blur.
    """
    matte = mask.view(np.uint8) * np.uint8(255)
    if mask.all() or not mask.any():
        return matte
    scale = edge_scale(mask.shape)
    window = window_round(outline(matte), round((OUTER + 16) * scale))
    picture = with_sharp_chroma(rgb[window])
    depths = depth_in(without_screen(picture, np.ascontiguousarray(mask[window])))
    trimap = trimap_of(depths, scale)

    sampler = Sampler(picture, trimap, scale)
    pixels = sampler.unknown
    depth = depths.ravel()[pixels] / np.float32(scale)
    speeds = edge_speeds([each[window] for each in moving or [mask]], pixels, scale)
    blur, blur_shows = motion_blur(sampler, depth, speeds)
    first = sampler.estimate(priors_at(depth, blur))
    hazy, may_be_haze = haze(picture[..., 0], pixels, depth, first, scale)
    hazy[blur > 3] = 0
    trust = _trust(first.alpha, depth)

    beyond_edge = np.abs(depth) > np.maximum(blur / 2 + 1.1 * hazy + 1, 1.5)
    pure = beyond_edge & (np.abs(first.alpha - (depth > 0)) < _PURE)
    pure |= (depth < -3 - blur / 2) & ~may_be_haze & (first.alpha < 0.5)
    trimap.ravel()[pixels[pure]] = np.where(depth[pure] > 0, FOREGROUND, BACKGROUND)
    pixels, depth, blur, hazy = (values[~pure] for values in (pixels, depth, blur, hazy))
    second = Sampler(picture, trimap, scale).estimate(priors_at(depth, blur, hazy, trust))

    alphas = trimap * np.float32(1 / 255)
    alphas.ravel()[pixels] = second.alpha
    alpha = smooth_alpha(picture, alphas, pixels, 0.002 / (second.variance + 0.0003))

    # Where the shape is known better than the colours tell, move towards it.
    shape = ramp(depth, np.maximum(blur, 1.5 / scale))
    smeared = np.minimum(blur / 5, 1) ** 2
    crisp = (1 - smeared) * np.exp(-hazy / 2) * 0.8 * trust * np.abs(alpha - shape)
    alpha += (smeared * blur_shows * (0.12 + 0.3 * trust) + crisp) * (shape - alpha)
    if blur.any():  # Motion blur is smooth, so any detail in its alpha came from the background.
        alphas.ravel()[pixels] = alpha
        alpha += smeared * (blurred(alphas, 1.5 * scale).ravel()[pixels] - alpha)
    trimap.ravel()[pixels] = ((alpha - _CLIP) * (255 / (1 - 2 * _CLIP)) + 0.5).clip(0, 255)
    matte[window] = trimap
    return matte


def _trust(alpha: Floats, depth: Floats) -> float:
    """From 0 to 1: whether the mask is right to the pixel, since the colours never dispute it."""
    near = np.abs(depth) < 1.5
    disputed = np.maximum((0.5 - alpha[near]) * np.sign(depth[near]) - 0.2, 0)
    return float(1 / (1 + (disputed.sum() / max(len(disputed), 1) / _DISPUTED) ** 3))
