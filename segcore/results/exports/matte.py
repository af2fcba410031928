"""Mattes and cut-outs of stored objects, or of one thing that the export chooses itself."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Mask
from segcore._util.sizes import Size
from segcore.formats.stored import StoredResult
from segcore.pipeline.objects import ObjectTracking
from segcore.results.exports.choice import check_choice, chosen_ids, region_masks, tracking_of
from segcore.results.exports.containers import Archive, Container, VideoFile
from segcore.results.exports.job import ExportJob
from segcore.results.exports.spec import MatteExport, MatteForm
from segcore.results.exports.writer import Writer
from segcore.results.images import encode_png
from segcore.results.mattes import Edge, Masks, Mattes, chosen_objects, object_masks
from segcore.video.writer import Kind

_ENCODERS: dict[MatteForm, Kind] = {
    "grey": "grey",
    "mp4": "h264",
    "prores": "prores",
    "webm": "vp9",
}
_IDS = "ids.npy"


class MatteWriter(Writer[MatteExport]):
    """White, or opaque, where the thing is."""

    @property
    def container(self) -> Container:
        spec = self.spec
        if spec.form not in _ENCODERS:
            return Archive("{frame}.png")
        size = written_size(self.result, spec)
        return VideoFile(_ENCODERS[spec.form], spec.cuts_out and spec.audio, size)

    @property
    def cost(self) -> float:
        spec = self.spec
        return 0.01 + 0.13 * spec.is_soft + 0.04 * spec.cuts_out + 0.0004 * spec.feather

    @property
    def shortest_chunk(self) -> int:
        """A soft chunk also mattes four frames beside it, but no step may take long."""
        large = self.result.manifest.width * self.result.manifest.height > 1_500_000
        return (12 if large else 20) if self.spec.is_soft else 8

    @property
    def needs_source(self) -> bool:
        spec, has_alpha = self.spec, self.result.manifest.source.has_alpha
        return spec.cuts_out or spec.is_soft or self._tracks or has_alpha

    @property
    def _tracks(self) -> bool:
        return self.spec.follow and not self.spec.objects

    def check(self) -> None:
        if self.spec.objects:
            chosen_objects(self.result, self.spec.objects)
        else:
            super().check()
            check_choice(self.result, self.spec)

    def plan(self, job: ExportJob) -> ObjectTracking | None:
        if not self.spec.objects:
            np.save(job.workspace.folder / _IDS, chosen_ids(self.result, self.spec, job.workspace))
        return tracking_of(self.result, self.spec) if self._tracks else None

    def contents(self, job: ExportJob) -> Iterator[Bytes | bytes]:
        spec, size = self.spec, written_size(self.result, self.spec)
        edge: Edge = "soft" if spec.is_soft else "hard"
        mattes = Mattes(
            self.result, self._masks(job), edge, feather=spec.feather, invert=spec.invert
        )
        for frame in job.span:
            picture = mattes.cut_out(frame).rgba() if spec.cuts_out else mattes.alpha(frame)
            picture = rescaled(picture, size, spec.is_soft or spec.cuts_out or spec.feather > 0)
            if spec.form == "mp4":
                picture = np.asarray(cv2.merge([picture] * 3), np.uint8)
            yield picture if spec.form in _ENCODERS else encode_png(picture)

    def _masks(self, job: ExportJob) -> Masks:
        if self.spec.objects:
            return object_masks(self.result, self.spec.objects)
        with job.planned(_IDS) as file:
            ids = np.load(file)
        regions = partial(region_masks, self.result, ids, self.spec.regions)

        def tracked(span: range) -> Iterator[Mask]:
            with job.tracked() as thing:
                masks = map(thing.mask, span)
                yield from map(np.logical_or, masks, regions(span)) if len(ids) else masks

        return tracked if self._tracks else regions


def written_size(result: StoredResult, spec: MatteExport) -> Size:
    """The result's, or the one that its source is stored at."""
    manifest = result.manifest
    if not spec.stored_size:
        return manifest.width, manifest.height
    stored = manifest.source.stored_size or result.source.plan().info.stored_size
    return stored or (manifest.source.width, manifest.source.height)


def rescaled(picture: Bytes, size: Size, smooth: bool) -> Bytes:
    """Unless `smooth`, no new value arises."""
    if picture.shape[1::-1] == size:
        return picture
    method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST_EXACT
    return np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)
