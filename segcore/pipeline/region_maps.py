"""Each tracked frame's regions at the working size, crossfaded after each chunk and window."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from segcore._util.arrays import Ints
from segcore._util.pieces import Runs
from segcore._util.timing import stage, staged
from segcore.formats.frame_regions import find
from segcore.formats.supervoxels import SupervoxelFrame
from segcore.pipeline.chunks import ChunkStore
from segcore.pipeline.group import load_assignment
from segcore.pipeline.numbering import Numbering
from segcore.pipeline.steps import Workspace
from segcore.refine.crossfade import Crossfade

_FADE = 40  # Frames.


def region_maps(
    span: range, store: ChunkStore, numbering: Numbering, workspace: Workspace
) -> Iterator[tuple[int, SupervoxelFrame, Runs]]:
    """The tracked frames of a span, by number, with their ids. They do not depend on the span."""
    tracked, windows = numbering.timeline.tracked, numbering.windows
    assignment = lru_cache(1)(partial(load_assignment, workspace))
    lead = range(max(span.start - _FADE, 0), span.stop)
    seams = store.seams(lead)
    borders = {*seams, *(first for first in windows.tolist() if first in lead)}
    borders -= set(numbering.timeline.shots.tolist())
    first = min(
        span.start, *(tracked[np.searchsorted(tracked, at) - 1] for at in borders), span.stop
    )

    last: tuple[SupervoxelFrame, Runs] | None = None
    fades: list[tuple[int, Crossfade]] = []
    for number, frame in staged("store", store.frames(range(first, span.stop))):
        window = int(np.searchsorted(windows, number, "right")) - 1
        low, high = np.searchsorted(tracked, [windows[window], number])
        offset = numbering.offsets[numbering.shot_at(number)]
        regions = assignment(window).regions_of(int(high - low), frame) + offset
        runs = shown = _painted(frame.runs, regions)
        with stage("crossfade"):
            if number in borders:
                assert last is not None
                seam, (before, old) = seams.get(number), last
                labels, ids = (seam.later, seam.later_ids) if seam else (before.runs, before.ids)
                new = _painted(labels, _regions_by_id(ids, frame.ids, regions))
                fades.insert(
                    0, (number, Crossfade(old.painted(old.values), new.painted(new.values)))
                )
            fades = [(start, fade) for start, fade in fades if number < start + _FADE]
            for start, fade in fades:
                progress = (number - start) / _FADE
                shown = Runs.of(fade.apply(progress, frame, shown.painted(shown.values)))
        last = frame, runs
        if number in span:
            yield number, frame, shown


def _painted(supervoxels: Runs, regions: Ints) -> Runs:
    return Runs(regions[supervoxels.values], supervoxels.lengths, supervoxels.width)


def _regions_by_id(wanted: Ints, ids: Ints, regions: Ints) -> Ints:
    """-1 for an id that is not among `ids`."""
    order, found = np.argsort(ids), np.full(len(wanted), -1, np.int32)
    known, rows = find(ids[order], wanted)
    found[known] = regions[order[rows]]
    return found
