"""What each step of an object's tracking does."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property

from segcore._util.arrays import Mask
from segcore.formats.objects import (
    BLOCK,
    MaskRuns,
    ObjectRecord,
    StoredObject,
    footage_key,
    from_runs,
    to_runs,
    write_object,
)
from segcore.formats.stored import StoredResult
from segcore.objects.checks import check_prompts
from segcore.objects.corrections import Change
from segcore.objects.follower import Followed, Follower
from segcore.objects.footage import read_frames, read_scene, step_borders
from segcore.objects.interface import Picture
from segcore.objects.light import Light
from segcore.objects.loading import load_tracker
from segcore.objects.revision import Revision
from segcore.objects.selection import select
from segcore.objects.trackers import available_trackers, choose_tracker
from segcore.pipeline import files
from segcore.pipeline.object_steps.masks import CurrentMasks, Trail, read_masks, write_masks
from segcore.pipeline.object_steps.plan import Leg, Plan, fill_step, prompt_step
from segcore.pipeline.object_steps.request import ObjectRequest
from segcore.pipeline.steps import Step, Workspace
from segcore.version import __version__

_PLAN_STEP, _PLAN = "object_plan-0", "plan.json"
_STEP_FRAMES = {"graph": 128, "sam2": 24}  # Two to five seconds at 480p.


@dataclass(frozen=True)
class _Applied:
    """What applying a frame's prompts did, besides giving its mask."""

    before: MaskRuns
    guess: MaskRuns | None


@dataclass(frozen=True)
class _Handover:
    """A follower at the last frame of a step, but for its tracker's state."""

    light: Light
    mask: MaskRuns


@dataclass(frozen=True)
class _Spreading:
    """A correction at the last frame of a step."""

    added: MaskRuns
    removed: MaskRuns
    revives: bool
    origin: int
    """The prompted frame that it last passed, which may also be where it began."""
    first_area: int


def run_step(request: ObjectRequest, step: Step, workspace: Workspace, file: str) -> Sequence[Step]:
    """Run any of the steps. The last writes the object to `file`."""
    result = files.open_result(workspace)
    with ExitStack() as resources:
        job = _Job(request, workspace, result, resources)
        match step.kind:
            case "object_plan":
                return job.write_plan()
            case "object_prompt":
                job.prompt(step.index)
            case "object_fill":
                job.fill(step.index)
            case "object_corrected":
                Trail.read(workspace, step.needs[0]).write(workspace)
            case "object":
                job.assemble(file)
            case _:
                return [job.correct(step)]
    return ()


