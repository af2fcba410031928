"""Mattes and cut-outs of one chosen thing."""

from collections.abc import Iterator
from itertools import starmap

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore.errors import ResultError
from segcore.objects.masks import read_mask
from segcore.results.exports.checks import check_ids
from segcore.results.exports.containers import Archive, Container, Video
from segcore.results.exports.job import ExportJob, ResultFrame
from segcore.results.exports.selection import select
from segcore.results.exports.spec import MatteExport, MatteForm
from segcore.results.exports.writer import Writer
from segcore.results.images import encode_png
from segcore.video.writer import Kind

_ENCODERS: dict[MatteForm, Kind] = {
    "grey": "grey",
    "mp4": "h264",
    "prores": "prores",
    "webm": "vp9",
}


class MatteWriter(Writer[MatteExport]):
    """White, or opaque, where the thing is."""

    cost = 0

    @property
    def container(self) -> Container:
        if self.spec.form == "png":
            return Archive("{frame}.png")
        return Video(_ENCODERS[self.spec.form], self._cuts_out and self.spec.audio)

    @property
    def needs_source(self) -> bool:
        return self._cuts_out or self.spec.follow

    @property
    def _cuts_out(self) -> bool:
        return self.spec.form in ("prores", "webm")

    def check(self) -> None:
        super().check()
        result, spec = self.result, self.spec
        check_ids(result, spec.ids, spec.regions)
        width, height = result.manifest.width, result.manifest.height
        for click in spec.clicks:
            result.span(click.frame)
            if click.x >= width or click.y >= height:
                message = (
                    f"The click at ({click.x}, {click.y}) is outside the {width}×{height} frame."
                )
                raise ResultError("click_outside", message)
        for mask in spec.masks:
            result.span(mask.frame)
            read_mask(mask, result.manifest)

    def contents(self, job: ExportJob) -> Iterator[Bytes | bytes]:
        pictures = starmap(self._picture, select(job, self.spec, source=self._cuts_out))
        return map(encode_png, pictures) if self.spec.form == "png" else pictures

    def _picture(self, frame: ResultFrame, ids: Ints) -> Bytes:
        alpha = _alpha(frame.labels, ids, self.spec)
        if self._cuts_out:
            return _cut_out(frame.rgb(), alpha)
        return np.asarray(cv2.merge([alpha] * 3), np.uint8) if self.spec.form == "mp4" else alpha


def _alpha(labels: Ints, ids: Ints, spec: MatteExport) -> Bytes:
    inside, outside = (0, 255) if spec.invert else (255, 0)
    table = np.full(ids.max(initial=0) + 2, outside, np.uint8)
    table[ids] = inside
    alpha = table.take(labels, mode="clip")
    if spec.feather:
        # The edge's ramp from 2% to 98% is four standard deviations wide.
        alpha = np.asarray(cv2.GaussianBlur(alpha, (0, 0), spec.feather / 4), np.uint8)
    if not labels.all():
        alpha[labels == 0] = 0
    return alpha


def _cut_out(rgb: Bytes, alpha: Bytes) -> Bytes:
    """Straight RGBA. Far from the thing the colour is black, which costs the encoder nothing."""
    near = cv2.dilate(alpha, np.ones((17, 17), np.uint8))
    rgba = np.zeros((*alpha.shape, 4), np.uint8)
    cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), near, rgba)
    rgba[..., 3] = alpha
    return rgba
