"""A picture of a frame's inner state, after the paper's figures 4 and 5."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats, Ints

_NEEDLES = 12  # Pixels between them.
_HALF_SATURATED = 2.0  # Speed, in pixels a frame.
_GREY_PER_PIXEL = 32


def edge_distances(segments: Ints, radius: int) -> Floats:
    """DT: the distance to the nearest pixel that has another segment within `radius` of it."""
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    inner = cv2.morphologyEx(segments.astype(np.float32), cv2.MORPH_GRADIENT, square) == 0
    distances = cv2.distanceTransform(inner.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(np.minimum(distances, sum(segments.shape)), np.float32)


def fields_picture(motion: Floats, segments: Ints, colours: Floats, distances: Floats) -> Bytes:
    """A PNG file of three panels side by side.

    They show the (H, W, 2) motion, with direction as hue and speed as saturation and needles; the
    (H, W) segments in their (N, 3) RGB colours; and the (H, W) distances, dark where small.
    """
    speed, angle = cv2.cartToPolar(motion[..., 0], motion[..., 1], angleInDegrees=True)
    hsv = np.dstack([angle, speed / (speed + _HALF_SATURATED), np.ones_like(speed)])
    wheel = (255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)).astype(np.uint8)
    grid = np.s_[_NEEDLES // 2 :: _NEEDLES, _NEEDLES // 2 :: _NEEDLES]
    roots = np.indices(speed.shape)[::-1].transpose(1, 2, 0)[grid]
    needles = np.rint(16 * np.stack([roots, roots + motion[grid]], 2)).astype(np.int32)
    cv2.polylines(wheel, list(needles.reshape(-1, 2, 2)), False, (0, 0, 0), 1, cv2.LINE_AA, 4)
    flat = np.rint(colours[:, ::-1]).astype(np.uint8)[segments]
    grey = np.minimum(distances * _GREY_PER_PIXEL, 255).astype(np.uint8)
    return cv2.imencode(".png", np.hstack([wheel, flat, np.dstack([grey] * 3)]))[1].ravel()