@dataclass
class _Job:
    request: ObjectRequest
    workspace: Workspace
    result: StoredResult
    resources: ExitStack
    done: int = 0

    @cached_property
    def earlier(self) -> StoredObject | None:
        objects, name = self.result.objects, self.request.name
        if name is None or name not in objects.records:
            return None
        return self.resources.enter_context(objects.open(name))

    @cached_property
    def plan(self) -> Plan:
        with self.workspace.open(_PLAN_STEP, _PLAN) as file:
            return Plan.model_validate_json(file.read())

    @cached_property
    def revision(self) -> Revision:
        return Revision(self.result.manifest, self.request.prompts, self.plan.tracker, self.earlier)

    def write_plan(self) -> list[Step]:
        request, result = self.request, self.result
        check_prompts(result.manifest, request.prompts)
        result.require_labels()
        ran = self.earlier.record.tracker if self.earlier else None
        tracker = choose_tracker(request.prompts.tracker, available_trackers(), ran)
        shots = Revision(result.manifest, request.prompts, tracker, self.earlier).shots()
        wanted = result.span(request.first_frame, request.last_frame)
        plan = Plan.of(shots, wanted, tracker, step_borders(result, _STEP_FRAMES[tracker]))
        (self.workspace.folder / _PLAN).write_text(plan.model_dump_json())
        return plan.steps(output=request.name is not None)

    def prompt(self, frame: int) -> None:
        before = guess = None
        if (fill := self.plan.prompted[frame]) is not None:
            before = self._mask(read_masks(self.workspace, fill_step(fill))[frame])
            said, base = self.revision.prompts[frame], before
            guess = None if said.outlines else before
        elif self.earlier and any(frame in shot.frames for shot in self.plan.kept):
            said, base = self.revision.correction(frame)
            before, guess = self.earlier.mask(frame), self.revision.guess(frame)
        else:
            said, base = self.revision.prompts[frame], None
        scene = read_scene(self.result, frame, self.request.regions)
        tracker = load_tracker(self.plan.tracker)
        mask = select(tracker, scene, self.result.manifest, said, base, self._tick)
        write_masks(self.workspace, {frame: to_runs(mask)})
        applied = _Applied(
            to_runs(mask if before is None else before), None if guess is None else to_runs(guess)
        )
        files.write(self.workspace, "applied", applied)

    def fill(self, index: int) -> None:
        leg, last_step = self.plan.fills[index], fill_step(index - 1)
        if leg.first in self.plan.prompted:
            mask = self._mask(read_masks(self.workspace, prompt_step(leg.first))[leg.first])
            arrived = self.plan.prompted[leg.first] is not None
            follower, found = self._follow(leg, mask, last_step if arrived else None)
        else:
            follower, found = self._follow(leg, None, last_step)
        masks = {frame: to_runs(followed.mask) for frame, followed in found}
        write_masks(self.workspace, masks)
        self._hand_over(follower, masks[leg.last])

    def correct(self, step: Step) -> Step:
        """Spread a correction over one leg. Returns the next step."""
        number = step.arguments["number"]
        assert isinstance(number, int)
        plan, workspace, sweep = self.plan, self.workspace, self.plan.corrections[number]
        leg = sweep.leg_from(step.index, plan.borders)
        current = CurrentMasks(workspace, plan, self.earlier, len(self.result), number)
        last_step = None if leg.first == sweep.starts[0] else step.needs[0]
        trail = Trail() if last_step is None else Trail.read(workspace, last_step)

        change, origin, first_area = self._change_at(
            leg.first, last_step, leg.first in sweep.starts
        )
        mask = change.applied(self._mask(current.runs(leg.first)))
        masks, revoked = {leg.first: to_runs(mask)}, []
        if not change.alive:
            follower, found = None, iter(())
        elif leg.first in sweep.starts:
            follower, found = self._follow(leg, mask, None)
        else:
            follower, found = self._follow(leg, None, last_step)
        last = follower.picture.rgb if follower else None
        for frame, (new, picture) in found:
            assert follower is not None and last is not None
            old = self._mask(current.runs(frame))
            if picture is None:
                here = change.within(old, new)
            else:
                change = here = change.carried(last, picture.rgb, old, new)
                last = picture.rgb
            if (said := self.revision.prompts.get(frame)) is not None:
                change = here.obeying(said)
                if here.area - change.area > max(0.5 * here.area, 0.3 * first_area):
                    middle = (origin + frame + sweep.way) // 2
                    revoked.append((min(middle, frame), max(middle, frame)))
                here = change
            masks[frame] = to_runs(here.applied(old))
            if not change.alive:
                break
            if frame == leg.last:
                self._hand_over(follower, to_runs(new))

        write_masks(workspace, masks)
        written = (*trail.written, (step.name, min(masks), max(masks)))
        Trail(written=written, revoked=(*trail.revoked, *revoked)).write(workspace)
        runs = to_runs(change.added), to_runs(change.removed)
        files.write(workspace, "spreading", _Spreading(*runs, change.revives, origin, first_area))
        onward = leg.last if change.alive else sweep.start_after(leg.first)
        if onward is None or onward == sweep.end:
            return Step(kind="object_corrected", index=number, phase="track", needs=(step.name,))
        return plan.correction_step(number, onward, [step.name])

    def assemble(self, file: str) -> None:
        plan, manifest, prompts = self.plan, self.result.manifest, self.request.prompts
        current = CurrentMasks(
            self.workspace, plan, self.earlier, len(self.result), len(plan.corrections)
        )
        guesses = dict(self._guesses(current))
        record = ObjectRecord(
            engine_version=__version__,
            name=self.request.name or "",
            tracker=plan.tracker,
            created=self.earlier.record.created if self.earlier else self.request.created,
            footage=footage_key(manifest),
            width=manifest.width,
            height=manifest.height,
            shown_frames=prompts.shown_frames,
            corrected_frames=sorted(guesses),
        )

        def blocks() -> Iterator[tuple[int, list[MaskRuns]]]:
            for first in range(0, len(self.result), BLOCK):
                self._tick()
                yield first // BLOCK, [current.runs(first + k) for k in range(BLOCK)]

        write_object(
            self.workspace.folder / file, record, prompts.model_dump_json(), blocks(), guesses
        )

    def _guesses(self, current: CurrentMasks) -> Iterator[tuple[int, MaskRuns]]:
        """For each frame of clicks, its mask without them, so that they can be taken back."""
        corrected = set(self.earlier.record.corrected_frames) if self.earlier else set()
        for frame in self.revision.prompts:
            self._tick()
            if frame in self.plan.prompted:
                guess = files.read(self.workspace, prompt_step(frame), "applied", _Applied).guess
                own = read_masks(self.workspace, prompt_step(frame))[frame]
            elif self.earlier and frame in corrected:
                guess, own = self.earlier.guess(frame), self.earlier.runs(frame)
            else:
                continue
            if guess is not None:
                passing = Change.between(self._mask(own), self._mask(current.runs(frame)))
                yield frame, to_runs(passing.applied(self._mask(guess)))

    def _change_at(
        self, frame: int, last_step: str | None, prompted: bool
    ) -> tuple[Change, int, int]:
        """The change at the start of a leg, the frame where it began, and its area there."""
        change = None
        if last_step is not None:
            left = files.read(self.workspace, last_step, "spreading", _Spreading)
            change = Change(self._mask(left.added), self._mask(left.removed), left.revives)
            if not prompted:
                return change, left.origin, left.first_area
        before = files.read(self.workspace, prompt_step(frame), "applied", _Applied).before
        after = read_masks(self.workspace, prompt_step(frame))[frame]
        own = Change.between(self._mask(before), self._mask(after))
        change = own if change is None else change.under(own)
        return change, frame, change.area

    def _follow(
        self, leg: Leg, mask: Mask | None, last_step: str | None
    ) -> tuple[Follower, Iterator[tuple[int, Followed]]]:
        """Start from a prompted `mask`, or else go on from where the last step ended."""
        tracker, state = load_tracker(self.plan.tracker), None
        frames = self.resources.enter_context(
            closing(read_frames(self.result, leg.frames, self._tick))
        )
        first = next(frames)
        assert isinstance(first, Picture)
        if last_step is not None:
            state = files.read(self.workspace, last_step, "state", tracker.state_type)
        if mask is not None:
            follower = Follower.start(tracker, first, mask, state)
        else:
            assert last_step is not None
            left = files.read(self.workspace, last_step, "handover", _Handover)
            follower = Follower(tracker, first, self._mask(left.mask), state, left.light)

        def counted() -> Iterator[tuple[int, Followed]]:
            for numbered in zip(leg.frames[1:], follower.follow(frames), strict=True):
                self.done += 1
                self._tick()
                yield numbered

        return follower, counted()

    def _hand_over(self, follower: Follower, mask: MaskRuns) -> None:
        files.write(self.workspace, "state", follower.state)
        files.write(self.workspace, "handover", _Handover(follower.light, mask))

    def _mask(self, runs: MaskRuns) -> Mask:
        return from_runs(runs, (self.result.manifest.width, self.result.manifest.height))

    def _tick(self) -> None:
        self.workspace.report(self.done)
