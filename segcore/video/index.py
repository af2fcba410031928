"""The frames chosen from a source, and where decoding can begin: what a reader needs to seek."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from segcore._util.arrays import Doubles, Ints
from segcore.video.decode.timeline import Timeline
from segcore.video.metadata import Limits, VideoInfo
from segcore.video.sequence import frame_numbers
from segcore.video.timing import Timing


@dataclass(frozen=True, eq=False)
class FrameIndex:
    """What `VideoReader.plan` found. Its frames are exactly those that reading gives."""

    info: VideoInfo
    limits: Limits
    """Under which the source was accepted. Its later frames must meet them too."""
    timeline: Timeline
    """Every frame of the source, up to a little past the last one chosen."""
    source_index: Ints
    """For each chosen frame, its place on the timeline."""
    end_time: float
    """Seconds from the source's first frame to the end of the last one chosen."""
    warnings: list[str]
    """What was odd about the source, in sentences."""

    def __len__(self) -> int:
        return len(self.source_index)

    @property
    def start_time(self) -> float:
        """Seconds from the source's first frame to the first one chosen."""
        return float(self.timeline.times[self.source_index[0]])

    @cached_property
    def times(self) -> Doubles:
        """Seconds at which each frame starts, from 0, and then the time at which the last ends."""
        times: Doubles = np.append(self.timeline.times[self.source_index], self.end_time)
        return times - self.start_time

    @property
    def files(self) -> list[str] | None:
        """For an image sequence, each frame's file."""
        names = self.timeline.files
        return [names[place] for place in self.source_index] if names else None

    @property
    def numbers(self) -> list[int] | None:
        """For a numbered sequence, the number in the name of each frame's file."""
        numbers = frame_numbers(self.timeline.files)
        return [numbers[place] for place in self.source_index] if numbers else None

    def timing(self) -> Timing:
        """For a video of all the frames."""
        return Timing(self.times, self.info.frame_rate, self.info.timecode, self.start_time)

    def lead_in(self, frame: int) -> int:
        """How many frames of the source are decoded and thrown away to reach this one."""
        return self.timeline.lead_in(int(self.source_index[frame]))

    def runs(self, borders: Sequence[int], lead: int = 0, waste: float = 2) -> list[range]:
        """Divide chunks into runs that should each be read in one go, as ranges of their numbers.

        Chunk n holds frames `borders[n]` up to `borders[n + 1]`, and reading starts `lead` frames
        before it. A run ends where seeking throws away at most `waste` frames for each that the run
        has read. So the time for all runs is linear, however few the key frames are.
        """
        starts = [0]
        for chunk in range(1, len(borders) - 1):
            read = self.source_index[borders[chunk]] - self.source_index[borders[starts[-1]]]
            first = borders[chunk]
            # Just after a key frame, the lead lies before it. That happens once for each of them.
            if min(self.lead_in(max(0, first - lead)), self.lead_in(first)) <= waste * read:
                starts.append(chunk)
        return list(map(range, starts, [*starts[1:], len(borders) - 1]))

    def save(self, path: Path) -> None:
        """Write it as plain arrays, which `load` reads in any process."""
        values = {field.name: getattr(self.timeline, field.name) for field in fields(Timeline)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        notes = {
            "timeline": {name: values[name] for name in values.keys() - arrays.keys()},
            "info": self.info.model_dump(mode="json"),
            "limits": self.limits.model_dump(),
            "end_time": self.end_time,
            "warnings": self.warnings,
        }
        text = np.frombuffer(json.dumps(notes, sort_keys=True).encode(), np.uint8)
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, notes=text, chosen=self.source_index, **arrays)

    @classmethod
    def load(cls, file: Path | BinaryIO) -> Self:
        with np.load(file) as stored:
            arrays = dict(stored)
        notes, chosen = json.loads(arrays.pop("notes").tobytes()), arrays.pop("chosen")
        timeline = Timeline(**notes["timeline"], **arrays)
        info, limits = VideoInfo(**notes["info"]), Limits(**notes["limits"])
        return cls(info, limits, timeline, chosen, notes["end_time"], notes["warnings"])
