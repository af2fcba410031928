"""The source's frames at full size, which rendering needs again after tracking.

Decoding costs several times what it does to write a frame to a local file and read it back. So the
track steps keep the first `Plan.kept_frames` frames, and only the later ones are decoded twice.
"""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from itertools import chain

from segcore._util.timing import stage
from segcore.pipeline.plan import Plan, open_video
from segcore.pipeline.steps import Workspace
from segcore.video.decode.picture import Scalers
from segcore.video.raw import Pixels, read_raw, write_raw
from segcore.video.reader import Frame


@stage("decode")
def keep_frame(frame: Frame, workspace: Workspace, plan: Plan) -> None:
    """Store a tracked frame for `source_frames`, if the plan has room for it."""
    if frame.index < plan.kept_frames:
        with (workspace.folder / f"picture-{frame.index}").open("wb") as file:
            write_raw(frame, file)


def source_frames(numbers: list[int], workspace: Workspace, plan: Plan) -> Generator[Pixels]:
    """Tracked frames, by rising numbers. Take the first on the thread that runs the step."""
    decoded: Iterator[Frame] = iter(())
    scalers = Scalers()
    with ExitStack() as stack:
        if later := [number for number in numbers if number >= plan.kept_frames]:
            reader = stack.enter_context(open_video(workspace, plan.params))
            frames = stack.enter_context(closing(reader.frames(later[0], later[-1] + 1)))
            decoded = chain([next(frames)], frames)  # Seeking reports to the workspace.
        for number in numbers:
            if number < plan.kept_frames:
                step = plan.track_step(plan.chunks_in(number, number + 1)[0])
                with workspace.open(step, f"picture-{number}") as file:
                    pixels = read_raw(file, plan.size, scalers)
            else:
                frame = next(frame for frame in decoded if frame.index == number)
                pixels = Pixels(frame.rgb(), frame.opaque())
            yield pixels
