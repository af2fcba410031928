"""Mattes and cut-outs of one chosen thing."""

from itertools import starmap
from pathlib import Path

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Ints
from segcore.results.exports.job import ExportJob, ResultFrame
from segcore.results.exports.selection import select
from segcore.results.exports.spec import MatteExport, MatteForm
from segcore.results.images import encode_png
from segcore.video.writer import Kind

_ENCODERS: dict[MatteForm, Kind] = {
    "grey": "grey",
    "mp4": "h264",
    "prores": "prores",
    "webm": "vp9",
}


def write_matte(job: ExportJob, spec: MatteExport, path: Path) -> None:
    """White, or opaque, where the thing is."""
    cut_out = spec.form in ("prores", "webm")
    if cut_out or spec.follow:
        job.result.source.locate()

    def picture(frame: ResultFrame, ids: Ints) -> Bytes:
        alpha = _alpha(frame.labels, ids, spec)
        if cut_out:
            return _cut_out(frame.rgb(), alpha)
        return np.asarray(cv2.merge([alpha] * 3), np.uint8) if spec.form == "mp4" else alpha

    pictures = starmap(picture, select(job, spec, source=cut_out))
    if spec.form == "png":
        job.write_files(path, ".png", map(encode_png, pictures))
    else:
        job.write_video(path, _ENCODERS[spec.form], pictures, audio=cut_out and spec.audio)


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
