"""Each region's place, colour, neighbours and motion in each frame, to pin brush strokes to."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from segcore._util.arrays import Doubles, Floats, Ints
from segcore.formats.frame_regions import FrameRegions
from segcore.results.exports.containers import Document
from segcore.results.exports.job import ExportJob, ResultFrame
from segcore.results.exports.spec import TracksExport
from segcore.results.exports.writer import Writer
from segcore.results.styles.affine import affine_by_region
from segcore.results.styles.borders import trace_borders
from segcore.results.styles.motion import enlarged, flow_between, flow_size
from segcore.results.styles.rasters import sampled, shrink_labels, size_of

_FORMAT_VERSION = 1


def _head(job: ExportJob) -> dict[str, object]:
    return {"format_version": _FORMAT_VERSION, "width": job.size[0], "height": job.size[1]}


class TracksWriter(Writer[TracksExport]):
    """A JSON document with a line for each frame."""

    container = Document(_head, "frames")

    def contents(self, job: ExportJob) -> Iterator[list[dict[str, object]]]:
        times = self.result.manifest.frames.time
        level, before = self.result.level(self.spec.regions), None
        for frame, flow in _with_flow(job):
            if frame.index in job.span:
                new = level.columns.id[level.columns.first_frame == frame.index]
                regions = _regions(
                    frame, flow, _parents(new, frame.labels, *before) if before else {}
                )
                yield [
                    {"frame": frame.index, "time": float(times[frame.index]), "regions": regions}
                ]
            before = None if flow is None else (frame.labels, flow)


def _with_flow(job: ExportJob) -> Iterator[tuple[ResultFrame, Floats | None]]:
    """The frame before the span and the span's, each with its flow unless its shot ends there."""
    size = flow_size(job.size)
    shot_ends = {shot.last_frame for shot in job.result.manifest.shots}
    span = range(max(job.span.start - 1, 0), job.span.stop + (job.span[-1] not in shot_ends))

    frames = ((frame, frame.rgb(size)) for frame in job.read(span, source=True))
    pairs = islice(pairwise(chain(frames, [None])), job.span.stop - span.start)
    return (
        (now[0], flow_between(now[1], then[1]) if then and now[0].index not in shot_ends else None)
        for now, then in pairs
        if now
    )


def _regions(
    frame: ResultFrame, flow: Floats | None, parents: dict[int, int]
) -> list[dict[str, Any]]:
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
        "parent": [parents.get(region) for region in present.ids.tolist()],
        **_axes(present, centroids),
        "motion": [None] * count if flow is None else _motions(flow, present, centroids).tolist(),
    }
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return [row for row in rows if row["id"]]


def _parents(new: Ints, labels: Ints, before: Ints, flow: Floats) -> dict[int, int]:
    """For each new id, the region of the frame before that most of its pixels came from."""
    if not len(new):
        return {}
    pixels = np.flatnonzero(np.isin(labels, new))
    size = size_of(labels)
    points = np.column_stack(np.divmod(pixels, size[0])[::-1]).astype(np.float32) + np.float32(0.5)
    flow, to_small = (
        enlarged(flow, size, size_of(flow)),
        np.divide(size_of(flow), size, dtype=np.float32),
    )
    x, y = (points - sampled(flow, points * to_small)).astype(int).clip(0, np.array(size) - 1).T
    pairs, counts = np.unique(
        labels.ravel()[pixels].astype(np.int64) << 32 | before[y, x], return_counts=True
    )
    by_count = (divmod(pair, 1 << 32) for pair in pairs[counts.argsort(kind="stable")].tolist())
    return {region: parent for region, parent in by_count if parent}


def _axes(present: FrameRegions, centroids: Doubles) -> dict[str, list[float]]:
    """The direction of each region's longest axis, and how much longer it is than the shortest."""
    index = present.index
    starts = np.union1d(present.run_starts, np.arange(0, index.size, index.shape[1]))  # By row.
    places, lengths = index.ravel()[starts], np.diff(starts, append=index.size)
    y, x = np.divmod(starts, index.shape[1])
    u, v = x + (lengths - 1) / 2 - centroids[places, 0], y - centroids[places, 1]
    moments = u * u + lengths**2 / 12, u * v, v * v + 1 / 12  # A run is a rectangle, not a line.
    xx, xy, yy = (np.bincount(places, lengths * each) / present.area for each in moments)
    spread = np.hypot(xx - yy, 2 * xy)
    return {
        "direction": (np.degrees(np.arctan2(2 * xy, xx - yy) / 2).round(1) + 0.0).tolist(),
        "elongation": np.sqrt((xx + yy + spread) / (xx + yy - spread)).round(2).tolist(),
    }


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
