"""The steps that carry painted frames through their shots, and the pictures that result."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from segcore._util.arrays import Bytes, Floats
from segcore.errors import ResultError
from segcore.formats.stored import StoredResult
from segcore.pipeline.steps import Step
from segcore.results.exports.following import read_state, shrunk, steps_back, write_state
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import RenderExport
from segcore.results.exports.stored_maps import StoredMaps, write_maps
from segcore.results.exports.writer import step_over
from segcore.results.styles.paint import Attachment, painted_over
from segcore.results.styles.pictures import read_paint
from segcore.results.styles.small_frame import following_size

_FOLLOW = "follow"
_STEP_FRAMES = 48


@dataclass(frozen=True)
class _Leg:
    """One step's part of the way from a painted frame to the next, or to the end of the shot."""

    key: int
    frames: range
    """In the order in which they are followed: away from the key."""
    other_key: int | None
    """The painted frame that this way leads to."""

    def weight(self, frame: int) -> float:
        return (
            1 if self.other_key is None else (self.other_key - frame) / (self.other_key - self.key)
        )


class PaintCarrier:
    """Follows the surfaces away from each painted frame, as far as the export needs them."""

    def __init__(self, result: StoredResult, spec: RenderExport) -> None:
        self._painted = {painted.frame: painted for painted in spec.paint}
        self._whole = whole = result.span(spec.first_frame, spec.last_frame)
        self._legs: list[_Leg] = []
        for key in sorted(self._painted):
            shot = result.manifest.shot_at(key)
            for way, end in ((1, shot.last_frame), (-1, shot.first_frame)):
                ahead = range(key + way, end + way, way)
                other = min((k for k in self._painted if k in ahead), key=ahead.index, default=None)
                ahead = ahead[: None if other is None else ahead.index(other)]
                ahead = ahead[: max(whole[-1] - key if way == 1 else key - whole[0], 0)]
                if _overlap(ahead, whole):
                    starts = range(0, len(ahead), _STEP_FRAMES)
                    self._legs += [_Leg(key, ahead[i : i + _STEP_FRAMES], other) for i in starts]

    def check(self) -> None:
        """Raise ResultError if none of the paint could show."""
        if (
            self._painted
            and not self._legs
            and not any(key in self._whole for key in self._painted)
        ):
            frames = f"frames {self._whole[0]} to {self._whole[-1]}"
            message = f"Paint stays within its shot, and no painted frame shares one with {frames}."
            raise ResultError("empty_paint", message)

    def steps(self) -> list[Step]:
        return [
            step_over(
                _FOLLOW,
                number,
                _rising(leg.frames),
                [f"{_FOLLOW}-{number - 1}"] * (abs(leg.frames[0] - leg.key) > 1),
                len(leg.frames) / len(self._whole),
            )
            for number, leg in enumerate(self._legs)
        ]

    def needs(self, chunk: range) -> tuple[str, ...]:
        return tuple(self._legs_over(chunk))

    def follow(self, step: Step, job: ExportJob) -> None:
        write_maps(job.workspace, self._follow(step, job))

    def _follow(self, step: Step, job: ExportJob) -> Generator[tuple[int, Floats]]:
        leg = self._legs[step.index]
        size = following_size(job.size, 427 * 240)
        (key,) = (shrunk(each, size) for each in job.read(range(leg.key, leg.key + 1), source=True))
        way = leg.frames.step
        span = _rising(range(leg.frames.start - way, leg.frames.stop, way))
        frames = (shrunk(frame, size) for frame in job.read(span, source=True))
        if way < 0:  # Each is let go once it is followed, as it gathers much.
            waiting = list(frames)
            frames = (waiting.pop() for _ in span)
        stored = read_state(job)
        state = Attachment(**stored) if stored else Attachment.fresh(key)
        with closing(steps_back(job, frames)) as steps:
            for frame, back in zip(leg.frames, steps, strict=True):
                state = state.advanced(back, key, abs(frame - leg.key))
                yield frame, state.planes()
        write_state(job, vars(state))

    def pictures(self, job: ExportJob) -> Iterator[tuple[int, Bytes, Bytes]]:
        """Each frame's number, its picture with the paint on it, and its source."""
        paint = lru_cache(2)(lambda key: read_paint(self._painted[key], job.size))
        with ExitStack() as stack:
            legs = [
                (leg, stack.enter_context(closing(StoredMaps(job.workspace, name))))
                for name, leg in self._legs_over(job.span).items()
            ]
            for frame in job.read(job.span, source=True):
                index, source = frame.index, frame.rgb()
                layers = [
                    (paint(leg.key), maps.read(index, frame.labels), leg.weight(index))
                    for leg, maps in legs
                    if index in leg.frames
                ]
                if index in self._painted:
                    layers = [(paint(index), np.full(source.shape, (0, 0, 255), np.float32), 1)]
                yield index, painted_over(source, layers), source

    def _legs_over(self, span: range) -> dict[str, _Leg]:
        """By the names of their steps."""
        legs = enumerate(self._legs)
        return {f"{_FOLLOW}-{number}": leg for number, leg in legs if _overlap(leg.frames, span)}


def _rising(frames: range) -> range:
    return frames[:: frames.step]


def _overlap(frames: range, span: range) -> bool:
    frames = _rising(frames)
    return max(frames.start, span.start) < min(frames.stop, span.stop)
