"""An object's masks while it is being tracked: each frame's is in the last step that wrote it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from segcore.formats.objects import NO_RUNS, MaskRuns, StoredObject
from segcore.params.group import Group
from segcore.pipeline import files
from segcore.pipeline.object_steps.plan import ObjectPlan, corrected_step, fill_step, prompt_step
from segcore.pipeline.steps import Workspace

_MASKS, _TRAIL = "masks", "trail.json"
_NONE, _EARLIER = -2, -1


@dataclass(frozen=True)
class _Masks:
    frames: tuple[int, ...]
    runs: tuple[MaskRuns, ...]


class Trail(Group):
    """The frames that a correction has written so far."""

    written: tuple[tuple[str, int, int], ...] = ()
    """A step, and its lowest and highest frame."""
    revoked: tuple[tuple[int, int], ...] = ()
    """Lowest and highest frames that lie nearer to a prompt which contradicts the correction."""

    @classmethod
    def read(cls, workspace: Workspace, step: str) -> "Trail":
        with workspace.open(step, _TRAIL) as file:
            return cls.model_validate_json(file.read())

    def write(self, workspace: Workspace) -> None:
        (workspace.folder / _TRAIL).write_text(self.model_dump_json())


def write_masks(workspace: Workspace, masks: dict[int, MaskRuns]) -> None:
    files.write(workspace, _MASKS, _Masks(tuple(masks), tuple(masks.values())))


def read_masks(workspace: Workspace, step: str) -> dict[int, MaskRuns]:
    masks = files.read(workspace, step, _MASKS, _Masks)
    return dict(zip(masks.frames, masks.runs, strict=True))


class CurrentMasks:
    """Once all prompts and fills, and the first so many corrections, have finished."""

    def __init__(
        self,
        workspace: Workspace,
        plan: ObjectPlan,
        earlier: StoredObject | None,
        frame_count: int,
        corrections: int,
    ) -> None:
        self._earlier = earlier
        self._steps: list[str] = []
        self._owners = np.full(frame_count, _NONE, np.int32)
        self._read = lru_cache(4)(lambda step: read_masks(workspace, step))
        for shot in plan.kept:
            self._owners[shot.first : shot.last + 1] = _EARLIER
        fills = ((fill_step(index), leg.frames[1:]) for index, leg in enumerate(plan.fills))
        self._lay((step, min(frames), max(frames)) for step, frames in fills)
        self._lay((prompt_step(frame), frame, frame) for frame in plan.prompted)
        for number in range(corrections):
            trail, below = Trail.read(workspace, corrected_step(number)), self._owners.copy()
            self._lay(trail.written)
            for low, high in trail.revoked:
                self._owners[low : high + 1] = below[low : high + 1]

    def runs(self, frame: int) -> MaskRuns:
        owner = self._owners[frame] if frame < len(self._owners) else _NONE
        if owner >= 0:
            return self._read(self._steps[owner])[frame]
        return self._earlier.runs(frame) if self._earlier and owner == _EARLIER else NO_RUNS

    def _lay(self, written: Iterable[tuple[str, int, int]]) -> None:
        for step, low, high in written:
            self._owners[low : high + 1] = len(self._steps)
            self._steps.append(step)
