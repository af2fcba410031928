"""What settling decides about each frame of the video."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segcore._util.arrays import Ints
from segcore.pipeline.files import read
from segcore.pipeline.plan import Plan
from segcore.pipeline.steps import Workspace


@dataclass(frozen=True)
class SettledFrames:
    """Lists of frames."""

    shots: Ints
    """Those that start one."""
    blocks: Ints
    """Those that start a block. Every shot starts with one."""
    tracked: Ints
    shown: Ints
    """Those of the tracked frames that are not held."""
    flashes: Ints
    patched: Ints
    """Those that stand in for frames that could not be decoded."""
    uncut: Ints
    """Those that `cuts.remove` names, though no shot would start there."""

    @classmethod
    def joined(cls, parts: Sequence["SettledFrames"]) -> "SettledFrames":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def load_timeline(workspace: Workspace, plan: Plan) -> SettledFrames:
    """Of the whole video, once it is settled. A regrouping has it from its plan."""
    steps = [f"settle-{index}" for index in np.unique(plan.settle_steps)] or ["plan-0"]
    parts = [read(workspace, step, "timeline", SettledFrames) for step in steps]
    return SettledFrames.joined(parts)
