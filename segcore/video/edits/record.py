"""What is recorded of each frame, so that transitions can be found later without the video."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Bytes
from segcore.video.edits.novelty import SMALL, detail, grey

CELLS = (16, 12)

RECORD = np.dtype(
    [
        ("cut", np.bool_),
        ("found", np.bool_),
        ("patched", np.bool_),
        ("grey", np.uint8, SMALL[::-1]),
        ("colours", np.uint8, (*CELLS[::-1], 3)),
        ("residual", np.float16, (*CELLS[::-1], 3)),
    ]
)
"""`found` says that a hard cut was seen before the frame, and `cut` that there is to be one.
`residual` is what motion does not explain of each cell's change since the frame before."""

_GRID = np.dstack(np.meshgrid(*map(np.arange, SMALL))).astype(np.float32)


class Recorder:
    """Takes consecutive thumbnails. A record depends on its own and the one before alone."""

    def __init__(self) -> None:
        self._flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._last: tuple[NDArray[Any], NDArray[Any]] | None = None

    def record(self, thumb: Bytes) -> NDArray[Any]:
        small = cast(Bytes, cv2.resize(thumb, SMALL, interpolation=cv2.INTER_AREA))
        record = np.zeros((), RECORD)
        record["grey"] = level = grey(small)
        record["colours"] = cv2.resize(small, CELLS, interpolation=cv2.INTER_AREA)
        # Motion is found in the fine structure alone, so that it cannot explain a fade away.
        structure = cv2.convertScaleAbs(detail(level)[0], alpha=32, beta=128)
        colours = small.astype(np.float32)
        if self._last is not None:
            flow = self._flow.calc(structure, self._last[1], None)
            # The edge of a wipe moves too. It is thin, so the median leaves it out.
            coarse = cv2.resize(flow, (8, 6), interpolation=cv2.INTER_AREA)
            origins = _GRID + cv2.resize(cv2.medianBlur(coarse, 5), SMALL)
            # Where the origin is outside the frame, the pixel is kept: it counts as no change.
            moved = cv2.remap(
                self._last[0],
                origins,
                None,
                cv2.INTER_LINEAR,
                colours.copy(),
                cv2.BORDER_TRANSPARENT,
            )
            record["residual"] = cv2.resize(colours - moved, CELLS, interpolation=cv2.INTER_AREA)
        self._last = colours, structure
        return record
