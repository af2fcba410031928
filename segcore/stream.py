"""Segmenting frames as they come, with a bounded delay."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.sizes import working_size
from segcore.grouping.interface import SupervoxelFrame
from segcore.grouping.methods import method_for
from segcore.params import Params
from segcore.pipeline.track import State, track_frames
from segcore.refine.frames import GroupedFrame, finish, smoothed
from segcore.video.shots import mark_cuts

WINDOW = 16
"""Frames that are merged at a time."""
DELAY = 33
"""Most frames that `segment` reads beyond the one it yields. A round of smoothing adds one."""


def segment(frames: Iterable[Bytes], params: Params | None = None) -> Iterator[Ints]:
    """Label (H, W, 3) uint8 RGB frames. Yields (H, W) int32 ids from 1, one map for each frame.

    Labels are merged on a second's evidence rather than a shot's, so they differ from those of
    `segment_video`. The caller chooses the frames: `start`, `end`, `max_size`, `max_fps`,
    `outputs` and the backward pass play no part.
    """
    params = params or Params()
    for grouped in smoothed(_grouped(_checked(frames), params), params, params.finishing.smoothing):
        yield finish(grouped, params)[1]


def _checked(frames: Iterable[Bytes]) -> Iterator[Bytes]:
    shape = None
    for index, frame in enumerate(frames):
        # A copy, since a capture loop may fill the same array again while this one waits.
        rgb = np.array(frame, order="C")
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise ValueError(f"frame {index}: need (H, W, 3) uint8; got {rgb.shape} {rgb.dtype}")
        shape = shape or rgb.shape
        if rgb.shape != shape:
            raise ValueError(f"frame {index} is {rgb.shape}, but the first was {shape}")
        yield rgb


def _grouped(frames: Iterable[Bytes], params: Params) -> Iterator[GroupedFrame[None]]:
    def shrink(rgb: Bytes) -> Bytes:
        size = working_size((rgb.shape[1], rgb.shape[0]), params.tracking.pixels)
        return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)

    waiting: deque[tuple[Bytes, SupervoxelFrame]] = deque()
    offset = next_offset = 1
    method = method_for(params, WINDOW)
    with closing(
        track_frames(mark_cuts(frames, lambda rgb: rgb), shrink, method, State(), 2)
    ) as steps:
        for step in steps:
            waiting.append((step.frame, step.tracked))
            if assignment := step.assignment:
                next_offset = max(next_offset, offset + int(assignment.regions.max()) + 1)
                for _ in range(assignment.frames):
                    rgb, tracked = waiting.popleft()
                    yield GroupedFrame.of(
                        None, offset, rgb, tracked, assignment.regions_of(tracked) + offset
                    )
            if step.ends_shot:
                offset = next_offset
