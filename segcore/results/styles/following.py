"""Follow every pixel back to where its surface lay in an earlier frame, without drifting."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints, Mask
from segcore.results.styles.maps import followed, relaxed, spread
from segcore.results.styles.motion import flow_between
from segcore.results.styles.rasters import (
    box_mean,
    lengths,
    ramp,
    shifted,
    square,
    stays_inside,
    warped,
)
from segcore.results.styles.small_frame import SAME, SmallFrame


def nearest(raster: Ints, offsets: Floats) -> Ints:
    """Whole numbers, such as labels, at the places that (h, w, 2) offsets lead to."""
    return warped(raster.astype(np.float32), offsets, cv2.INTER_NEAREST).astype(np.int32)


class StepBack(NamedTuple):
    """How a frame follows from the one before. No earlier frame has a say in it."""

    now: SmallFrame
    flow: Floats
    """(h, w, 2) to the frame before."""
    known: Mask
    """Where that frame shows the same surface."""


def step_back(now: SmallFrame, before: SmallFrame) -> StepBack:
    """Compare two frames.

    Optical flow smears motion over outlines, and invents it where there is no texture. So each
    region's affine motion is taken wherever it explains the picture about as well.
    """
    flow = flow_between(now.rgb, before.rgb)
    errors = now.errors(warped(before.rgb, flow))
    _, rigid = now.fitted(now.interpolated(flow, errors))
    rigid_errors = now.errors(warped(before.rgb, rigid))
    _hold_still(rigid, rigid_errors, flow, now, before)
    gains = cv2.subtract(rigid_errors, errors, dtype=cv2.CV_32F)
    clear = (~now.near_outline).astype(np.float32)
    share = clear * ramp(box_mean(gains * clear, 13), 0.2, 1)
    share = np.maximum(box_mean(share, 5) * clear, ramp(box_mean(gains, 3), 15, 25))
    # What moves far from its region, such as a shadow on the ground, is passing over it.
    share *= ramp(lengths(flow - rigid), 2.5, 1.2)
    flow = _mixed(rigid, flow, share)
    errors = np.asarray(cv2.blendLinear(errors, rigid_errors, share, 1 - share), np.uint8)

    same_region = nearest(before.labels, flow) == now.labels
    renamed = (now.shares(same_region) < 0.3)[now.regions.index]
    return StepBack(now, flow, (errors < SAME) & stays_inside(flow) & (same_region | renamed))


def _hold_still(
    rigid: Floats, errors: Bytes, flow: Floats, now: SmallFrame, before: SmallFrame
) -> None:
    """Before a fixed camera, stop each region that shows no motion, so that walls do not creep."""
    textured = now.slopes[::3, ::3] > 3
    if np.sum(textured & (lengths(flow)[::3, ::3] < 0.15)) < 0.25 * textured.sum():
        return
    unmoved = now.errors(before.rgb)
    worse = now.shares(
        cv2.subtract(unmoved, errors, dtype=cv2.CV_16S).clip(-10, 10) * ~now.near_outline
    )
    edges = now.shares(cv2.subtract(unmoved, errors) > 8) > 0.15 * now.shares(now.near_outline)
    stopped = ((worse < 0.1) & ~edges)[now.regions.index]
    rigid[stopped], errors[stopped] = 0, unmoved[stopped]


def completed(offsets: Floats, known: Mask, now: SmallFrame) -> tuple[Floats, Floats, Doubles]:
    """Extend a map over the unknown pixels of each region. Also gives their affine fits."""
    index = now.regions.index
    known = cv2.erode(known.view(np.uint8), square(3)) > 0  # A rim may hold the other side's map.
    sampled = np.bincount(index[::3, ::3][known[::3, ::3]], minlength=len(now.centres))
    known = known | (sampled < 3)[index]  # With nothing to extend, the flow's guess is the best.
    models, rigid = now.fitted(offsets, known)
    residuals = np.asarray(cv2.copyTo(offsets - rigid, known.view(np.uint8)), np.float32)
    spread(residuals, known, index)
    # Where the map is in shreds it tells nothing, and gives way to the region's.
    torn = lengths(cv2.morphologyEx(residuals, cv2.MORPH_GRADIENT, square(3))) > 1.8
    kept = 1 - 0.5 * ramp(box_mean(torn.astype(np.float32), 11), 0.3, 0.6)
    residuals *= cv2.merge([kept, kept])
    return relaxed(rigid + residuals, index, now.near_outline), rigid, models


def registered(
    offsets: Floats, rigid: Floats, now: SmallFrame, expected: Callable[[Floats], Bytes]
) -> Floats:
    """Take the drift out of a map. `expected` shows the earlier frame through any map.

    Errors of the flow add up from frame to frame; those of a comparison with that frame do not.
    First the map gives way to its regions' affine maps, as far as nothing speaks against those.
    """
    worse = cv2.subtract(
        now.errors(expected(rigid)), now.errors(expected(offsets)), dtype=cv2.CV_32F
    )
    worse = box_mean(worse, 13)
    share = ramp(worse, -2, -6) + 0.25 * ramp(worse, 0.5, -0.2) * ramp(
        box_mean(now.slopes * ~now.near_outline, 13), 1.6, 0.8
    )
    offsets = _mixed(offsets, rigid, share.clip(0, 1))

    picture = expected(offsets)
    # What that frame did not show would pull its surroundings astray.
    errors, detail = now.errors(picture), box_mean(now.slopes, 9)
    unseen = (errors > 3 * SAME) | (box_mean(errors, 9) > SAME + detail)
    hidden = cv2.dilate(unseen.view(np.uint8), square(3)) > 0
    cv2.copyTo(now.rgb, hidden.view(np.uint8), picture)
    picture = shifted(picture, *(box_mean(each, 21) for each in (picture, now.rgb)))  # Light.
    drift = flow_between(now.rgb, picture)
    errors = now.errors(warped(picture, drift))
    # A true match leaves far less difference than the picture has detail.
    unlike = box_mean(errors, 9) > 3 + 0.7 * detail
    errors[hidden | unlike | (lengths(drift) > 4)] = 255
    return followed(offsets, 0.7 * now.interpolated(drift, errors).clip(-2, 2))


def _mixed(one: Floats, other: Floats, share: Floats) -> Floats:
    return np.asarray(one + (other - one) * cv2.merge([share, share]), np.float32)
