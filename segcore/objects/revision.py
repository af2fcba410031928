"""What new prompts change in an object that has been tracked before."""

from dataclasses import dataclass

from segcore._util.arrays import Mask
from segcore.formats.manifest import Manifest
from segcore.formats.objects import StoredObject, from_runs
from segcore.objects.prompts import FramePrompts, Prompts, Tracker

_NOTHING = FramePrompts()


@dataclass(frozen=True)
class ShotRevision:
    """A shot in which a prompt shows the object."""

    frames: range
    root: int | None
    """The frame that tracking starts afresh from. None if the earlier masks are corrected."""
    changed: tuple[int, ...]
    """Frames whose mask is to be made from their prompts again, in order."""


class Revision:
    """An object's prompts, beside those that its earlier masks came from."""

    def __init__(
        self, manifest: Manifest, prompts: Prompts, tracker: Tracker, earlier: StoredObject | None
    ) -> None:
        self.prompts = prompts.by_frame()
        self.earlier = earlier if earlier and earlier.record.tracker == tracker else None
        self._before: dict[int, FramePrompts] = {}
        self._corrected: set[int] = set()
        if self.earlier:
            self._before = Prompts.model_validate_json(self.earlier.prompts_json()).by_frame()
            self._corrected = set(self.earlier.record.corrected_frames)
        self._manifest = manifest
        # The first mask or box shows the whole object. Failing that, the first click must.
        outlined = (frame for frame, said in self.prompts.items() if said.outlines)
        self._roots = [*outlined, *(click.frame for click in prompts.clicks if click.add)]

    def shots(self) -> list[ShotRevision]:
        firsts = {self._manifest.shot_at(frame).first_frame for frame in set(self._roots)}
        return [shot for first in sorted(firsts) if (shot := self.shot_at(first))]

    def shot_at(self, frame: int) -> ShotRevision | None:
        shot = self._manifest.shot_at(frame)
        frames = range(shot.first_frame, shot.last_frame + 1)
        root = next((frame for frame in self._roots if frame in frames), None)
        if root is None:
            return None
        now, before = (
            {frame: said for frame, said in prompts.items() if frame in frames}
            for prompts in (self.prompts, self._before)
        )
        # Corrections lean on the prompts that first showed the object, so those must still stand.
        shown = [frame for frame, said in before.items() if said.shows]
        roots = [frame for frame in shown if frame not in self._corrected]
        stand = roots and all(now.get(frame, _NOTHING).extends(before[frame]) for frame in roots)
        if not stand or (len(now) == 1 and now != before):
            return ShotRevision(frames, root, tuple(now))
        changed = (
            frame for frame in sorted({*now, *before}) if now.get(frame) != before.get(frame)
        )
        return ShotRevision(frames, None, tuple(changed))

    def only_adds_clicks(self, frame: int) -> bool:
        return self.prompts.get(frame, _NOTHING).extends(self._before.get(frame, _NOTHING))

    def correction(self, frame: int) -> tuple[FramePrompts, Mask | None]:
        """For a changed frame of a corrected shot: the prompts to apply, and to which mask."""
        assert self.earlier is not None
        said = self.prompts.get(frame, _NOTHING)
        if self.only_adds_clicks(frame):
            return FramePrompts(clicks=said.clicks), self.earlier.mask(frame)
        return said, self.guess(frame)

    def guess(self, frame: int) -> Mask | None:
        """In a corrected shot: a frame's mask without its clicks, unless prompts alone made it."""
        assert self.earlier is not None
        if self.prompts.get(frame, _NOTHING).outlines:
            return None
        if frame in self._corrected:
            size = self._manifest.width, self._manifest.height
            return from_runs(self.earlier.guess(frame), size)
        return None if frame in self._before else self.earlier.mask(frame)
