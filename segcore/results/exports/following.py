"""What the steps that follow surfaces share: their frames, and the state that they hand on."""

from collections.abc import Generator, Iterable
from itertools import pairwise

import numpy as np

from segcore._util.arrays import Arrays
from segcore._util.memory import keep_freed_memory
from segcore._util.sizes import Size
from segcore._util.threads import mapped
from segcore.results.exports.job import ExportJob, ResultFrame
from segcore.results.styles.following import StepBack, step_back
from segcore.results.styles.rasters import shrink_labels
from segcore.results.styles.small_frame import SmallFrame

_STATE = "state.npz"


def shrunk(frame: ResultFrame, size: Size) -> SmallFrame:
    return SmallFrame(frame.rgb(size), shrink_labels(frame.labels, size))


def steps_back(job: ExportJob, frames: Iterable[SmallFrame]) -> Generator[StepBack]:
    """For each frame but the first. Following is sequential, but these can use an idle core."""
    keep_freed_memory()
    return mapped(lambda pair: step_back(*pair[::-1]), pairwise(frames), job.has_spare_core)


def write_state(job: ExportJob, arrays: Arrays) -> None:
    np.savez(job.workspace.folder / _STATE, allow_pickle=False, **arrays)


def read_state(job: ExportJob) -> Arrays | None:
    """What the step before this one wrote, if there was one."""
    if job.earlier is None:
        return None
    with job.workspace.open(job.earlier, _STATE) as file, np.load(file) as arrays:
        return dict(arrays)
