"""The step that spreads a correction over one leg."""

from dataclasses import dataclass

from segcore.formats.objects import to_runs
from segcore.objects.corrections import MaskChange
from segcore.objects.patches import MaskedPicture
from segcore.pipeline import files
from segcore.pipeline.object_steps.job import RunningStep
from segcore.pipeline.object_steps.masks import Trail, write_masks
from segcore.pipeline.object_steps.plan import Leg, Sweep
from segcore.pipeline.steps import Step

_SPREAD = "spread"


@dataclass(frozen=True)
class _Spread:
    """A correction at the last frame of a step."""

    change: MaskChange
    origin: int
    """The last frame at which prompts added to it."""
    first_area: int
    """Its area there."""


def correct(job: RunningStep, step: Step) -> Step:
    """Returns the correction's next step."""
    number = step.arguments["number"]
    assert isinstance(number, int)
    workspace, sweep = job.workspace, job.plan.corrections[number]
    leg, current = sweep.leg_from(step.index, job.plan.borders), job.current(number)
    last_step = None if leg.first == sweep.starts[0] else step.needs[0]
    trail = Trail() if last_step is None else Trail.read(workspace, last_step)
    change, origin, first_area = _change_at(job, sweep, leg, last_step)
    mask = change.applied(old := job.mask(current.runs(leg.first)))
    masks, revoked = {leg.first: to_runs(mask)}, trail.revoked

    if change.alive:
        anew = leg.first in sweep.starts
        follower, found = job.follow(leg, mask if anew else None, None if anew else last_step)
        last = MaskedPicture(follower.picture, old)
        for frame, (fresh, picture) in found:
            old = job.mask(current.runs(frame))
            if picture is None:
                here = change.moved(last.mask, old, fresh)
            else:
                now = MaskedPicture(picture, old)
                change = here = change.carried(last, now, fresh, follower.tracker.caution)
                last = now
            if (said := job.revision.prompts.get(frame)) is not None:
                change = here.obeying(said)
                # Two prompts contradict each other, so each holds for the frames nearer to it.
                if here.area - change.area > max(0.5 * here.area, 0.3 * first_area):
                    middle = origin + sweep.way * (abs(frame - origin) // 2 + 1)
                    revoked += ((min(middle, frame), max(middle, frame)),)
                here = change
            masks[frame] = to_runs(here.applied(old))
            if not change.alive:
                break
        else:
            job.hand_over(follower)

    write_masks(workspace, masks)
    written = (*trail.written, (step.name, min(masks), max(masks)))
    Trail(written=written, revoked=revoked).write(workspace)
    files.write(workspace, _SPREAD, _Spread(change, origin, first_area))
    onward = leg.last if change.alive else sweep.start_after(leg.first)
    if onward is None or onward == sweep.end:
        return Step(kind="object_corrected", index=number, phase="track", needs=(step.name,))
    return job.plan.correction_step(number, onward, [step.name])


def _change_at(
    job: RunningStep, sweep: Sweep, leg: Leg, last_step: str | None
) -> tuple[MaskChange, int, int]:
    """The change at the start of a leg, with its `origin` and `first_area`."""
    passing = None
    if last_step is not None:
        left = files.read(job.workspace, last_step, _SPREAD, _Spread)
        passing = left.change
        if leg.first not in sweep.starts:
            return passing, left.origin, left.first_area
    mask, applied = job.prompted(leg.first)
    own = MaskChange.between(job.mask(applied.before), mask, applied.guessed)
    change = own if passing is None else passing.under(own)
    return change, leg.first, change.area
