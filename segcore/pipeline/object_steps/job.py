"""What the steps of an object's tracking share."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from threading import current_thread

from segcore._util.arrays import Mask
from segcore.formats.objects import MaskRuns, StoredObject, from_runs, to_runs
from segcore.objects.follower import Followed, Follower
from segcore.objects.footage import read_frames
from segcore.objects.interface import AnyTracker, TrackerPicture
from segcore.objects.light import Light
from segcore.objects.loading import load_tracker
from segcore.objects.revision import Revision
from segcore.pipeline import files
from segcore.pipeline.object_steps.masks import CurrentMasks, read_masks
from segcore.pipeline.object_steps.plan import Leg, ObjectPlan, prompt_step
from segcore.pipeline.object_steps.request import TrackingRequest
from segcore.pipeline.steps import Workspace
from segcore.video.index import FrameIndex

PLAN, INDEX, APPLIED = "plan.json", "index.npz", "applied"
_PLAN_STEP, _STATE, _HANDOVER = "object_plan-0", "state", "handover"


@dataclass(frozen=True)
class Applied:
    """What a frame's prompts did, besides giving its mask."""

    before: MaskRuns
    """The mask that they replaced."""
    guess: MaskRuns | None
    """What the frame would show without them, if they are only clicks."""
    guessed: bool
    """Whether further clicks alone made the difference."""


@dataclass(frozen=True)
class _Handover:
    """A follower at the last frame of a step, but for its tracker's state."""

    light: Light
    mask: MaskRuns


class RunningStep:
    """One running step. Its files stay open until `resources` is closed."""

    def __init__(
        self, request: TrackingRequest, workspace: Workspace, resources: ExitStack
    ) -> None:
        self.request, self.workspace, self._resources = request, workspace, resources
        self.result = files.open_result(workspace)
        self._done, self._thread = 0, current_thread()

    @cached_property
    def earlier(self) -> StoredObject | None:
        objects, name = self.result.objects, self.request.name
        if name is None or name not in objects.records:
            return None
        return self._resources.enter_context(objects.open(name))

    @cached_property
    def plan(self) -> ObjectPlan:
        with self.workspace.open(_PLAN_STEP, PLAN) as file:
            return ObjectPlan.model_validate_json(file.read())

    @cached_property
    def revision(self) -> Revision:
        return Revision(self.result.manifest, self.request.prompts, self.plan.tracker, self.earlier)

    def prepare(self) -> AnyTracker:
        """Get ready to read frames and to track them."""
        with self.workspace.open(_PLAN_STEP, INDEX) as file:
            self.result.source.use(FrameIndex.load(file), self.tick)
        return load_tracker(self.plan.tracker, self.workspace.threads, self.tick)

    def tick(self) -> None:
        if current_thread() is self._thread:  # The video may be read ahead on another.
            self.workspace.report(self._done)

    def mask(self, runs: MaskRuns) -> Mask:
        return from_runs(runs, (self.result.manifest.width, self.result.manifest.height))

    def prompted(self, frame: int) -> tuple[Mask, Applied]:
        """What the step of a frame's prompts has made."""
        step = prompt_step(frame)
        mask = self.mask(read_masks(self.workspace, step)[frame])
        return mask, files.read(self.workspace, step, APPLIED, Applied)

    def current(self, corrections: int) -> CurrentMasks:
        return CurrentMasks(self.workspace, self.plan, self.earlier, len(self.result), corrections)

    def follow(
        self, leg: Leg, mask: Mask | None, last_step: str | None
    ) -> tuple[Follower, Iterator[tuple[int, Followed]]]:
        """The object in each frame after a leg's first.

        It starts from a prompted `mask`, or else carries on from `last_step`.
        """
        tracker, workspace = self.prepare(), self.workspace
        frames = read_frames(self.result, leg.frames, self.tick, lambda: workspace.threads > 1)
        first = next(self._resources.enter_context(closing(frames)))
        assert isinstance(first, TrackerPicture)
        state = last_step and files.read(workspace, last_step, _STATE, tracker.state_type)
        if mask is not None:
            follower = Follower.start(tracker, first, mask, state)
        else:
            assert last_step is not None
            left = files.read(workspace, last_step, _HANDOVER, _Handover)
            follower = Follower(tracker, first, self.mask(left.mask), state, left.light)

        def counted() -> Iterator[tuple[int, Followed]]:
            for numbered in zip(leg.frames[1:], follower.follow(frames), strict=True):
                self._done += 1
                self.tick()
                yield numbered

        return follower, counted()

    def hand_over(self, follower: Follower) -> None:
        """Let a later step carry on from the end of this one's leg."""
        files.write(self.workspace, _STATE, follower.state)
        files.write(self.workspace, _HANDOVER, _Handover(follower.light, to_runs(follower.mask)))
