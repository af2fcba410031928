"""Dissolves, wipes and dips, found in the records of the frames.

In a dissolve or wipe, most of the picture changes in a way that neither motion nor a change of
light explains, faster than it did before and does after, and the two ends show different scenes.
A dissolve also loses half of its fine detail in the middle, and a wipe changes each place at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from segcore._util.arrays import Floats, Mask
from segcore.video.edits.cells import LEAST_LIVE, NEAR, Cells
from segcore.video.edits.dips import dips
from segcore.video.edits.record import CELLS

_LENGTHS = (2, 3, 5, 7, 10, 14, 19, 26, 37, 52, 72)  # Steps from frame to frame.
_FLANK = 8  # Steps on either side, to which a transition's are compared.

REACH = 3 * max(_LENGTHS) // 2 + NEAR
"""Frames on either side whose records can change what is said of a frame."""


@dataclass(frozen=True)
class _Window:
    """The frames from `before` to `after` as a possible transition."""

    before: int
    after: int
    unexplained: float
    """The change that motion and light do not explain, in units of the pictures' contrast."""
    rise: float
    """How many times as large that is in a step within the window as in one beside it."""

    @property
    def middle(self) -> float:
        return (self.before + self.after) / 2

    @property
    def strength(self) -> float:
        return self.unexplained * (1 - 0.5 / max(self.rise, 0.5))

    def rivals(self, other: "_Window") -> bool:
        longer = max(self.after - self.before, other.after - other.before)
        return abs(self.middle - other.middle) <= longer / 2


def transitions(records: NDArray[Any], first: int) -> list[tuple[range, int]]:
    """Each transition's frames, and the one at which the new shot starts, as places in `records`.

    `first` is the number of the first record's frame. Those with a hard cut in them are left out.
    """
    cells = Cells(records)
    found, blank = dips(cells)
    barred = np.cumsum(records["found"] | blank)
    windows = [window for window in _windows(cells, barred, first) if _is_edit(cells, window)]
    for window in windows:
        rank = (window.strength, window.middle)
        if not any(window.rivals(w) and (w.strength, w.middle) > rank for w in windows):
            found.append((range(window.before + 1, window.after + 1), _halfway(cells, window)))
    return [(span, start) for span, start in found if not records["found"][span].any()]


def _windows(cells: Cells, barred: NDArray[Any], first: int) -> Iterator[_Window]:
    """The windows in which much is unexplained. Most footage has few or none."""
    count = len(cells.contrast)
    sums = np.cumsum(cells.residual, axis=0, dtype=np.float64)
    usual = np.where(np.diff(barred, prepend=-1) > 0, np.nan, cells.steps)
    for length in _LENGTHS:
        stride = 1 + length // 8
        before = np.arange(-first % stride, count - length, stride)
        before = before[barred[before] == barred[before + length]]
        after, middle = before + length, before + length // 2
        # Errors in the motion add up without end, so no more can count than has really changed.
        summed = (sums[after] - sums[before]).astype(np.float32)
        changed = cells.centred[after] - cells.centred[before]
        agreed = np.minimum(np.abs(summed), np.abs(changed)) * (summed * changed > 0)
        contrast = (cells.contrast[before] + cells.contrast[after]) / 2 + 2
        amounts = cells.mean(agreed.mean(axis=1), middle) / contrast
        for a, amount in zip(before[amounts > 0.4].tolist(), amounts[amounts > 0.4], strict=True):
            b = a + length
            flanks = usual[max(0, a + 1 - _FLANK) : a + 1], usual[b + 1 : b + 1 + _FLANK]
            beside = [np.nanmean(flank) for flank in flanks if np.isfinite(flank).sum() > 1]
            within = usual[a + 1 : b + 1].mean()
            # With one side unknown, the other may be merely the calm one.
            calm = np.mean(beside) * (1 if len(beside) == 2 else 1.5) if beside else within
            rise = within / (calm + 0.005)
            yield _Window(a, b, float(amount), float(rise))


