"""Dividing an object's tracking into steps."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from segcore.objects.prompts import Tracker
from segcore.objects.revision import ShotRevision
from segcore.params.group import Group
from segcore.pipeline.steps import Step

_PROMPT_COST = 8  # As many frames as take as long.


class Leg(Group):
    """The frames of one step, which starts from the mask of `first`. They may run backwards."""

    first: int
    last: int

    @property
    def frames(self) -> range:
        way = 1 if self.last >= self.first else -1
        return range(self.first, self.last + way, way)


class Sweep(Group):
    """Tracking in one direction, to the end of a shot."""

    starts: tuple[int, ...]
    """The prompted frames at which the tracker starts again, in the order that it meets them."""
    end: int

    @property
    def way(self) -> int:
        return 1 if self.end > self.starts[0] else -1

    def leg_from(self, frame: int, borders: Sequence[int]) -> Leg:
        """As far as the next border or start."""
        place = bisect_right(borders, frame) if self.way > 0 else bisect_left(borders, frame) - 1
        stops = [self.end, self.start_after(frame), *borders[max(place, 0) : place + 1]]
        last = min((stop for stop in stops if stop is not None), key=lambda stop: abs(stop - frame))
        return Leg(first=frame, last=last)

    def start_after(self, frame: int) -> int | None:
        return next((start for start in self.starts if (start - frame) * self.way > 0), None)

    def legs(self, borders: Sequence[int]) -> Iterator[Leg]:
        frame = self.starts[0]
        while frame != self.end:
            yield (leg := self.leg_from(frame, borders))
            frame = leg.last


class ObjectPlan(Group):
    """What every step needs to know of the others."""

    tracker: Tracker
    borders: tuple[int, ...]
    """Frames at which one step hands over to the next, rising."""
    kept: tuple[Leg, ...]
    """The shots whose earlier masks are corrected, rather than made afresh."""
    prompted: dict[int, int | None]
    """Each frame whose prompts are to be applied, with the fill whose guess they correct."""
    fills: tuple[Leg, ...]
    corrections: tuple[Sweep, ...]
    """They run in this order. Each stops tracking wherever its change has died out."""

    @classmethod
    def of(
        cls, shots: Sequence[ShotRevision], wanted: range, tracker: Tracker, borders: Sequence[int]
    ) -> "ObjectPlan":
        prompted: dict[int, int | None] = {}
        fills: list[Leg] = []
        corrections: list[Sweep] = []
        for shot in shots:
            low, high = max(shot.frames[0], wanted[0]), min(shot.frames[-1], wanted[-1])
            if low > high or not shot.changed:
                continue
            low, high = min(low, shot.changed[0]), max(high, shot.changed[-1])
            prompted |= dict.fromkeys(shot.changed)
            rising, falling = shot.changed, shot.changed[::-1]
            if (root := shot.root) is not None:
                rising = tuple(frame for frame in rising if frame < root)
                falling = tuple(frame for frame in falling if frame > root)
                for onward, end in ((falling, high), (rising, low)):
                    for leg in Sweep(starts=(root, *onward[::-1]), end=end).legs(borders):
                        if leg.last in prompted:
                            prompted[leg.last] = len(fills)
                        fills.append(leg)
            for starts, end in ((rising, high), (falling, low)):
                if starts and starts[0] != end:
                    corrections.append(Sweep(starts=starts, end=end))
        kept = [Leg(first=s.frames[0], last=s.frames[-1]) for s in shots if s.root is None]
        return cls(
            tracker=tracker,
            borders=tuple(borders),
            kept=tuple(kept),
            prompted=prompted,
            fills=tuple(fills),
            corrections=tuple(corrections),
        )

    def steps(self, output: bool) -> list[Step]:
        """All but the later steps of corrections, which are planned as they prove necessary."""
        steps = [
            self._step("object_prompt", frame, [] if fill is None else [fill_step(fill)], 1)
            for frame, fill in self.prompted.items()
        ]
        for index, leg in enumerate(self.fills):
            after = prompt_step(leg.first) if leg.first in self.prompted else fill_step(index - 1)
            steps.append(self._step("object_fill", index, [after], len(leg.frames) - 1))
        needs = [step.name for step in steps]
        for number, sweep in enumerate(self.corrections):
            steps.append(self.correction_step(number, sweep.starts[0], needs))
            needs = [corrected_step(number)]
        return [*steps, Step(kind="object", phase="track", needs=tuple(needs), output=output)]

    def correction_step(self, number: int, first: int, needs: Sequence[str]) -> Step:
        frames = self.corrections[number].leg_from(first, self.borders).frames
        step = self._step(f"object_correct{number}", first, needs, len(frames) - 1)
        return step.model_copy(update={"arguments": {"number": number}})

    def _step(self, kind: str, index: int, needs: Sequence[str], frames: int) -> Step:
        cost = _PROMPT_COST if kind == "object_prompt" else frames
        return Step(
            kind=kind,
            index=index,
            needs=tuple(needs),
            phase="track",
            frames=frames,
            weight=cost / self._cost,
            urgent=True,
        )

    @cached_property
    def _cost(self) -> int:
        filled = sum(abs(leg.last - leg.first) for leg in self.fills)
        corrected = sum(abs(sweep.end - sweep.starts[0]) for sweep in self.corrections)
        return _PROMPT_COST * len(self.prompted) + filled + corrected


def prompt_step(frame: int) -> str:
    return f"object_prompt-{frame}"


def fill_step(index: int) -> str:
    return f"object_fill-{index}"


def corrected_step(number: int) -> str:
    return f"object_corrected-{number}"
