"""The source's frames at full size, which rendering needs again after tracking.

Decoding costs ten times what it does to write a frame to a local file and read it back. So the
track steps keep the first `Plan.kept_frames` frames, and only the later ones are decoded twice.
"""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain

import numpy as np

from segcore._util.arrays import Bytes, Mask
from segcore._util.timing import stage
from segcore.pipeline.plan import Plan, open_video
from segcore.pipeline.steps import Workspace
from segcore.video.reader import Frame


@dataclass(frozen=True)
class SourceFrame:
    rgb: Bytes
    opaque: Mask | None
    """None if the frame has no alpha."""


@stage("decode")
def keep_frame(frame: Frame, workspace: Workspace, plan: Plan) -> None:
    """Store a tracked frame for `source_frames`, if the plan has room for it."""
    if frame.index < plan.kept_frames:
        with (workspace.folder / f"picture-{frame.index}").open("wb") as file:
            file.write(frame.rgb().data)
            if (opaque := frame.opaque()) is not None:
                file.write(opaque.data)


def source_frames(numbers: list[int], workspace: Workspace, plan: Plan) -> Generator[SourceFrame]:
    """Tracked frames, by rising numbers. Take the first on the thread that runs the step."""
    decoded: Iterator[Frame] = iter(())
    with ExitStack() as stack:
        if later := [number for number in numbers if number >= plan.kept_frames]:
            reader = stack.enter_context(open_video(workspace, plan.params))
            frames = stack.enter_context(closing(reader.frames(later[0], later[-1] + 1)))
            decoded = chain([next(frames)], frames)  # Seeking reports to the workspace.
        for number in numbers:
            if number < plan.kept_frames:
                yield _kept(number, workspace, plan)
            else:
                frame = next(frame for frame in decoded if frame.index == number)
                yield SourceFrame(frame.rgb(), frame.opaque())


def _kept(number: int, workspace: Workspace, plan: Plan) -> SourceFrame:
    step = plan.track_step(plan.chunks_in(number, number + 1)[0])
    with workspace.open(step, f"picture-{number}") as file:
        content = np.fromfile(file, np.uint8)
    width, height = plan.size
    rgb, opaque = np.split(content, [3 * width * height])
    mask = opaque.view(np.bool_).reshape(height, width) if len(opaque) else None
    return SourceFrame(rgb.reshape(height, width, 3), mask)
