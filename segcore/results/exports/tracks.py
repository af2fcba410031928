"""Each region's place, colour, neighbours and motion in each frame, to pin brush strokes to."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from segcore._util.arrays import Doubles, Floats
from segcore.formats.frame_regions import FrameRegions
from segcore.results.exports.containers import Document
from segcore.results.exports.job import ExportJob, ResultFrame
from segcore.results.exports.motion import (
    affine_by_region,
    flow_between,
    shrink_labels,
    working_size,
)
from segcore.results.exports.spec import TracksExport
from segcore.results.exports.writer import Writer
from segcore.results.styles.borders import trace_borders

_FORMAT_VERSION = 1
_FLOW_PIXELS = 427 * 240


def _head(job: ExportJob) -> dict[str, object]:
    return {"format_version": _FORMAT_VERSION, "width": job.size[0], "height": job.size[1]}


class TracksWriter(Writer[TracksExport]):
    """A JSON document with a line for each frame."""

    container = Document(_head, "frames")

    def contents(self, job: ExportJob) -> Iterator[list[dict[str, object]]]:
        times = self.result.manifest.frames.time
        for frame, flow in _with_flow(job):
            time = float(times[frame.index])
            yield [{"frame": frame.index, "time": time, "regions": _regions(frame, flow)}]


def _with_flow(job: ExportJob) -> Iterator[tuple[ResultFrame, Floats | None]]:
    """The range's frames, each with its flow to the next one unless its shot ends there."""
    size = working_size(job.size, _FLOW_PIXELS)
    shot_ends = {shot.last_frame for shot in job.result.manifest.shots}
    span = range(job.span.start, job.span.stop + (job.span[-1] not in shot_ends))

    frames = ((frame, frame.rgb(size)) for frame in job.read(span, source=True))
    pairs = islice(pairwise(chain(frames, [None])), len(job.span))
    return (
        (now[0], flow_between(now[1], then[1]) if then and now[0].index not in shot_ends else None)
        for now, then in pairs
        if now
    )


def _regions(frame: ResultFrame, flow: Floats | None) -> list[dict[str, Any]]:
    present = FrameRegions(frame.labels)
    centroids, boxes = present.shapes()
    count = len(present.ids)
    columns = {
        "id": present.ids.tolist(),
        "centroid": centroids.round(2).tolist(),
        "box": boxes.tolist(),
        "area": present.area.tolist(),
        "colour": np.rint(present.mean_colours(frame.rgb())).astype(int).tolist(),
        "neighbours": _neighbours(frame, present),
        "motion": [None] * count if flow is None else _motions(flow, present, centroids).tolist(),
    }
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return [row for row in rows if row["id"]]


def _neighbours(frame: ResultFrame, present: FrameRegions) -> list[list[int]]:
    touching: dict[int, set[int]] = {region: set() for region in present.ids.tolist()}
    for left, right in trace_borders(frame.labels).sides.tolist():
        if left > 0 and right > 0:
            touching[left].add(right)
            touching[right].add(left)
    return [sorted(regions) for regions in touching.values()]


def _motions(flow: Floats, present: FrameRegions, centroids: Doubles) -> Doubles:
    """(N, 6) rows (a, b, c, d, e, f) in the result's pixels: x' = ax + by + c, y' = dx + ey + f."""
    size = flow.shape[1], flow.shape[0]
    scale = np.array(present.index.shape[::-1]) / size
    centres = (centroids + 0.5) / scale - 0.5
    index = shrink_labels(present.index, size)
    models = affine_by_region(flow, index, centres)
    # A region too small to be sampled moves as the flow at its centre does.
    missed = np.bincount(index[::2, ::2].ravel(), minlength=len(centres)) == 0
    x, y = np.rint(centres[missed]).astype(int).clip(0, np.array(size) - 1).T
    models[missed, 2] = flow[y, x]
    change = (models[:, :2] * scale / scale[:, None]).transpose(0, 2, 1).round(6)
    shift = models[:, 2] * scale - np.einsum("nij,nj->ni", change, centroids)
    return np.dstack([(change + np.eye(2)).round(6), shift.round(3)]).reshape(-1, 6)
