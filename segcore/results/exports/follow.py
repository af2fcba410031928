"""Carry a choice of regions through a shot, in both directions, along the motion."""

from dataclasses import dataclass

import numpy as np

from segcore.arrays import Floats, Ints
from segcore.results.census import Census
from segcore.results.exports.job import ExportJob
from segcore.results.exports.motion import flow_between, shrink_labels, working_size

_PIXELS = 320 * 180


@dataclass(frozen=True)
class Choice:
    """What the caller has said about one shot."""

    span: range
    """The frames to decide, which include the seeds' frames."""
    seeds: dict[int, Ints]
    """For some frames, all the ids that make up the thing there, beside those in `orders`."""
    orders: dict[int, bool]
    """Ids that are in or out in every frame."""

    def chosen(self) -> list[int]:
        """The ids that were chosen outright."""
        seeded = {int(region): True for ids in self.seeds.values() for region in ids}
        return [region for region, inside in (seeded | self.orders).items() if inside]


def follow(job: ExportJob, choice: Choice) -> dict[int, Ints]:
    """The thing's ids in each frame of the choice's span."""
    size = working_size(job.size, _PIXELS)
    links = {}
    verdicts = dict.fromkeys(choice.chosen(), True) | choice.orders
    before = None
    for frame in job.counted(job.read(choice.span, True, size)):
        census = Census(shrink_labels(frame.labels, size))
        if frame.index in choice.seeds:
            verdicts = dict.fromkeys(census.ids.tolist(), False) | verdicts
        if before is not None:
            links[frame.index] = (
                before[1].ids,
                census.ids,
                _carried(before[1], census, flow_between(before[0], frame.rgb)),
            )
        before = frame.rgb, census
    start = min(choice.seeds)
    steps = [links[frame] for frame in range(start + 1, choice.span.stop)]
    steps += [(b, a, t.T) for a, b, t in (links[f] for f in range(start, choice.span.start, -1))]
    for known, met, carried in steps:
        share = np.array([verdicts.get(region, False) for region in known.tolist()]) @ carried
        verdicts = dict(zip(met.tolist(), share > carried.sum(0) / 2, strict=True)) | verdicts
    ids = np.array([region for region, inside in verdicts.items() if inside], np.int32)
    return dict.fromkeys(choice.span, ids)


def _carried(before: Census, after: Census, flow: Floats) -> Floats:
    """(N, M) pixels that the flow takes from each region of one frame to each of the next."""
    height, width = before.index.shape
    y, x = np.indices((height, width))
    x = np.rint(x + flow[..., 0]).astype(int).clip(0, width - 1)
    y = np.rint(y + flow[..., 1]).astype(int).clip(0, height - 1)
    shape = len(before.ids), len(after.ids)
    pairs = before.index * shape[1] + after.index[y, x]
    return (
        np.bincount(pairs.ravel(), minlength=shape[0] * shape[1]).reshape(shape).astype(np.float32)
    )
