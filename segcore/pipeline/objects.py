"""Tracking an object, as a workflow.

    plan → prompt → fill → prompt → fill … → correct … → the object's file

A shot that is new is filled outwards from one prompted frame, and the further prompted frames
then correct the frames behind them. A shot that was tracked before is only corrected, both ways.
Either way no frame is tracked more than three times, however many prompts there are.
"""

from collections.abc import Sequence

from segcore.pipeline.object_steps.request import TrackingRequest
from segcore.pipeline.steps import Step, Workspace

LAST_STEP = "object-0"
OBJECT_FILE = "object.zip"


class ObjectTracking(TrackingRequest):
    """Its last step, `LAST_STEP`, writes `OBJECT_FILE`.

    If the result has an object of that name, only what the prompts change is tracked again.
    """

    def first_steps(self) -> Sequence[Step]:
        return [Step(kind="object_plan", phase="track")]

    def run(self, step: Step, workspace: Workspace) -> Sequence[Step]:
        # A scheduler loads this model too, and must not pay for the engine.
        from segcore.pipeline.object_steps.run import run_step

        return run_step(self, step, workspace, OBJECT_FILE)
