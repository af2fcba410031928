"""Segmenting frames as they come, with a bounded delay."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore._util.machine import usable_cores
from segcore._util.sizes import working_size
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.grouping.interface import BLOCK, look_ahead
from segcore.grouping.methods import method_for
from segcore.params import Params
from segcore.pipeline.held import HeldFrames, signature
from segcore.pipeline.tracking import track_frames, with_following
from segcore.refine.frames import GroupedFrame, refined
from segcore.video.shots import mark_cuts

WINDOW = 16
"""Frames that are merged at a time."""
DELAY = 34
"""Most frames that `segment` reads beyond the one it yields."""


def segment(frames: Iterable[Bytes], params: Params | None = None) -> Iterator[Ints]:
    """Label (H, W, 3) uint8 RGB frames. Yields (H, W) int32 ids from 1, one map for each frame.

    Labels are merged on a second's evidence rather than a shot's, so they differ from those of
    `segment_video`. The caller chooses the frames: `start`, `end`, `max_size`, `max_fps`,
    `outputs` and the backward pass play no part.
    """
    params = params or Params()
    grouped = (GroupedFrame.of(*frame) for frame in _grouped(_checked(frames), params))
    last = None
    for held, labels in refined(grouped, params):
        last = last if held and last is not None else labels
        yield last.copy()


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


def _grouped(
    frames: Iterable[Bytes], params: Params
) -> Iterator[tuple[bool, int, Bytes, SupervoxelFrame, Ints]]:
    """For each frame: whether it is held, its shot, its picture, its supervoxels and their ids."""

    def pictures() -> Iterator[tuple[tuple[bool, Bytes], Bytes, bool]]:
        held = HeldFrames()
        for rgb, cut in mark_cuts(frames, lambda rgb: rgb):
            size = working_size((rgb.shape[1], rgb.shape[0]), params.tracking.pixels)
            small = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
            yield (held.repeats(signature(small)) and not cut, rgb), small, cut

    method, cores = method_for(params, WINDOW), usable_cores()
    waiting: deque[tuple[bool, Bytes, SupervoxelFrame]] = deque()
    features: list[Any] = []
    blocks: list[Any] = []
    state = before = None
    offset = next_offset = 1
    with closing(track_frames(with_following(pictures()), method, lambda: cores > 1)) as tracked:
        for frame, observed, ends_shot in tracked:
            waiting.append((*frame, observed.supervoxels))
            features.append(observed.features)
            if len(features) == BLOCK or ends_shot:
                blocks.append(method.block(features))
                features = []
            if ends_shot or len(blocks) == method.window + look_ahead(method.window):
                decided = len(blocks) if ends_shot else method.window
                state, assignment = method.group(state, before, blocks, decided)
                before, blocks = blocks[decided - 1], blocks[decided:]
                next_offset = max(next_offset, offset + int(assignment.regions.max()) + 1)
                for place in range(assignment.frames):
                    held, rgb, supervoxels = waiting.popleft()
                    regions = assignment.regions_of(place, supervoxels) + offset
                    yield held, offset, rgb, supervoxels, regions
            if ends_shot:
                state, before, offset = None, None, next_offset
