"""The number step: ids for each shot's regions, and a colour for each id.

A shot's windows are grouped one after another, and the last few only when all tracking is over.
So that other cores do not idle meanwhile, an early numbering leaves those windows out, and lets
most of the video be rendered. It gives the same ids as the final one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints
from segcore.pipeline.files import read
from segcore.pipeline.previews import mean_colours
from segcore.pipeline.steps import Step, Workspace
from segcore.pipeline.timeline import SettledFrames

FINAL, EARLY = "number-0", "number-1"
_LATE_WINDOWS = 4


@dataclass(frozen=True)
class WindowColours:
    """What a window adds to its regions' mean colours."""

    first: int
    """The window's first frame."""
    regions: Ints
    sums: Floats


@dataclass(frozen=True)
class Numbering:
    """All that rendering needs to know of the whole video."""

    timeline: SettledFrames
    windows: Ints
    """The first frame of each."""
    offsets: Ints
    """For each shot, the id of its region 0."""
    colours: Bytes
    """(max id + 1, 3) RGB by id: each one's mean over its life."""
    palette: Bytes
    """Likewise for regions.mp4, where an id that is rendered early keeps its early colour."""

    def shot_at(self, frame: int) -> int:
        return int(np.searchsorted(self.timeline.shots, frame, "right")) - 1

    def windows_of(self, shot: int) -> range:
        borders = np.searchsorted(self.windows, self.timeline.shots[shot : shot + 2])
        return range(borders[0], borders[1] if len(borders) > 1 else len(self.windows))


def number_steps(windows: int) -> list[Step]:
    """The final numbering, after the early one if the video is long enough for that."""
    early = min(max(windows - _LATE_WINDOWS, 2), windows)
    groups = [f"group-{index}" for index in range(windows)]

    def step(index: int, count: int, needs: list[str]) -> Step:
        arguments = {"windows": count, "early": early * (early < windows)}
        return Step(
            kind="number", index=index, phase="track", needs=needs, urgent=True, arguments=arguments
        )

    if early == windows:
        return [step(0, windows, groups)]
    return [step(1, early, groups[:early]), step(0, windows, [EARLY, *groups[early:]])]


def number_regions(
    workspace: Workspace, timeline: SettledFrames, windows: int, early: int, owners: int
) -> Numbering:
    """Number the first `windows`. The early numbering has `early` of them, or 0 if there is none.

    Its renders stop short of its last window, so no colour is taken from a first glimpse.
    """
    sums = []
    for index in range(windows):
        sums.append(read(workspace, f"group-{index}", "colours", WindowColours))
        workspace.report(0)
    firsts = np.array([one.first for one in sums], np.int32)
    offsets, colours, palette = [1], [np.zeros((1, 3), np.uint8)], [np.zeros((1, 3), np.uint8)]
    begun = timeline.shots[timeline.shots <= firsts[-1]]
    for low, high in pairwise([*np.searchsorted(firsts, begun), windows]):
        count = max(owners, *(int(one.regions[-1]) + 1 for one in sums[low:high]))
        offsets.append(offsets[-1] + count)
        colours.append(mean_colours(_total(sums[low:high], count)))
        palette.append(colours[-1].copy())
        if low < early - 1 and early < high:
            shown = np.concatenate([one.regions for one in sums[low : early - 1]])
            palette[-1][shown] = mean_colours(_total(sums[low:early], count))[shown]
    ids = np.array(offsets[:-1], np.int32)
    return Numbering(timeline, firsts, ids, np.concatenate(colours), np.concatenate(palette))


def load_numbering(workspace: Workspace, step: str = FINAL) -> Numbering:
    return read(workspace, step, "numbering", Numbering)


def _total(windows: Sequence[WindowColours], count: int) -> Doubles:
    total = np.zeros((count, 4))
    for window in windows:
        total[window.regions] += window.sums
    return total