def _is_edit(cells: Cells, window: _Window) -> bool:
    a, b = window.before, window.after
    live = cells.live[(a + b) // 2]
    steps = np.sort(cells.steps[a + 1 : b + 1])
    # One step that outdoes the rest is a lamp, a flash or a caption. Frames may repeat, in threes.
    sudden = steps[-1] > 2.2 * steps[-1 - max(1, len(steps) // 4)]
    if live.mean() < LEAST_LIVE or sudden or (window.rise < 1.2 and b - a < 30):
        return False
    # A dissolve that swaps pixels at random adds grain, which hides the loss of the finest detail.
    detail = min(_detail_kept(cells, a, b, live, coarse) for coarse in (False, True))
    strong = window.rise > 1.2 and (window.unexplained > 0.55 or detail < 0.6)
    dissolves = detail < 0.74 and (strong or _is_blend(cells, a, b, live))
    plain = window.rise > 1.35 and window.unexplained > 0.48
    if not (dissolves or (plain and _sweeps(cells, a, b, live))):
        return False
    # Something that passes the lens leaves the scene as it was.
    early, late = cells.within_shot(a, b, _FLANK)
    earliest, latest = cells.within_shot(a, b, NEAR)
    return all(
        cells.palettes_differ(*pair, live) for pair in ((a, b), (early, b), (a, late))
    ) and all(
        cells.is_new(*pair, live)
        for pair in ((a, b), (earliest, late), (early, latest), (earliest, latest))
    )


def _detail_kept(cells: Cells, a: int, b: int, live: Mask, coarse: bool) -> float:
    """The energy of detail in the middle over that at the ends: a half, for a dissolve.

    It is 1 if the energy does not follow a dissolve's parabola on the way.
    """
    frames = np.rint(np.linspace(a, b, 7)).astype(int)
    energies = np.array([cells.detail(frame, coarse)[live] for frame in frames])
    # Cells that keep much detail throughout hold a caption, and count less.
    energy = energies @ (1 / (energies.min(axis=0) + energies[[0, -1]].mean() / 2 + 1)) + 1e-3
    done = (frames - a) / (b - a)
    expected = (1 - done) ** 2 * energy[0] + done**2 * energy[-1]
    if np.abs(np.log(energy / expected)).max() > 0.4:
        return 1.0
    return float(energy[3] / ((1 - done[3]) * energy[0] + done[3] * energy[-1]))


def _is_blend(cells: Cells, a: int, b: int, live: Mask) -> bool:
    """Whether the middle is the mean of the ends, as it is where the scenes hardly move."""
    first, middle, last = cells.colours[[a, (a + b) // 2, b]][..., live]
    return bool(np.abs(first + last - 2 * middle).mean() < 0.4 * np.abs(first - last).mean())


def _sweeps(cells: Cells, a: int, b: int, live: Mask) -> bool:
    """Whether each cell changes in one short stretch, just before or after its neighbours do."""
    # A hard edge passes a cell so soon that it stands out even where the scenes move.
    return _bursts(cells, a, b, live, 1 / 4, 0.52) or (
        b - a > 12 and _bursts(cells, a, b, live, 1 / 9, 0.28)
    )


def _bursts(cells: Cells, a: int, b: int, live: Mask, part: float, share: float) -> bool:
    """Whether `share` of each cell's change comes in a `part` of the window, in an orderly way."""
    length = b - a
    width = max(1, round(length * part))
    sums = np.cumsum(cells.raw_residual[a : b + 1], axis=0)
    bursts = np.abs(sums[width:] - sums[:-width]).mean(axis=1)
    peaks, when = bursts.max(axis=0), bursts.argmax(axis=0).reshape(CELLS[::-1]) / length
    contrast = (cells.contrast[a] + cells.contrast[b]) / 2 + 2
    marked = (
        live & (peaks > 0.3 * contrast) & (peaks > (1 + 0.375 / part) * np.median(bursts, axis=0))
    )
    around = cv2.medianBlur(when.astype(np.float32), 3)
    orderly = marked & (np.abs(when - around).ravel() < 0.11)
    if orderly.sum() < 0.65 * live.sum():
        return False
    shares = peaks / (np.abs(cells.raw_residual[a + 1 : b + 1]).mean(axis=1).sum(axis=0) + 1e-3)
    spread = np.ptp(np.quantile(when.ravel()[marked], [0.1, 0.9]))
    return bool(np.median(shares[live]) > share and spread > 0.25)


def _halfway(cells: Cells, window: _Window) -> int:
    """The frame by which half of the window's change is done."""
    steps: Floats = cells.steps[window.before + 1 : window.after + 1]
    done = np.cumsum(steps - steps.mean() / max(window.rise, 2))
    return window.before + 1 + int(np.argmax(done >= done[-1] / 2))
