"""Telling the caller how a run is going, and when to save it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event

import cv2
import numpy as np

from segcore._util.arrays import Bytes, Doubles, Floats, Ints
from segcore._util.graph import sum_rows
from segcore.progress import Phase, Progress, ProgressCallback

_TRACK_SHARE = 0.72  # Of a run's time, as measured at 480p with the default preset.
_PREVIEW_SIDE = 320


@dataclass
class Pacer:
    progress: ProgressCallback | None
    checkpoint: Callable[[Sequence[str]], None] | None
    seconds: float
    hurry: Event | None
    _saved: float = field(default_factory=time.monotonic)
    _first: tuple[Phase, float, float] | None = None

    def due(self) -> bool:
        """Whether a checkpoint is wanted now."""
        late = time.monotonic() - self._saved >= self.seconds
        return self.checkpoint is not None and (late or bool(self.hurry and self.hurry.is_set()))

    def save(self, files: Callable[[], Sequence[str]]) -> None:
        if self.checkpoint:
            self.checkpoint(files())
        self._saved = time.monotonic()

    def report(
        self, phase: Phase, done: int, total: int | None, preview: Callable[[], Bytes]
    ) -> None:
        if self.progress is None:
            return
        fraction = eta = None
        if total is not None:
            total = max(total, done)
            before, share = (
                (0, _TRACK_SHARE) if phase == "track" else (_TRACK_SHARE, 1 - _TRACK_SHARE)
            )
            fraction = before + share * done / total
            now = time.monotonic()
            if self._first is None or self._first[0] != phase:
                self._first = phase, now, fraction
            elif fraction > self._first[2]:
                eta = (now - self._first[1]) * (1 - fraction) / (fraction - self._first[2])
        self.progress(Progress(phase, done, total, fraction, eta, preview))


def preview_of_supervoxels(rgb: Bytes, labels: Ints) -> Bytes:
    """Paint (H, W) labels small, in the mean colours that they have in `rgb`."""
    pixels = np.column_stack([np.ones(labels.size), rgb.reshape(-1, 3)]).astype(np.float32)
    return preview_of(labels, mean_colours(sum_rows(pixels, labels.ravel(), int(labels.max()) + 1)))


def preview_of(labels: Ints, colours: Bytes) -> Bytes:
    """Paint (H, W) labels small, given (N, 3) colours by label."""
    scale = min(_PREVIEW_SIDE / max(labels.shape), 1)
    size = [max(round(side * scale), 1) for side in labels.shape[::-1]]
    return colours[np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST), np.int32)]


def mean_colours(sums: Floats | Doubles) -> Bytes:
    """(N, 3) RGB from (N, 4) weights and weighted sums."""
    return np.asarray(np.rint(sums[:, 1:] / np.maximum(sums[:, :1], 1e-12)).clip(0, 255), np.uint8)
