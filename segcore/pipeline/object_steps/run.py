"""What each step of an object's tracking does."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from segcore.formats.objects import (
    BLOCK,
    MaskRuns,
    ObjectRecord,
    footage_key,
    to_runs,
    write_object,
)
from segcore.objects.checks import check_prompts
from segcore.objects.corrections import MaskChange
from segcore.objects.footage import read_scene, step_borders
from segcore.objects.revision import Revision
from segcore.objects.selection import select
from segcore.objects.trackers import local_tracker
from segcore.pipeline import files
from segcore.pipeline.object_steps.correct import correct
from segcore.pipeline.object_steps.job import APPLIED, INDEX, PLAN, Applied, RunningStep
from segcore.pipeline.object_steps.masks import CurrentMasks, Trail, read_masks, write_masks
from segcore.pipeline.object_steps.plan import ObjectPlan, fill_step
from segcore.pipeline.object_steps.request import TrackingRequest
from segcore.pipeline.steps import Step, Workspace
from segcore.version import __version__


def run_step(
    request: TrackingRequest, step: Step, workspace: Workspace, file: str
) -> Sequence[Step]:
    """Run any of the steps. The last writes the object to `file`."""
    with ExitStack() as resources:
        job = RunningStep(request, workspace, resources)
        match step.kind:
            case "object_plan":
                return _plan(job)
            case "object_prompt":
                _prompt(job, step.index)
            case "object_fill":
                _fill(job, step.index)
            case "object_corrected":
                Trail.read(workspace, step.needs[0]).write(workspace)
            case "object":
                _assemble(job, workspace.folder / file)
            case _:
                return [correct(job, step)]
    return ()


def _plan(job: RunningStep) -> list[Step]:
    request, result = job.request, job.result
    check_prompts(result.manifest, request.prompts)
    result.require_labels()
    ran = job.earlier.record.tracker if job.earlier else None
    tracker = local_tracker(request.prompts.tracker, ran)
    shots = Revision(result.manifest, request.prompts, tracker, job.earlier).shots()
    result.source.plan(job.tick).save(job.workspace.folder / INDEX)
    wanted = result.span(request.first_frame, request.last_frame)
    plan = ObjectPlan.of(shots, wanted, tracker, step_borders(result, tracker))
    (job.workspace.folder / PLAN).write_text(plan.model_dump_json())
    return plan.steps(output=request.name is not None)


def _prompt(job: RunningStep, frame: int) -> None:
    before = guess = base = None
    guessed = job.revision.only_adds_clicks(frame)
    if (fill := job.plan.prompted[frame]) is not None:
        said = job.revision.prompts[frame]
        before = base = job.mask(read_masks(job.workspace, fill_step(fill))[frame])
        guess, guessed = (None, False) if said.outlines else (before, True)
    elif job.earlier and any(frame in shot.frames for shot in job.plan.kept):
        said, base = job.revision.correction(frame)
        before, guess = job.earlier.mask(frame), job.revision.guess(frame)
    else:
        said = job.revision.prompts[frame]
    tracker = job.prepare()
    scene = read_scene(job.result, frame, job.request.regions)
    runs = to_runs(select(tracker, scene, job.result.manifest, said, base, job.tick))
    write_masks(job.workspace, {frame: runs})
    replaced = runs if before is None else to_runs(before)
    applied = Applied(replaced, None if guess is None else to_runs(guess), guessed)
    files.write(job.workspace, APPLIED, applied)


def _fill(job: RunningStep, index: int) -> None:
    leg, prompted = job.plan.fills[index], job.plan.prompted
    mask = job.prompted(leg.first)[0] if leg.first in prompted else None
    at_root = mask is not None and prompted[leg.first] is None
    follower, found = job.follow(leg, mask, None if at_root else fill_step(index - 1))
    write_masks(job.workspace, {frame: to_runs(followed.mask) for frame, followed in found})
    job.hand_over(follower)


def _assemble(job: RunningStep, path: Path) -> None:
    manifest, prompts = job.result.manifest, job.request.prompts
    current = job.current(len(job.plan.corrections))
    guesses = dict(_guesses(job, current))
    record = ObjectRecord(
        engine_version=__version__,
        name=job.request.name or "",
        tracker=job.plan.tracker,
        created=job.earlier.record.created if job.earlier else job.request.created,
        footage=footage_key(manifest),
        width=manifest.width,
        height=manifest.height,
        shown_frames=prompts.shown_frames,
        corrected_frames=sorted(guesses),
    )

    def blocks() -> Iterator[tuple[int, list[MaskRuns]]]:
        for first in range(0, manifest.frame_count, BLOCK):
            job.tick()
            yield first // BLOCK, [current.runs(first + k) for k in range(BLOCK)]

    write_object(path, record, prompts.model_dump_json(), blocks(), guesses)


def _guesses(job: RunningStep, current: CurrentMasks) -> Iterator[tuple[int, MaskRuns]]:
    """For each frame of clicks, its mask without them, so that they can be taken back."""
    corrected = set(job.earlier.record.corrected_frames) if job.earlier else set()
    for frame in job.revision.prompts:
        job.tick()
        if frame in job.plan.prompted:
            own, applied = job.prompted(frame)
            guess = applied.guess
        elif job.earlier and frame in corrected:
            own, guess = job.earlier.mask(frame), job.earlier.guess(frame)
        else:
            continue
        if guess is not None:
            passing = MaskChange.between(own, job.mask(current.runs(frame)))
            yield frame, to_runs(passing.applied(job.mask(guess)))
