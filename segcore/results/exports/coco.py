"""A COCO data set: an image for each frame, and a mask for each region or object."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints, Longs
from segcore._util.kernels import kernel
from segcore.formats.frame_regions import FrameRegions
from segcore.results.exports.containers import Document
from segcore.results.exports.indices import numbered_objects
from segcore.results.exports.job import ExportJob
from segcore.results.exports.polygons import polygons
from segcore.results.exports.spec import CocoExport
from segcore.results.exports.writer import Writer
from segcore.results.mattes import chosen_objects
from segcore.version import __version__


class CocoWriter(Writer[CocoExport]):
    """An image's id is its frame number. `region_id`, or an object's category, lasts over time."""

    cost = 0.01
    needs_source = False

    @property
    def container(self) -> Document:
        return Document(self._head, "annotations", numbered=True)

    def check(self) -> None:
        if self.spec.uses_objects:
            chosen_objects(self.result, self.spec.objects)
        else:
            super().check()

    def contents(self, job: ExportJob) -> Iterator[list[dict[str, Any]]]:
        by_object = self.spec.uses_objects
        if by_object:
            maps = numbered_objects(self.result, self.spec.objects, job.span)
        else:
            maps = (frame.labels for frame in job.read(job.span, source=False))
        for frame, labels in zip(job.span, maps, strict=True):
            yield [
                {"image_id": frame}
                | ({"category_id": id_} if by_object else {"category_id": 1, "region_id": id_})
                | fields
                for id_, fields in _masks(labels, self.spec.polygons)
            ]

    def _head(self, job: ExportJob) -> dict[str, object]:
        (width, height), times = job.size, self.result.manifest.frames.time
        files = job.source_files if self.spec.source_numbers else []
        images = (
            {
                "id": frame,
                "file_name": files[frame] if files else f"{job.number(frame)}.png",
                "width": width,
                "height": height,
                "time": float(times[frame]),
            }
            for frame in job.whole
        )
        what, names = "Regions", ["region"]
        if self.spec.uses_objects:
            what, names = "Objects", chosen_objects(self.result, self.spec.objects)
        return {
            "info": {"description": f"{what} from segcore {__version__}"},
            "categories": [{"id": id_, "name": name} for id_, name in enumerate(names, 1)],
            "images": images,
        }


def _masks(labels: Ints, outlined: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each id but 0, with the fields that describe its pixels."""
    present = FrameRegions(np.asarray(cv2.transpose(labels), np.int32))  # COCO runs down columns.
    counts = [] if outlined else _counts(present)
    for place, (top, left, height, width) in enumerate(present.shapes()[1].tolist()):
        if id_ := int(present.ids[place]):
            segmentation = (
                polygons(labels[top : top + height, left : left + width] == id_, left, top)
                if outlined
                else {"size": labels.shape, "counts": counts[place]}
            )
            area, box = int(present.area[place]), [left, top, width, height]
            yield id_, {"iscrowd": 0, "area": area, "bbox": box, "segmentation": segmentation}


def _counts(present: FrameRegions) -> list[str]:
    order = np.argsort(present.run_places, kind="stable")
    firsts = np.searchsorted(present.run_places[order], np.arange(len(present.ids) + 1))
    text = np.empty(8 * (2 * len(order) + len(present.ids)), np.uint8)
    ends, size = np.zeros(len(firsts), np.int64), int(present.area.sum())
    _encode(present.run_starts[order], present.run_lengths[order], firsts, size, text, ends)
    counts = text[: ends[-1]].tobytes().decode()
    return [counts[start:end] for start, end in pairwise(ends.tolist())]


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
