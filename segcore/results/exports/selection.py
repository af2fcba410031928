"""From a caller's ids, masks and clicks to the regions that make up a matte in each frame."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from segcore._util.arrays import Ints, Mask
from segcore.errors import ResultError
from segcore.formats.frame_regions import FrameRegions
from segcore.objects.masks import read_mask
from segcore.results.exports.follow import Choice, Follower
from segcore.results.exports.job import ExportJob, ResultFrame
from segcore.results.exports.spec import MatteExport
from segcore.results.exports.views import Thumbnail, Viewer

Selected = Iterator[tuple[ResultFrame, Ints]]
"""Frames, each with the ids that the matte has in it."""

_BLOCK = 150  # Thumbnails held at once, at 260 kB each, while a shot is read backwards.


def select(job: ExportJob, spec: MatteExport, source: bool) -> Selected:
    """The exported range. With `source`, every frame comes with its picture."""
    shots = (range(shot.first_frame, shot.last_frame + 1) for shot in job.result.manifest.shots)
    choices = {
        shown: choice
        for shot in shots
        if (shown := range(max(shot.start, job.span.start), min(shot.stop, job.span.stop)))
        and (choice := _choice_in(shot, job, spec))
    }
    if not choices:
        raise ResultError(
            "empty_matte",
            f"Nothing is chosen in the shots of frames {job.span.start} to {job.span[-1]}. "
            "A choice holds for its own shot, and not across a cut.",
        )
    if not spec.follow:
        ids = [
            id_ for each in choices.values() for id_, taken in each.assignments().items() if taken
        ]
        return _fixed(job, job.span, source, ids)
    stretches, done = [], job.span.start
    for span, choice in choices.items():
        seed = min(choice.seeds)
        stretches += [
            _fixed(job, range(done, span.start), source, []),
            _before_seed(job, range(span.start, min(seed, span.stop)), source, choice),
            _from_seed(job, range(max(seed, span.start), span.stop), choice),
        ]
        done = span.stop
    return chain(*stretches, _fixed(job, range(done, job.span.stop), source, []))


def _fixed(job: ExportJob, span: range, source: bool, ids: list[int]) -> Selected:
    chosen = np.array(ids, np.int32)
    for frame in job.read(span, source) if span else ():
        yield frame, chosen


def _from_seed(job: ExportJob, span: range, choice: Choice) -> Selected:
    """Follow forwards while writing, so that the source is decoded only once."""
    if not span:
        return
    follower, viewer = Follower(choice), Viewer()
    frames = job.read(range(min(choice.seeds), span.stop), source=True)
    for frame, view in ((frame, viewer(Thumbnail.of(frame))) for frame in frames):
        ids = follower.step(view)
        if frame.index in span:
            yield frame, ids


def _before_seed(job: ExportJob, span: range, source: bool, choice: Choice) -> Selected:
    """Follow backwards in a pass of its own, then give the frames in order."""
    if not span:
        return

    def backwards() -> Iterator[Thumbnail]:
        for stop in range(min(choice.seeds) + 1, span.start, -_BLOCK):
            block = job.read(range(max(stop - _BLOCK, span.start), stop), source=True)
            yield from reversed(list(map(Thumbnail.of, block)))

    follower = Follower(choice)
    views = map(Viewer(), backwards())
    chosen = {view.frame: follower.step(view) for view in views}
    for frame in job.read(span, source):
        yield frame, chosen[frame.index]


def _choice_in(shot: range, job: ExportJob, spec: MatteExport) -> Choice | None:
    labels = lru_cache(1)(lambda frame: job.result.labels(frame, spec.regions))
    shown: dict[int, Mask] = {}
    for mask in spec.masks:
        if mask.frame in shot:
            shown[mask.frame] = shown.get(mask.frame, False) | read_mask(mask, job.result.manifest)
    seeds = {frame: _covered(labels(frame), pixels) for frame, pixels in shown.items()}

    level = job.result.level(spec.regions)
    named = [region for region in map(level.__getitem__, spec.ids) if region.first_frame in shot]
    orders = {region.id: True for region in named}
    # Clicks show the whole thing in their first frame; ids, once the last of them has appeared.
    anchor = None
    for click in spec.clicks:
        if click.frame in shot and (region := int(labels(click.frame)[click.y, click.x])):
            orders[region] = click.add
            anchor = click.frame if anchor is None and click.add else anchor
    if anchor is None:
        anchor = max((region.first_frame for region in named), default=None)
    if not seeds and anchor is not None:
        seeds[anchor] = dict.fromkeys(FrameRegions(labels(anchor)).ids.tolist(), False)
    return Choice(seeds, orders | {0: False}) if seeds else None


def _covered(labels: Ints, mask: Mask) -> dict[int, bool]:
    """For each id, whether it is among the regions whose union overlaps the mask best."""
    present = FrameRegions(labels)
    inside = np.bincount(present.index[mask], minlength=len(present.ids))
    order = np.argsort(-inside / present.area, kind="stable")
    union = mask.sum() + np.cumsum((present.area - inside)[order])
    last = int(np.argmax(np.cumsum(inside[order]) / union))
    return {region: rank <= last for rank, region in enumerate(present.ids[order].tolist())}
