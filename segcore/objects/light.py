"""Showing a tracker every frame in the light of the prompted one."""

from dataclasses import dataclass

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles

_LEVELS = np.arange(256)
_RANKS = np.array([0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97])
_DIM, _MOST_GAIN = 110, 8  # A frame with nothing brighter than _DIM is brightened.
_SUDDEN = 0.12  # The trackers follow a smaller relative change by themselves.


@dataclass(frozen=True)
class Light:
    curves: Bytes
    """(256, 1, 3) from a frame's levels to those that the tracker sees."""
    plain: Bytes
    """The curves of the prompted frame, which apply again when its light returns."""
    tones: Doubles
    """(ranks, 3) quantiles of the latest picture that the tracker saw."""

    @classmethod
    def of(cls, rgb: Bytes) -> "Light":
        tones = _tones(rgb)
        brightest = max(float(tones[-1].max()), 1)
        gain = min(220 / brightest, _MOST_GAIN) if brightest < _DIM else 1
        curves = np.minimum(_LEVELS * gain, 255).astype(np.uint8).repeat(3).reshape(256, 1, 3)
        return cls(curves, curves, _through(curves, tones))

    def shown(self, rgb: Bytes) -> Bytes:
        if (self.curves[:, 0].T == _LEVELS).all():
            return rgb
        return np.asarray(cv2.LUT(rgb, self.curves), np.uint8)

    def following(self, rgb: Bytes) -> "Light":
        """For the next frame."""
        tones = _tones(rgb)
        for curves in (self.plain, self.curves):
            seen = _through(curves, tones)
            # Dark and bright parts must agree, which they do not when something comes into view.
            changes = np.log((seen + 8) / (self.tones + 8))[1:-1]
            agreed = np.abs(np.sign(changes).sum(0)) == len(changes)
            if not (agreed & (np.median(np.abs(changes), axis=0) > _SUDDEN)).any():
                return Light(curves, self.plain, seen)
        matched = [
            np.interp(_LEVELS, [0, *now, 255], [0, *wanted, min(255 * wanted[-1] / now[-1], 255)])
            for now, wanted in zip(tones.T + 1e-3 * _RANKS, self.tones.T, strict=True)
        ]
        return Light(
            np.dstack(matched).round().astype(np.uint8).reshape(256, 1, 3), self.plain, self.tones
        )


def _tones(rgb: Bytes) -> Doubles:
    step = max(int(np.sqrt(rgb.size / 9000)), 1)
    ordered = np.sort(rgb[::step, ::step].reshape(-1, 3), axis=0, kind="stable")
    return np.asarray(ordered[(_RANKS * len(ordered)).astype(int)], np.float64)


def _through(curves: Bytes, tones: Doubles) -> Doubles:
    return np.take_along_axis(curves[:, 0], tones.astype(np.intp), axis=0).astype(np.float64)
