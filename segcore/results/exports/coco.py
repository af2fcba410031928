"""Labels as a COCO data set: an image for each frame, a run-length mask for each region in it."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints, Longs
from segcore._util.kernels import kernel
from segcore.formats.frame_regions import FrameRegions
from segcore.results.exports.containers import Document
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import CocoExport
from segcore.results.exports.writer import Writer
from segcore.version import __version__


def _head(job: ExportJob) -> dict[str, object]:
    (width, height), times = job.size, job.result.manifest.frames.time
    images = (
        {
            "id": frame,
            "file_name": f"{job.number(frame)}.png",
            "width": width,
            "height": height,
            "time": float(times[frame]),
        }
        for frame in job.whole
    )
    return {
        "info": {"description": f"Regions from segcore {__version__}"},
        "categories": [{"id": 1, "name": "region"}],
        "images": images,
    }


class CocoWriter(Writer[CocoExport]):
    """An image's id is its frame number; an annotation's `region_id` follows it over time."""

    container = Document(_head, "annotations", numbered=True)
    cost = 0.01
    needs_source = False

    def contents(self, job: ExportJob) -> Iterator[list[dict[str, Any]]]:
        for frame in job.read(job.span, source=False):
            yield [{"image_id": frame.index, **mask} for mask in _masks(frame.labels)]


def _masks(labels: Ints) -> Iterator[dict[str, Any]]:
    present = FrameRegions(
        np.asarray(cv2.transpose(labels), np.int32)
    )  # COCO runs down the columns.
    order = np.argsort(present.run_places, kind="stable")
    firsts = np.searchsorted(present.run_places[order], np.arange(len(present.ids) + 1))
    text = np.empty(8 * (2 * len(order) + len(present.ids)), np.uint8)
    ends = np.zeros(len(firsts), np.int64)
    _encode(present.run_starts[order], present.run_lengths[order], firsts, labels.size, text, ends)
    counts = text[: ends[-1]].tobytes().decode()
    for place, (top, left, height, width) in enumerate(present.shapes()[1].tolist()):
        if present.ids[place]:
            yield {
                "category_id": 1,
                "region_id": int(present.ids[place]),
                "iscrowd": 0,
                "area": int(present.area[place]),
                "bbox": [left, top, width, height],
                "segmentation": {
                    "size": labels.shape,
                    "counts": counts[ends[place] : ends[place + 1]],
                },
            }


@kernel
def _encode(
    starts: Longs, lengths: Longs, firsts: Longs, size: int, text: Bytes, ends: Longs
) -> None:
    """COCO's compressed counts: gaps and runs in turn, from the fourth on less the last but one."""
    filled = 0
    for region in range(len(firsts) - 1):
        position = last_gap = last_length = 0
        for run in range(firsts[region], firsts[region + 1]):
            gap = starts[run] - position
            filled = _put(gap - last_gap, text, filled)
            filled = _put(lengths[run] - last_length, text, filled)
            last_gap, last_length = gap if run > firsts[region] else 0, lengths[run]
            position = starts[run] + lengths[run]
        if position < size:
            filled = _put(size - position - last_gap, text, filled)
        ends[region + 1] = filled


@kernel
def _put(value: int, text: Bytes, filled: int) -> int:
    """Five bits to a character, lowest first; a sixth bit says that more follow."""
    more = True
    while more:
        bits, value = value & 31, value >> 5
        more = value != (-1 if bits & 16 else 0)
        text[filled] = 48 + bits + 32 * more
        filled += 1
    return filled
