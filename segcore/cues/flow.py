"""Dense optical flow."""

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore.params.regions import Flow

_PATCH = 8


def dense_flow(before: Bytes, after: Bytes, params: Flow) -> Floats:
    """Find where each pixel of one (H, W, 3) RGB frame goes in the next: (H, W, 2), (dx, dy)."""
    if params.algorithm == "sift":
        from segcore.cues.sift_flow import sift_flow

        return sift_flow(before, after)
    height, width = before.shape[:2]
    # The search needs a few patches on its finest level, so tiny frames are padded.
    least = 4 * _PATCH << params.level
    padding = (0, max(least - height, 0), 0, max(least - width, 0))
    first, second = (
        cv2.copyMakeBorder(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), *padding, cv2.BORDER_REPLICATE)
        for frame in (before, after)
    )
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setPatchSize(_PATCH)
    search.setFinestScale(params.level)
    search.setPatchStride(params.stride)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(params.refinements)
    flow = search.calc(first, second, None)  # type: ignore[call-overload]
    return np.ascontiguousarray(flow[:height, :width], np.float32)
