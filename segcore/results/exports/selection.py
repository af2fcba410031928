"""From a caller's ids, masks and clicks to the regions that make up a matte in each frame."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from segcore.arrays import Ints, Mask
from segcore.errors import ResultError
from segcore.results.census import Census
from segcore.results.exports.follow import Choice, follow
from segcore.results.exports.job import ExportJob
from segcore.results.exports.masks import read_mask
from segcore.results.exports.spec import Click, MatteExport
from segcore.results.manifest import Shot


def select(job: ExportJob, spec: MatteExport) -> Callable[[int], Ints]:
    """Returns a call that gives the matte's ids in a frame of the exported range."""
    choices = [
        choice
        for shot in job.result.manifest.shots
        if shot.first_frame < job.span.stop and job.span.start <= shot.last_frame
        if (choice := _choice_in(shot, job, spec)) is not None
    ]
    if not choices:
        raise ResultError(
            "empty_matte",
            f"Nothing is chosen in the shots of frames {job.span.start} to {job.span[-1]}. "
            "A choice holds for its own shot, and not across a cut.",
        )
    if not spec.follow:
        ids = np.array([region for choice in choices for region in choice.chosen()], np.int32)
        return lambda _: ids
    job.steps += sum(len(choice.span) for choice in choices)
    by_frame = {frame: ids for choice in choices for frame, ids in follow(job, choice).items()}
    return lambda frame: by_frame.get(frame, np.empty(0, np.int32))


def _choice_in(shot: Shot, job: ExportJob, spec: MatteExport) -> Choice | None:
    frames = range(shot.first_frame, shot.last_frame + 1)
    result, level = job.result, job.result.level(spec.regions)
    shown: dict[int, Mask] = {}
    for mask in spec.masks:
        if mask.frame in frames:
            shown[mask.frame] = shown.get(mask.frame, False) | read_mask(mask, job.size)
    seeds = {
        frame: _covered(result.labels(frame, spec.regions), pixels)
        for frame, pixels in shown.items()
    }

    named = [level[region] for region in spec.ids if level[region].first_frame in frames]
    orders = {region.id: True for region in named}
    anchors = []
    if named:  # Where the last of them has appeared, the caller has shown the whole thing.
        anchors.append(max(region.first_frame for region in named))
    clicks = [click for click in spec.clicks if click.frame in frames]
    for click, region in zip(clicks, _clicked(job, clicks), strict=True):
        if region:
            orders[region] = click.add
            anchors += [click.frame] * click.add

    if not seeds and any(orders.values()):
        seeds = {anchors[0]: np.empty(0, np.int32)}
    if not seeds:
        return None
    first = min(max(job.span.start, frames.start), *seeds)
    last = max(min(job.span[-1], frames[-1]), *seeds)
    return Choice(range(first, last + 1), seeds, orders)


def _clicked(job: ExportJob, clicks: list[Click]) -> Iterator[int]:
    labels = lru_cache(1)(lambda frame: job.result.labels(frame, job.regions))
    return (int(labels(click.frame)[click.y, click.x]) for click in clicks)


def _covered(labels: Ints, mask: Mask) -> Ints:
    """The regions whose union overlaps the mask best."""
    census = Census(labels)
    inside = np.bincount(census.index[mask], minlength=len(census.ids))
    order = np.argsort(-inside / census.area, kind="stable")
    union = mask.sum() + np.cumsum((census.area - inside)[order])
    ids = census.ids[order[: np.argmax(np.cumsum(inside[order]) / union) + 1]]
    return ids[ids > 0]
