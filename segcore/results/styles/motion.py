"""Optical flow between two frames, measured again from the source at a small size."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore._util.sizes import Size
from segcore.cues.flow import dense_flow
from segcore.params.regions import Flow
from segcore.results.styles.rasters import (
    box_mean,
    filter_size,
    lengths,
    resized,
    size_of,
    square,
    stays_inside,
    warped,
)

_FLOW = Flow(algorithm="dis", level=0, stride=6, refinements=0)


def flow_size(size: Size) -> Size:
    """The size at which frames of `size` are compared, for flow that is exported."""
    return filter_size(size, 427 * 240)


def flow_between(before: Bytes, after: Bytes) -> Floats:
    """(H, W, 2): where each pixel of one RGB frame goes in the other, as (dx, dy)."""
    return dense_flow(before, after, _FLOW)


def enlarged(flow: Floats, size: Size, sampled_at: Size | None = None) -> Floats:
    """The same flow in the pixels of frames of another size, with a value for each or for fewer."""
    factors = np.diag(np.divide(size, size_of(flow)))
    scaled = np.asarray(cv2.transform(flow, factors), np.float32).reshape(flow.shape)
    return resized(scaled, sampled_at or size)


def trusted(flow: Floats, reverse: Floats, before: Bytes, after: Bytes) -> Bytes:
    """(H, W) 255 where the flow stays in the frame, keeps the colour, and the reverse undoes it.

    The last test is that of Sundaram, Brox and Keutzer, "Dense Point Trajectories by
    GPU-accelerated Large Displacement Optical Flow" (2010).
    """
    miss = lengths(flow + warped(reverse, flow))
    undone = miss**2 < 0.02 * lengths(flow) ** 2 + 0.25
    change = cv2.cvtColor(cv2.absdiff(before, warped(after, flow)), cv2.COLOR_RGB2GRAY)
    good = np.uint8(255) * (stays_inside(flow) & undone & (box_mean(change, 3) < 20))
    return np.asarray(cv2.erode(good, square(3)), np.uint8)
